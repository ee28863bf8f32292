#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

/// For a process that has no model, and must know how long a prompt is to one. `kind` is a family's `tokenizer`.
namespace backlot {

/// Any number of threads may call one at once. It leaves out what a tokenizer puts around every text.
using TokenCounter = std::function<int(std::string_view text)>;

std::vector<std::string> tokenizer_files(std::string_view kind);

/// From wherever `read` gets each of those files.
TokenCounter token_counter(std::string_view kind, const std::function<std::string(const char* file)>& read);

}  // namespace backlot
