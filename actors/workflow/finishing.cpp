#include "actors/workflow/finishing.hpp"

#include <fmt/format.h>

#include "actors/runtime/log.hpp"
#include "actors/runtime/removal.hpp"
#include "storage/jobs/sequence_store.hpp"
#include "workers/media/video/assembly.hpp"

namespace backlot {
namespace {

/// `loss` is the message for one that is missing or damaged.
std::function<Content()> opener(ObjectStore& objects, StoredObject object, std::string loss) {
  return [&objects, object = std::move(object), loss = std::move(loss)] {
    const std::optional<Content> content = objects.find_content(object.key);
    if (!content || content->sha256() != object.sha256) throw Failure{Blame::request, errc::source_lost, loss};
    return content->in_file();
  };
}

void add_shots(const SequenceView& view, ObjectStore& objects, Assembly& assembly) {
  const SequencePlan& plan = view.sequence.request.plan.value();
  for (const PlannedShot& shot : plan.shots) {
    const JobStatus* const job = view.job_of(shot);
    const std::optional<StoredObject>& file = job ? job->master : shot.copy;
    std::string loss =
        fmt::format("shot {} was deleted, or is damaged in the object store; retake it", assembly.pieces.size());
    if (!file) throw Failure{Blame::request, errc::source_lost, loss};
    assembly.pieces.push_back({opener(objects, *file, std::move(loss)), shot.trim.frames});
  }
  assembly.own_gain = plan.model_gain;
  for (const auto& [file, at, from, seconds, fade_in, fade_out, gain, replaces] : plan.soundtrack) {
    std::string loss = fmt::format(
        "soundtrack[{}] is missing or damaged in the object store; submit the sequence again", assembly.layers.size());
    assembly.layers.push_back(
        {opener(objects, file, std::move(loss)), at, from, seconds, gain, fade_in, fade_out, replaces});
  }
}

Assembly assembly_for(JobStore& store, ObjectStore& objects, const Job& job) {
  const JobRequest& request = job.request;
  Assembly assembly{.size = request.spec.size, .format = request.spec.format, .tags = tags_of(job)};
  if (!request.plan) {
    const char* const loss = "the job's frames are missing or damaged in the object store; submit it again";
    assembly.pieces.push_back({opener(objects, job.status.master.value(), loss), request.frames()});
    return assembly;
  }
  const std::optional<SequenceView> view = SequenceStore{store.scripts()}.view(job.status.id);
  if (!view) throw Failure{Blame::dependency, errc::lease_lost, "the sequence was deleted"};
  add_shots(*view, objects, assembly);
  return assembly;
}

}  // namespace

Finished make_files(JobStore& store, ObjectStore& objects, const EncoderSettings& settings, const Job& job,
                    const std::function<void(int frames)>& on_progress) {
  Assembly assembly = assembly_for(store, objects, job);
  assembly.h264 = settings;
  std::vector<Deliverable> wanted = job.request.formats;
  if (job.request.plan) wanted.emplace_back();
  std::vector<Descriptor> files;  // They have no names, so no crash leaves them behind.
  for (const Deliverable& deliverable : wanted) {
    assembly.outputs.push_back(
        {deliverable, fmt::format("/proc/self/fd/{}", files.emplace_back(unnamed_file()).get())});
  }

  Finished finished{.warnings = assemble(assembly, on_progress)};
  try {
    for (const auto& [deliverable, path] : assembly.outputs) {
      on_progress(job.request.frames());
      if (deliverable == Deliverable{}) {
        finished.video = objects.put_file(attempt_key(job.status.lease(), "video.mp4"), path);
      } else {
        const std::string name = deliverable.name() + "." + deliverable.extension();
        finished.files.push_back(objects.put_file(attempt_key(job.status.lease(), name), path));
      }
    }
  } catch (const Failure&) {
    withdraw_files(objects, finished);
    throw;
  }
  return finished;
}

void withdraw_files(ObjectStore& objects, const Finished& finished) {
  std::vector<std::string> keys;
  std::ranges::transform(finished.files, std::back_inserter(keys), &StoredObject::key);
  if (finished.video) keys.push_back(finished.video->key);
  try {
    remove_objects(objects, keys, "it was never published");
  } catch (const Failure& failure) {
    logging::warning("files that were never published stay until their job is deleted: {}", failure.what());
  }
}

}  // namespace backlot
