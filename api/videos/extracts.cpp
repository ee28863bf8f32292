#include "api/videos/extracts.hpp"

#include <fmt/format.h>

#include "actors/runtime/log.hpp"
#include "actors/runtime/removal.hpp"
#include "api/videos/stored_video.hpp"
#include "workers/media/video/assembly.hpp"
#include "workers/media/video/poster.hpp"
#include "workers/media/video/previews.hpp"

namespace backlot {
namespace {

Content first_frame_in(const std::filesystem::path& video, const JobRequest& /*request*/) {
  return Content{make_thumbnail(video)};
}

Content middle_frame_in(const std::filesystem::path& video, const JobRequest& request) {
  return Content{make_poster(video, request.frames(), request.spec.format)};
}

Content sprites_in(const std::filesystem::path& video, const JobRequest& request) {
  return Content{make_spritesheet(video, request.frames())};
}

Content last_frame_in(const std::filesystem::path& video, const JobRequest& request) {
  return Content{encode_png(end_frame_of(video, request.frames() - 1, request.spec.format))};
}

Content sound_in(const std::filesystem::path& video, const JobRequest& /*request*/) {
  Descriptor wav = unnamed_file();
  extract_sound(video, fmt::format("/proc/self/fd/{}", wav.get()));
  return Content{std::move(wav)};
}

/// storage/objects/object_names.cpp knows these files' names.
constexpr Extract extracts[] = {{"thumbnail", "thumbnail.webp", "image/webp", first_frame_in},
                                {"poster", "poster.webp", "image/webp", middle_frame_in},
                                {"spritesheet", "spritesheet.jpg", "image/jpeg", sprites_in},
                                {"last_frame", "last_frame.png", "image/png", last_frame_in},
                                {"audio", "audio.wav", "audio/wav", sound_in}};

}  // namespace

const Extract* extract_named(std::string_view variant) {
  const auto* const found = std::ranges::find(extracts, variant, &Extract::variant);
  return found == std::end(extracts) ? nullptr : found;
}

Content extract_of(ApiContext& api, const Job& job, const Extract& extract) {
  const std::string& id = job.status.id;
  const std::string key = extract_key(id, extract.file);
  if (std::optional<Content> kept = api.objects.find_content(key)) return std::move(*kept);
  Content made = extract.make(copy_video(api.objects, job.status.video.value()).path(), job.request);
  try {
    if (api.custody != Custody::held) return made;
    api.objects.put_content(key, made);
    if (!api.store.find(std::nullopt, id).job) remove_objects(api.objects, {key}, "its video was deleted meanwhile");
  } catch (const Failure& failure) {
    logging::warning("{}: its {} is not kept: {}", id, extract.variant, failure.what());
  }
  return made;
}

}  // namespace backlot
