#include <fmt/core.h>

#include "api/videos/routes.hpp"
#include "api/videos/stored_media.hpp"
#include "workers/media/recording/playable.hpp"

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
  if (input.kind == MediaKind::unknown) {
    throw Failure{Blame::dependency, errc::newer_record, "a later release stored this input; upgrade this process"};
  }
  const bool is_image = input.kind == MediaKind::image;
  return Deferred{
      SlowPool::previews, [=, spec = job.request.spec] {
        const auto content = call.api.objects.find_content(input.object.key);
        if (!content || content->sha256() != input.object.sha256) {
          throw Failure{Blame::request, errc::input_removed, "This input is no longer in the object store."};
        }
        const char* const type = is_image ? "image/png" : input.kind == MediaKind::video ? "video/mp4" : "audio/wav";
        return http::Response{.headers = {{"Content-Type", type}, {"Cache-Control", "private, max-age=86400"}},
                              .body = is_image ? as_png(*content, input, spec)
                                               : playable_excerpt(*content, Excerpt::of(input, spec), input.shape)};
      }};
}

}  // namespace backlot
