#include <fmt/core.h>

#include "api/routes.hpp"
#include "scheduler/base/crypto.hpp"
#include "workers/media/image/resize.hpp"

namespace backlot {
namespace {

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
                    const Image canvas{spec.canvas(), {pixels->begin(), pixels->end()}};
                    return http::Response{
                        .headers = {{"Content-Type", "image/png"}, {"Cache-Control", "private, max-age=86400"}},
                        .body = encode_png(centred(canvas, spec.size))};
                  }};
}

}  // namespace backlot
