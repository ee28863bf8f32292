#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

/// Text that people wrote.
namespace backlot::client {

/// A file's text, without a byte order mark and with "\n" for every line's end. Throws a Failure unless it is UTF-8,
/// and then `remedy` ends the message.
std::string read_text_file(const std::filesystem::path& path, std::string_view remedy);

/// Without the spaces at its ends, among them the unbreakable and invisible ones that pasting brings along.
std::string stripped(std::string_view text);

/// "First Frame", "first-frame" and "firstFrame" are all "first_frame".
std::string plain_name(std::string_view name);

/// The parts between any of `separators`, stripped, and without the empty ones.
std::vector<std::string> parts_of(std::string_view text, std::string_view separators);

/// Its start in quotes, fit for a terminal.
std::string quoted_start(std::string_view text);

/// Throws a Failure that lists the first of these mistakes, if there are any.
void refuse_mistakes(const std::vector<std::string>& mistakes);

}  // namespace backlot::client
