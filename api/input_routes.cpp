#include <fmt/core.h>

#include "api/routes.hpp"
#include "storage/crypto.hpp"
#include "workers/media/image.hpp"

namespace backlot {
namespace {

/// The part of the canvas that the video shows.
Image delivered_area(std::string_view canvas_pixels, const ClipSpec& spec) {
  const Size canvas = spec.canvas();
  const int left = (canvas.width - spec.size.width) / 2;
  const int top = (canvas.height - spec.size.height) / 2;
  Image image{.size = spec.size};
  for (int y = top; y < top + spec.size.height; ++y) {
    const std::string_view row = canvas_pixels.substr(3UL * (y * canvas.width + left), 3UL * spec.size.width);
    image.rgb.insert(image.rgb.end(), row.begin(), row.end());
  }
  return image;
}

const Keyframe& named_keyframe(const Call& call, const ClipSpec& spec) {
  for (std::size_t index = 0; index < spec.keyframes.size(); ++index) {
    if (call.item == std::to_string(index)) return spec.keyframes[index];
  }
  throw Failure{Blame::request, "not_found",
                fmt::format("{} has {} input(s), which are numbered from 0.", call.id, spec.keyframes.size())};
}

}  // namespace

Answer download_input(const Call& call) {
  const Job job = job_or_refuse(call.api.store.find(call.tenant, call.id), call.id);
  const Keyframe keyframe = named_keyframe(call, job.request.spec);
  return Deferred{Lane::pictures, [call, spec = job.request.spec, keyframe] {
                    const auto pixels = call.api.objects.find(keyframe_key(call.id, keyframe.frame_index));
                    if (!pixels || sha256_hex(*pixels) != keyframe.sha256) {
                      throw Failure{Blame::request, "input_removed", "This input is no longer in the object store."};
                    }
                    return http::Response{
                        .headers = {{"Content-Type", "image/png"}, {"Cache-Control", "private, max-age=86400"}},
                        .body = encode_png(delivered_area(*pixels, spec))};
                  }};
}

}  // namespace backlot
