#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/models/h3.hpp"
#include "workers/tensor/range.hpp"
#include "workers/text/tokenizer.hpp"

namespace backlot::h3 {

/// The vision tokens of an image, or of a pair of a video's frames.
struct VisionBlock {
  tensor::Range tokens;  ///< Without the two markers around them.
  Size grid;             ///< Across and down.
};

/// What the text encoder reads: the inputs' captions and their blocks, then the prompt.
struct PromptTokens {
  std::vector<std::int32_t> tokens;
  std::vector<VisionBlock> blocks;

  /// Throws the request's Failure for a prompt that cannot go with pictures.
  static PromptTokens of(const ClipSpec& spec, const Tokenizer& tokenizer);

  /// Time, y and x for each token, as the text encoder counts them. They differ only within a block.
  std::vector<std::int32_t> positions() const;
};

}  // namespace backlot::h3
