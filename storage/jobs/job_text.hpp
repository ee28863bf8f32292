#pragma once

#include <string>
#include <string_view>
#include <vector>

/// Text as searches compare it.
namespace backlot {

struct JobRequest;

/// One spelling for all that differ only in case, in width or in how their accents are encoded.
std::string folded(std::string_view text);

/// The parts of a text between its spaces and line ends, each once.
std::vector<std::string_view> distinct_words(std::string_view text);

/// A request's prompts, those of its shots, and its metadata's values: folded, and each ending a line.
std::string searched_text(const JobRequest& request);

}  // namespace backlot
