#include "storage/jobs/invariants.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"
#include "storage/objects/object_names.hpp"

namespace backlot {
namespace {

struct DumpedJob {
  JobStatus status;
  std::vector<JobEvent> history;
  std::string index;
  std::int64_t bytes = 0;
  bool in_waiting = false;
  bool in_listing = false;
  std::optional<WebhookTarget> target;
  std::string webhook;  ///< Its state, if it has been queued.
  bool in_held = false;
  bool is_shot = false;
  bool is_sequence = false;
  std::vector<std::string> sequences;  ///< That use it as a shot.
  std::vector<std::string> shared;
};
struct Dump {
  std::vector<DumpedJob> jobs;
  std::vector<Group> groups;
  std::int64_t live_bytes = 0;
  std::map<std::string, int> waiting_by_tenant;
  std::map<std::string, int> shared;  ///< The holders of each shared input.
  bool has_batches = false;           ///< They hold some too.
};
[[maybe_unused]] BACKLOT_JSON(DumpedJob, status, history, index, bytes, in_waiting, in_listing, target, webhook,
                              in_held, is_shot, is_sequence, sequences, shared)
    [[maybe_unused]] BACKLOT_JSON(Dump, jobs, groups, live_bytes, waiting_by_tenant, shared, has_batches)

        constexpr int max_charged_attempts = 3;

class Auditor {
public:
  std::vector<std::string> findings;

  void check_history(const Dump& dump) {
    std::vector<std::pair<const JobEvent*, const std::string*>> all_events;
    std::int64_t live_bytes = 0;
    std::map<std::string, int> waiting;
    for (const DumpedJob& job : dump.jobs) {
      replay(job);
      check_indexes(job);
      const bool owed = job.target && job.status.ended();
      require(owed == !job.webhook.empty(), job.status.id,
              "a webhook is queued with the final state, if one was asked for");
      if (job.status.state == JobState::waiting) ++waiting[job.status.tenant];
      if (!job.status.ended()) live_bytes += job.bytes;
      for (const JobEvent& event : job.history) all_events.emplace_back(&event, &job.status.id);
    }
    require(live_bytes == dump.live_bytes, "the queue", "its count of bytes is wrong");
    require(waiting == dump.waiting_by_tenant, "the queue", "its counts by tenant are wrong");
    check_sharing(dump);

    std::ranges::sort(all_events, {}, [](const auto& entry) { return entry.first->order; });
    std::set<std::string> fences;
    std::set<std::string> leased_groups;
    std::int64_t term = 0;
    for (const auto& [event, job] : all_events) {
      if (event->type == "left_gpu") leased_groups.erase(event->group);
      if (event->type != "granted") continue;
      require(fences.insert(event->fence).second, *job, "a fence was issued twice");
      require(leased_groups.insert(event->group).second, *job, "it was granted a group that was already leased");
      require(std::stoll(event->fence) >= term, *job, "a deposed scheduler granted it");
      term = std::max<std::int64_t>(term, std::stoll(event->fence));
    }
  }

  void check_rest(const Dump& dump, ObjectStore& objects) {
    std::set<std::string> strays;
    for (const ListedObject& object : objects.list("jobs/")) strays.insert(object.key);
    for (const DumpedJob& job : dump.jobs) {
      require(job.status.ended(), job.status.id, "it has not ended");
      require(job.webhook != "pending", job.status.id, "its webhook is neither delivered nor given up");
      std::vector<StoredObject> results = job.status.files;
      for (const auto& result : {job.status.video, job.status.master}) {
        if (result) results.push_back(*result);
      }
      for (const StoredObject& result : results) {
        const std::string bytes = strays.erase(result.key) ? objects.get(result.key) : "";
        require(std::ssize(bytes) == result.bytes && sha256_hex(bytes) == result.sha256, job.status.id,
                "its video is missing or damaged");
      }
    }
    std::set<std::string> jobs;
    for (const DumpedJob& job : dump.jobs) jobs.insert(job.status.id);
    // A job keeps its inputs, and any whole video whose writer never learnt that it was not published.
    for (const std::string& key : strays) {
      const std::optional<OwnObject> own = recognise(key);
      require(own && own->kind != ObjectKind::temporary && jobs.contains(own->job), key, "no job needs this object");
    }
    for (const Group& group : dump.groups) require(!group.lease, group.report.id, "it is still leased");
  }

private:
  void require(bool holds, std::string_view subject, std::string_view otherwise) {
    if (!holds) findings.push_back(fmt::format("{}: {}", subject, otherwise));
  }

  void check_sharing(const Dump& dump) {
    std::map<std::string, int> holders;
    std::set<std::string> sequences;
    for (const DumpedJob& job : dump.jobs) {
      for (const std::string& key : job.shared) ++holders[key];
      if (job.is_sequence) sequences.insert(job.status.id);
    }
    require(dump.has_batches || holders == dump.shared, "the shared inputs", "their counts of holders are wrong");
    for (const auto& [key, count] : holders) {
      require(dump.shared.contains(key) && dump.shared.at(key) >= count, key, "it has more holders than are counted");
    }
    for (const DumpedJob& job : dump.jobs) {
      const bool used = std::ranges::any_of(job.sequences, [&](const auto& id) { return sequences.contains(id); });
      require(used == job.is_shot, job.status.id, "a shot stays exactly as long as some sequence has it");
    }
  }

