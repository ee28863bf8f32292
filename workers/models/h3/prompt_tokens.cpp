#include "workers/models/h3/prompt_tokens.hpp"

#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "workers/contract/inputs.hpp"

namespace backlot::h3 {
namespace {

std::int32_t special_token(const Tokenizer& tokenizer, const char* text) {
  const std::vector<std::int32_t> tokens = tokenizer.encode(text);
  if (tokens.size() == 1) return tokens.front();
  throw Failure{Blame::group, errc::bad_checkpoint, fmt::format("tokenizer_config.json lacks the token {}", text)};
}

void refuse_placeholders(const std::string& prompt) {
  for (const char* placeholder : {"<|image_pad|>", "<|video_pad|>"}) {
    if (prompt.find(placeholder) == std::string::npos) continue;
    throw Failure{
        Blame::request, errc::invalid_value,
        fmt::format(
            "a prompt that comes with a first or last frame or with references cannot hold {}, which the model keeps "
            "for pictures; take it out",
            placeholder),
        "prompt"};
  }
}

}  // namespace

PromptTokens PromptTokens::of(const ClipSpec& spec, const Tokenizer& tokenizer) {
  if (spec.inputs.empty()) return {tokenizer.encode(spec.prompt)};
  refuse_placeholders(spec.prompt);

  PromptTokens tokenized;
  std::vector<std::int32_t>& tokens = tokenized.tokens;
  for (const auto& [text, grid, of_video] : captions_of(spec)) {
    std::ranges::copy(tokenizer.encode(text), std::back_inserter(tokens));
    if (grid == Size{}) continue;
    tokens.push_back(special_token(tokenizer, "<|vision_start|>"));
    tokenized.blocks.push_back({{std::ssize(tokens), grid.width * grid.height}, grid});
    tokens.resize(tokenized.blocks.back().tokens.end(),
                  special_token(tokenizer, of_video ? "<|video_pad|>" : "<|image_pad|>"));
    tokens.push_back(special_token(tokenizer, "<|vision_end|>"));
  }
  std::ranges::copy(tokenizer.encode(spec.prompt), std::back_inserter(tokens));
  return tokenized;
}

std::vector<std::int32_t> PromptTokens::positions() const {
  std::vector<std::int32_t> parts;
  std::int32_t next = 0;
  const auto add_text_until = [&](std::int64_t token) {
    while (std::ssize(parts) < 3 * token) parts.insert(parts.end(), 3, next++);
  };
  for (const auto& [block, grid] : blocks) {
    add_text_until(block.first);
    for (int row = 0; row < grid.height; ++row) {
      for (int column = 0; column < grid.width; ++column) parts.insert(parts.end(), {next, next + row, next + column});
    }
    next += std::max(grid.width, grid.height);
  }
  add_text_until(std::ssize(tokens));
  return parts;
}

}  // namespace backlot::h3
