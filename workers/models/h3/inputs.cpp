#include "workers/models/h3/inputs.hpp"

#include <ATen/ops/from_blob.h>
#include <fmt/core.h>

namespace backlot::h3 {

std::vector<InputMedia> InputMedia::of(const ClipSpec& spec, InputBytes bytes) {
  std::vector<InputMedia> all;
  for (const Input& input : spec.inputs) {
    const auto& [size, frames, samples, stated] = input.shape;
    const std::size_t count = input.shape.bytes(media_format.channels);
    auto* const start = const_cast<std::uint8_t*>(bytes.data());
    bytes = bytes.subspan(count);

    InputMedia& media = all.emplace_back(InputMedia{.seen = vision_size(input)});
    if (frames > 0)
      media.frames = at::from_blob(start, {frames, size.height, size.width, 3}, at::kByte).permute({0, 3, 1, 2});
    if (samples > 0)
      media.sound = at::from_blob(start + input.shape.picture_bytes(), {media_format.channels, samples}, at::kFloat);
    media.digest = fmt::format("{}x{}x{} {}x{} {}", size.width, size.height, frames, media.seen.width,
                               media.seen.height, tensor::digest({reinterpret_cast<const char*>(start), count}));
  }
  return all;
}

}  // namespace backlot::h3
