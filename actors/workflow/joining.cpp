#include "actors/workflow/joining.hpp"

#include <filesystem>

#include "actors/runtime/log.hpp"
#include "scheduler/base/crypto.hpp"
#include "workers/media/video/joiner.hpp"

namespace backlot {
namespace {

std::filesystem::path temporary_folder() {
  std::error_code missing;
  std::filesystem::path folder = std::filesystem::temp_directory_path(missing);
  if (missing) throw Failure{Blame::dependency, errc::no_temporary_folder, "the server's TMPDIR is not a folder"};
  return folder;
}

struct TemporaryFile {
  std::filesystem::path path = temporary_folder() / ("backlot-session-" + random_hex(16) + ".mp4");

  ~TemporaryFile() {
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
  }
};

}  // namespace

void add_prompt(std::string& all, const std::string& prompt) {
  if (all.ends_with(prompt) || all.size() + prompt.size() > max_prompt_bytes) return;
  all += (all.empty() ? "" : "\n") + prompt;
}

std::optional<StoredShot> read_shot(JobStore& store, ObjectStore& objects, const Shot& shot) {
  if (std::optional<Job> job = store.find(std::nullopt, shot.job).job; job && job->status.video) {
    std::optional<std::string> file = objects.find(job->status.video->key);
    if (file && sha256_hex(*file) == job->status.video->sha256) return StoredShot{std::move(*job), std::move(*file)};
  }
  logging::error("{}: this segment is missing or damaged; has every serve and worker the same --store?", shot.job);
  return std::nullopt;
}

void join_shots(const WorkflowHost& host, const SessionClaim& claim, const Customer& customer,
                const Workflow& workflow) {
  NewJob video{.id = workflow.video,
               .request = workflow.request,
               .allowance = customer.allowance,
               .webhook = customer.webhook,
               .key = customer.key};
  ClipSpec& spec = video.request.spec;
  spec.prompt.clear();

  const TemporaryFile file;
  Joiner joiner{file_output(file.path), spec.format};
  JobStatus last;
  int lost = 0;
  bool mixed = false;
  bool all_warned = true;
  std::optional<StoredObject> ending;  // If it was reached.
  for (const Shot& shot : workflow.finished) {
    host.save();
    const std::optional<StoredShot> stored = read_shot(host.store, host.objects, shot);
    lost += !stored;
    if (!stored) continue;
    mixed |= last.model && last.model->fingerprint != stored->job.status.model->fingerprint;
    last = stored->job.status;
    all_warned &= !last.warnings.empty();
    add_prompt(spec.prompt, stored->job.request.spec.prompt);
    for (const Input& input : stored->job.request.spec.inputs) {
      if (input.role == InputRole::last_frame) ending = input.object;
    }
    joiner.add(stored->file);
  }
  joiner.finish();
  spec.frames = joiner.frames();
  if (spec.frames == 0) return;

  std::vector<Warning>& warnings = video.request.warnings;
  if (all_warned) std::ranges::copy(last.warnings, std::back_inserter(warnings));  // Silence, if it is throughout.
  if (lost > 0) {
    warnings.push_back({"segments_lost", fmt::format("{} of the session's {} segments were missing or damaged in the "
                                                     "object store, and are left out",
                                                     lost, workflow.finished.size())});
  }
  if (mixed) warnings.push_back({"mixed_weights", "the weights changed during the session; provenance names the last"});
  for (const auto& [role, given] :
       {std::pair{InputRole::first_frame, workflow.image}, {InputRole::last_frame, ending}}) {
    if (const auto image = given ? host.objects.find(given->key) : std::nullopt)
      spec.add_keyframe(role, host.objects.put(input_key(video.id, role), *image));
  }
  const StoredObject stored = host.objects.put_file(attempt_key({video.id, claim.owner}, "video.mp4"), file.path);
  if (!SessionStore{host.store.scripts()}.record_video(claim, video, stored, last, host.limits)) throw_session_taken();
  logging::info("{}: stored {} frames as {}", claim.id, spec.frames, video.id);
}

}  // namespace backlot