  void replay(const DumpedJob& job) {
    const JobStatus& stored = job.status;
    JobStatus replayed{.state = job.is_sequence ? JobState::shooting : JobState::waiting};
    std::string maker;  // The fence of whoever made its MP4.
    int number = 0;
    for (const JobEvent& event : job.history) {
      const std::string subject = fmt::format("{}, event {} ({})", stored.id, event.number, event.type);
      require(event.number == ++number, subject, "the numbering has a gap");
      require(!replayed.ended(), subject, "it follows a final state");
      require((number == 1) == (event.type == "accepted"), subject, "a history begins with its one acceptance");
      if (event.type != "accepted") apply(event, subject, replayed);
      if (maker.empty() && (event.type == "rendered" || event.type == "succeeded")) maker = event.fence;
      if (event.type == "succeeded") {
        const bool own = stored.video && stored.video->key.starts_with(attempt_key({stored.id, maker}, ""));
        require(own, subject, "the video is not the committing attempt's");
      }
    }
    const auto essence = [](const JobStatus& s) { return std::tie(s.state, s.attempts, s.charged, s.fence, s.on_gpu); };
    require(number > 0 && essence(replayed) == essence(stored), stored.id, "its history does not lead to its record");
    require(stored.charged <= max_charged_attempts, stored.id, "it was charged too many attempts");
    require(stored.video.has_value() == (stored.state == JobState::succeeded), stored.id,
            "a video goes with success alone");
  }

  void apply_while_held(const JobEvent& event, const std::string& subject, JobStatus& job) {
    static const std::map<JobState, std::set<std::string>> possible{
        {JobState::paused, {"continued", "cancelled"}},
        {JobState::shooting, {"rendered", "failed", "cancelled"}},
        {JobState::finishing, {"claimed", "released", "succeeded", "failed", "cancelled"}}};
    require(possible.at(job.state).contains(event.type), subject, "a job that is held cannot do that");
    if (event.type == "claimed") {
      require(job.fence.empty(), subject, "the job already had a finisher");
      job.fence = event.fence;
      return;
    }
    require(event.fence == std::exchange(job.fence, {}), subject, "it did not bear the current fence");
    if (event.type != "released") job.state = state_after(event);
  }

  static JobState state_after(const JobEvent& event) {
    if (event.type == "retried" || event.type == "handed_back" || event.type == "continued") return JobState::waiting;
    return event.type == "rendered" ? JobState::finishing : Json(event.type).get<JobState>();
  }

  void apply(const JobEvent& event, const std::string& subject, JobStatus& job) {
    if (job.held()) return apply_while_held(event, subject, job);
    if (event.type == "granted") {
      require(job.state == JobState::waiting, subject, "the job already had a lease");
      require(event.attempt == ++job.attempts, subject, "attempts rise by one");
      require(event.at >= job.not_before, subject, "its backoff had not ended");
      job.state = JobState::running;
      job.fence = event.fence;
      job.on_gpu = true;
      return;
    }
    if (event.type == "recorded") {
      require(event.number == 2, subject, "only a new job can be a session's recording");
      job.state = JobState::running;
      job.fence = event.fence;
    }
    if (event.type == "postponed") {
      require(std::exchange(job.state, JobState::paused) == JobState::waiting, subject, "the job had a lease");
      return;
    }
    if (event.type == "reprioritised") return require(job.state == JobState::waiting, subject, "the job had a lease");
    require(event.fence == job.fence, subject, "it did not bear the current fence");
    require(job.state == JobState::running || event.type == "cancelled", subject, "the job was not running");
    if (event.type == "left_gpu") job.on_gpu = false;
    if (event.type == "left_gpu" || event.type == "checkpointed" || event.type == "recorded") return;

    if (event.error && event.error->blame == Blame::group) ++job.charged;
    job.fence.clear();
    job.not_before = event.not_before;
    job.state = state_after(event);
  }

  void check_indexes(const DumpedJob& job) {
    const bool agree = job.index == (job.status.ended() ? "ended" : "live") &&
                       job.in_listing == (job.status.session.empty() && !job.is_shot) &&
                       job.in_held == job.status.held() && job.in_waiting == (job.status.state == JobState::waiting);
    require(agree, job.status.id, "the indexes disagree with its state");
  }
};

}  // namespace

std::vector<std::string> audit(JobStore& store, ObjectStore* objects) {
  const Dump dump = store.dump();
  Auditor auditor;
  auditor.check_history(dump);
  if (objects) auditor.check_rest(dump, *objects);
  return auditor.findings;
}

}  // namespace backlot
