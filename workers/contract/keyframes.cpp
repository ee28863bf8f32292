#include "workers/contract/keyframes.hpp"

#include <cmath>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot {

void check_keyframes(const ClipSpec& spec, KeyframePixels pixels) {
  const auto refuse = [](const std::string& message) {
    throw Failure{Blame::request, "invalid_value", message, "input_reference"};
  };
  std::size_t in_order = 0;
  for (const int frame_index : {0, -1}) {
    if (in_order < spec.keyframes.size() && spec.keyframes[in_order].frame_index == frame_index) ++in_order;
  }
  if (in_order != spec.keyframes.size()) refuse("a clip takes at most a first frame and then a last frame");
  if (const std::size_t bytes = in_order * keyframe_bytes(spec.canvas()); pixels.size() != bytes) {
    refuse(fmt::format("this clip's keyframes are {} bytes of RGB, but {} came with it", bytes, pixels.size()));
  }
}

Size vision_size(Size canvas) {
  const double pixels = static_cast<double>(canvas.width) * canvas.height;
  if (pixels >= min_vision_pixels) return canvas;
  const auto enlarged = [scale = std::sqrt(min_vision_pixels / pixels)](int side) {
    return canvas_multiple * static_cast<int>(std::ceil(side * scale / canvas_multiple));
  };
  return {enlarged(canvas.width), enlarged(canvas.height)};
}

std::string keyframe_label(std::size_t index) { return fmt::format("<Picture {}>: ", index + 1); }

std::int64_t keyframe_rows(const ClipSpec& spec) {
  constexpr int markers = 2;
  const auto rows = [](Size size) {
    return std::int64_t{size.width / canvas_multiple} * (size.height / canvas_multiple);
  };
  return std::ssize(spec.keyframes) * (rows(vision_size(spec.canvas())) + markers + rows(spec.canvas()));
}

}  // namespace backlot
