#include "scheduler/job/clip.hpp"

#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"

namespace backlot {

Size ClipSpec::canvas() const {
  const auto rounded_up = [this](int side) { return (side + canvas_multiple - 1) / canvas_multiple * canvas_multiple; };
  return {rounded_up(size.width), rounded_up(size.height)};
}

std::string ClipSpec::lora_digest() const {
  std::string text;
  for (const Lora& lora : loras) text += fmt::format("{}*{} ", lora.digest(), lora.scale);
  return loras.empty() ? "" : sha256_hex(text);
}

void ClipSpec::add_keyframe(InputRole role, StoredObject pixels) {
  pixels.bytes = static_cast<std::int64_t>(rgb_bytes(canvas()));
  inputs.push_back({role, MediaKind::image, std::move(pixels), {canvas()}});
}

void ClipSpec::add_tail(int pictures, StoredObject tail) {
  inputs.push_back({InputRole::tail, MediaKind::image, std::move(tail), {canvas(), pictures}});
}

}  // namespace backlot
