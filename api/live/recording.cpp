#include "api/live/recording.hpp"

#include <filesystem>

#include "actors/runtime/log.hpp"
#include "api/request/limits.hpp"
#include "scheduler/base/crypto.hpp"
#include "workers/media/video/fragments.hpp"

namespace backlot::live {
namespace {

std::filesystem::path temporary_folder() {
  std::error_code missing;
  std::filesystem::path folder = std::filesystem::temp_directory_path(missing);
  if (missing) throw Failure{Blame::dependency, "no_temporary_folder", "the server's TMPDIR is not a folder"};
  return folder;
}

struct TemporaryFile {
  std::filesystem::path path = temporary_folder() / ("backlot-session-" + random_hex(16) + ".mp4");

  ~TemporaryFile() {
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
  }
};

/// One line for each change of prompt, as far as there is room.
void add_prompt(std::string& all, const std::string& prompt) {
  if (all.ends_with(prompt) || all.size() + prompt.size() > request_limits::prompt_bytes) return;
  all += (all.empty() ? "" : "\n") + prompt;
}

void record(ApiContext& api, const SessionClaim& claim, const SessionState& state,
            const std::function<void()>& keep_hold) {
  const Project& project = state.project;
  NewJob video{.id = project.video, .request = project.request, .allowance = state.allowance, .webhook = state.webhook};
  ClipSpec& spec = video.request.spec;
  spec.prompt.clear();

  JobStatus like;
  int lost = 0;
  bool mixed = false;
  bool all_warned = true;
  auto shot = project.finished.begin();
  const auto next = [&]() -> std::optional<std::string> {
    while (shot != project.finished.end()) {
      keep_hold();
      std::optional<StoredSegment> segment = read_segment(api, *shot++);
      lost += !segment;
      if (!segment) continue;
      mixed |= like.model && like.model->fingerprint != segment->job.status.model->fingerprint;
      like = segment->job.status;
      all_warned &= !like.warnings.empty();
      add_prompt(spec.prompt, segment->job.request.spec.prompt);
      return std::move(segment->file);
    }
    return std::nullopt;
  };
  const TemporaryFile file;
  spec.frames = join_segments(next, file_output(file.path));
  if (spec.frames == 0) return;
  std::vector<Warning>& warnings = video.request.warnings;
  if (all_warned) std::ranges::copy(like.warnings, std::back_inserter(warnings));  // Silence, if it is throughout.
  if (lost > 0) {
    warnings.push_back({"segments_lost", fmt::format("{} of the session's {} segments were missing or damaged in the "
                                                     "object store, and are left out",
                                                     lost, project.finished.size())});
  }
  if (mixed) warnings.push_back({"mixed_weights", "the weights changed during the session; provenance names the last"});
  if (const auto image = project.image ? api.objects.find(project.image->key) : std::nullopt) {
    spec.keyframes = {{0, api.objects.put(keyframe_key(video.id, 0), *image).sha256}};
  }

  const StoredObject stored = api.objects.put_file(attempt_key({video.id, claim.owner}, "video.mp4"), file.path);
  if (!SessionStore{api.store.scripts()}.record_video(claim, video, stored, like, api.settings.limits))
    throw_session_taken();
  logging::info("{}: stored {} frames as {}", claim.id, spec.frames, video.id);
}

}  // namespace

void throw_session_taken() {
  throw Failure{Blame::dependency, "session_taken", "This session has moved to another connection."};
}

std::optional<StoredSegment> read_segment(ApiContext& api, const Shot& shot) {
  if (std::optional<Job> job = api.store.find(std::nullopt, shot.job).job; job && job->status.video) {
    try {
      std::string file = api.objects.get(job->status.video->key);
      if (sha256_hex(file) == job->status.video->sha256) return StoredSegment{std::move(*job), std::move(file)};
    } catch (const Failure& failure) {
      if (failure.error().code != "object_missing") throw;
    }
  }
  logging::error("{}: this segment is missing or damaged; has every serve and worker the same --store?", shot.job);
  return std::nullopt;
}

std::optional<Job> store_project(ApiContext& api, const SessionClaim& claim, const SessionState& state,
                                 const std::function<void()>& keep_hold) {
  const Project& project = state.project;
  if (project.finished.empty()) return std::nullopt;
  if (!api.store.find(std::nullopt, project.video).job) record(api, claim, state, keep_hold);
  std::optional<Job> video = api.store.find(std::nullopt, project.video).job;
  if (!video) return std::nullopt;
  for (const Shot& shot : project.finished) api.store.remove(state.tenant, shot.job);
  return video;
}

}  // namespace backlot::live
