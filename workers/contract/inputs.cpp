#include "workers/contract/inputs.hpp"

#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

bool is_usable(const Input& reference, const ModelFamily& family) {
  const auto& [size, frames, samples, seen] = reference.shape;
  if (reference.kind == MediaKind::audio) return frames == 0 && samples > 0;
  for (const int side : {size.width, size.height, seen.width, seen.height}) {
    if (side <= 0 || side % family.canvas.multiple != 0) return false;
  }
  if (reference.kind == MediaKind::image) return frames == 1 && samples == 0;
  return frames >= family.references.least_frames && samples >= 0;
}

}  // namespace

void check_inputs(const ModelFamily& family, const ClipSpec& spec, InputBytes bytes) {
  const auto refuse = [](const std::string& message) {
    throw Failure{Blame::request, errc::invalid_value, message, "input_reference"};
  };
  if (!family.takes(spec.inputs)) refuse("the model does not take these inputs, or not in this order");

  if (spec.has_tail()) {
    const MediaShape pictures{spec.canvas(), family.tail_frames};
    if (spec.inputs.front().shape == pictures && bytes.size() >= pictures.picture_bytes()) return;
    refuse(fmt::format("a tail must begin with {} pictures of the canvas's size", family.tail_frames));
  }
  std::size_t expected = 0;
  for (const Input& input : spec.inputs) {
    if (input.is_reference() && !is_usable(input, family)) refuse("a reference has a shape that the model cannot take");
    if (!input.is_reference() && input.shape != MediaShape{spec.canvas()}) {
      refuse("a keyframe must be one picture of the canvas's size");
    }
    expected += input.shape.bytes(family.format.channels);
  }
  if (bytes.size() != expected) {
    refuse(fmt::format("this clip's inputs are {} bytes, but {} came with it", expected, bytes.size()));
  }
}

}  // namespace backlot
