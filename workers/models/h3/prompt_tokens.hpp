#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/models/h3.hpp"
#include "workers/tensor/range.hpp"
#include "workers/text/tokenizer.hpp"

namespace backlot::h3 {

/// What the text encoder reads: for each keyframe its label and its image tokens between two markers, then the prompt.
struct PromptTokens {
  std::vector<std::int32_t> tokens;
  std::vector<tensor::Range> images;  ///< Each keyframe's image tokens, without the markers.
  Size grid;                          ///< An image's tokens across and down.

  /// Throws the request's Failure for a prompt that cannot go with keyframes.
  static PromptTokens of(const ClipSpec& spec, const Tokenizer& tokenizer);

  /// Time, y and x for each token, as the text encoder counts them. They differ only within an image.
  std::vector<std::int32_t> positions() const;
};

}  // namespace backlot::h3
