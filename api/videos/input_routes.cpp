#include <fmt/core.h>

#include "api/videos/routes.hpp"
#include "scheduler/base/crypto.hpp"
#include "workers/media/image/resize.hpp"

namespace backlot {
namespace {

const Input& named_input(const Call& call, const ClipSpec& spec) {
  for (std::size_t index = 0; index < spec.inputs.size(); ++index) {
    if (call.item == std::to_string(index)) return spec.inputs[index];
  }
  throw Failure{Blame::request, errc::not_found,
                fmt::format("{} has {} input(s), which are numbered from 0.", call.id, spec.inputs.size())};
}

}  // namespace

Answer download_input(const Call& call) {
  const Job job = job_or_refuse(call.api.store.find(call.tenant, call.id), call.id);
  const Input input = named_input(call, job.request.spec);
  if (input.kind != MediaKind::image) {
    throw Failure{Blame::dependency, errc::newer_record, "a later release stored this input; upgrade this process"};
  }
  return Deferred{
      SlowPool::pictures, [call, size = job.request.spec.size, input] {
        const auto pixels = call.api.objects.find(input.object.key);
        if (!pixels || sha256_hex(*pixels) != input.object.sha256) {
          throw Failure{Blame::request, errc::input_removed, "This input is no longer in the object store."};
        }
        const Image canvas{input.shape.size, {pixels->begin(), pixels->end()}};
        return http::Response{.headers = {{"Content-Type", "image/png"}, {"Cache-Control", "private, max-age=86400"}},
                              .body = encode_png(centred(canvas, size))};
      }};
}

}  // namespace backlot
