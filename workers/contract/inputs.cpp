#include "workers/contract/inputs.hpp"

#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot {

void check_inputs(const ModelFamily& family, const ClipSpec& spec, InputBytes bytes) {
  const auto refuse = [](const std::string& message) {
    throw Failure{Blame::request, errc::invalid_value, message, "input_reference"};
  };
  if (!family.takes(spec.inputs)) refuse("the model does not take these inputs, or not in this order");

  std::size_t expected = 0;
  for (const Input& input : spec.inputs) {
    if (input.shape != MediaShape{spec.canvas()}) refuse("a keyframe must be one picture of the canvas's size");
    expected += rgb_bytes(input.shape.size);
  }
  if (bytes.size() != expected) {
    refuse(fmt::format("this clip's inputs are {} bytes, but {} came with it", expected, bytes.size()));
  }
}

}  // namespace backlot
