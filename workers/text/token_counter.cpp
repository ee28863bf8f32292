#include "workers/text/token_counter.hpp"

#include <sstream>

#include "workers/text/gemma_tokenizer.hpp"
#include "workers/text/tokenizer.hpp"

namespace backlot {

std::vector<std::string> tokenizer_files(std::string_view kind) {
  if (kind == "gemma3") return {GemmaTokenizer::file};
  return {Tokenizer::files.begin(), Tokenizer::files.end()};
}

TokenCounter token_counter(std::string_view kind, const std::function<std::string(const char* file)>& read) {
  const auto counter = []<class Kind>(Kind tokenizer, int added) -> TokenCounter {
    return [kept = std::make_shared<const Kind>(std::move(tokenizer)), added](std::string_view text) {
      return static_cast<int>(kept->encode(text).size()) - added;
    };
  };
  if (kind != "gemma3") return counter(Tokenizer::read(read), 0);
  std::istringstream content{read(GemmaTokenizer::file)};
  return counter(GemmaTokenizer::read(content, GemmaTokenizer::file), 1);
}

}  // namespace backlot
