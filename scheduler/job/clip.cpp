#include "scheduler/job/clip.hpp"

namespace backlot {

Size ClipSpec::canvas() const {
  const auto rounded_up = [this](int side) { return (side + canvas_multiple - 1) / canvas_multiple * canvas_multiple; };
  return {rounded_up(size.width), rounded_up(size.height)};
}

void ClipSpec::add_keyframe(InputRole role, StoredObject pixels) {
  pixels.bytes = static_cast<std::int64_t>(rgb_bytes(canvas()));
  inputs.push_back({role, MediaKind::image, std::move(pixels), {canvas()}});
}

}  // namespace backlot
