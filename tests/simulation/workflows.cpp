#include "tests/simulation/workflows.hpp"

#include <fmt/format.h>

#include "actors/workflow/sequence.hpp"
#include "scheduler/base/json.hpp"

namespace backlot::test {
namespace {

constexpr const char* studio = "studio";

Work work_of(const ClipSpec& spec) { return {100, spec.steps, spec.frames}; }

}  // namespace

void WorkflowNode::act() {
  if (world_.fault("API node crashed", 30)) {
    claimed_.reset();
    made_.reset();
  }
  if (world_.fault("API node paused", 30)) wakes_at_ = world_.tick + world_.below(3 * lease_ticks);
  if (world_.tick < wakes_at_) return;
  feed();
  finish();
}

void WorkflowNode::feed() {
  const auto views = world_.call([&store = store_] { return SequenceStore{store.scripts()}.due(); });
  for (const SequenceView& view : views.value_or(std::vector<SequenceView>{})) {
    const SequenceStep step = next_step(view, [](const JobStatus&) { return std::nullopt; });
    world_.call([&store = store_, view, step] { return SequenceStore{store.scripts()}.advance(view, step, {}); });
  }
  world_.call([&store = store_] { return BatchStore{store.scripts()}.feed({.max_jobs = 4}); });
}

void WorkflowNode::finish() {
  if (!claimed_) {
    claimed_ =
        world_.call([&store = store_] { return FinishingStore{store.scripts()}.claim(true); }).value_or(std::nullopt);
    ticks_of_work_ = world_.below(3);
    return;
  }
  const Lease lease = claimed_->status.lease();
  std::optional<Verdict> verdict;
  if (ticks_of_work_-- > 0) {
    verdict = world_.call([&store = store_, lease] { return FinishingStore{store.scripts()}.renew(lease, 1); });
    if (verdict == Verdict::stale) claimed_.reset();
    return;
  }
  try {
    if (!made_) {
      Finished made;
      if (claimed_->request.plan) made.video = objects_.put(attempt_key(lease, "video.mp4"), "film");
      for (const Deliverable& format : claimed_->request.formats)
        made.files.push_back(objects_.put(attempt_key(lease, format.name()), "file"));
      made_ = made;
    }
    verdict = world_.call(
        [&store = store_, lease, made = *made_] { return FinishingStore{store.scripts()}.publish(lease, made); });
    if (verdict == Verdict::done) published[lease.job].insert(lease.fence);
    if (verdict == Verdict::stale && made_->video) objects_.remove(made_->video->key);
    world_.result.counts["late finisher refused"] += verdict == Verdict::stale;
  } catch (const Failure& failure) {
    verdict = world_.call([&store = store_, lease, error = failure.error()] {
      return FinishingStore{store.scripts()}.release(lease, error, simulated_lease / 2);
    });
  }
  if (!verdict) return;
  claimed_.reset();
  made_.reset();
}

WorkflowClient::WorkflowClient(World& world, JobStore& store) : world_{world}, store_{store} {
  sequence_ = clip("sequence");
  if (world.below(2) == 0) sequence_.allowance.max_queued = 0;  // Only then can several of its shots wait.
  SequencePlan& plan = sequence_.request.plan.emplace();
  for (int index = 0, count = 1 + world.below(4); index < count; ++index) {
    PlannedShot& shot = plan.shots.emplace_back(PlannedShot{
        .video = fmt::format("shot-{}", index), .trim = {0, 60}, .profile = "h3", .spec = clip("").request.spec});
    shot.continued = index > 0 && world.below(2) == 0;
    if (shot.continued) shot.spec.add_keyframe(InputRole::first_frame);
    shot.work = work_of(shot.spec);
  }
  batch_ = {.id = "batch", .webhook = WebhookTarget{"http://receiver"}, .idempotency_key = "batch", .digest = "digest"};
  for (int count = 1 + world.below(4); count > 0; --count) batch_.jobs.emplace_back(clip("")).request.batch = batch_.id;
  take_ = clip("take");
  take_.work.steps = take_.request.spec.steps = 4;
  take_.request.pause_after_step = 1 + world.below(3);
  if (world.below(2) == 0) take_.request.formats = {{FileFormat::webm}};
}

NewJob WorkflowClient::clip(const std::string& id) {
  const ClipSpec spec{world_.fault("poison job", 30) ? "poison" : "a ball", {2, 2}, 124, 1 + world_.below(3)};
  return {.id = id,
          .request = {.tenant = studio, .profile = "h3", .family = "h3", .spec = spec},
          .work = work_of(spec),
          .allowance = {.max_queued = 2},
          .webhook = id.empty() ? std::nullopt : std::optional<WebhookTarget>{{"http://receiver"}}};
}

void WorkflowClient::act() {
  order_sequence();
  order_retake();
  order_batch();
  order_take();
}

void WorkflowClient::order_sequence() {
  if (!accepted_.contains(sequence_.id)) {
    const auto answer = world_.call([&store = store_, job = sequence_] { return store.submit(job, {}); });
    if (answer && answer->job) accepted_.insert(sequence_.id);
  } else if (world_.fault("sequence cancelled", 10)) {
    world_.call([&store = store_] { return store.cancel(studio, "sequence"); });
  }
}

/// It keeps all but the last shot, whether or not they have been rendered yet.
void WorkflowClient::order_retake() {
  if (!retake_ && accepted_.contains(sequence_.id) && world_.fault("retake", 50)) {
    retake_ = sequence_;
    retake_->id = "retake";
    retake_->request.origin = sequence_.id;
    std::vector<PlannedShot>& shots = retake_->request.plan->shots;
    for (PlannedShot& shot : shots) shot.reused = &shot != &shots.back();
    shots.back().video = "shot-retaken";
  }
  if (!retake_ || accepted_.contains(retake_->id)) return;
  const auto answer = world_.call([&store = store_, job = *retake_] { return store.submit(job, {}); });
  if (answer && answer->job) accepted_.insert(retake_->id);
}

void WorkflowClient::order_batch() {
  if (!accepted_.contains(batch_.id)) {
    const auto answer =
        world_.call([&store = store_, batch = batch_] { return BatchStore{store.scripts()}.submit(batch, {}); });
    if (answer && answer->batch) accepted_.insert(batch_.id);
    return;
  }
  // Few requests have failed for good by the time that the faults stop, so it is also retried once after that.
  if (!world_.faulty() && !retried_) {
    retried_ = BatchStore{store_.scripts()}.change(studio, batch_.id, "retry").verdict == Verdict::done;
  }
  const char* const change = world_.fault("batch cancelled", 20)  ? "cancel"
                             : world_.fault("batch retried", 100) ? "retry"
                                                                  : nullptr;
  if (change)
    world_.call([&store = store_, change] { return BatchStore{store.scripts()}.change(studio, "batch", change); });
}

void WorkflowClient::order_take() {
  if (!accepted_.contains(take_.id)) {
    const auto answer = world_.call([&store = store_, job = take_] { return store.submit(job, {}); });
    if (answer && answer->job) accepted_.insert(take_.id);
    return;
  }
  if (continued_) return;
  const auto found = world_.attempt([&] { return store_.find(studio, take_.id); });
  if (!found) return;
  const JobStatus status = found->job.value().status;
  world_.require(asked_to_continue_ || (!status.video && status.state != JobState::finishing),
                 "take: it went past its pause unasked");
  if (status.state == JobState::paused) {
    world_.require(status.resume_point && status.preview && !status.on_gpu,
                   "take: it paused with nothing to show or go on from");
  }
  continued_ = status.ended();
  if (continued_ || (status.state != JobState::paused && !world_.fault("continued early", 20))) return;
  asked_to_continue_ = true;
  continued_ = world_.attempt([&] { return store_.resume(studio, take_.id).verdict; }) == Verdict::done;
}

bool WorkflowClient::is_done() {
  return continued_ && retried_ && accepted_.size() == (retake_ ? 4 : 3) &&
         BatchStore{store_.scripts()}.find(studio, batch_.id).batch.value().state != "in_progress";
}

void WorkflowClient::last_look() {
  for (const char* id : {"sequence", "retake"}) {
    if (accepted_.contains(id)) check_sequence(store_.find(studio, id).job.value());
  }
  if (accepted_.contains(batch_.id)) check_batch();
}

void WorkflowClient::check_sequence(const Job& sequence) {
  const JobStatus& status = sequence.status;
  std::optional<Job> before;
  bool all_stored = true;
  for (const PlannedShot& shot : sequence.request.plan->shots) {
    const std::optional<Job> job = store_.find(studio, shot.video).job;
    const bool could_start = !shot.continued || (before && before->status.video);
    world_.require(job || !could_start || status.state == JobState::cancelled, shot.video + ": it was never submitted");
    if (job && shot.continued) {
      world_.require(could_start && before->status.tail == job->request.spec.inputs.front().object,
                     shot.video + ": it did not start from the stored end of the shot before");
    }
    all_stored &= job && job->status.video;
    before = job;
  }
  world_.require(!status.video || all_stored, status.id + ": it was joined without one of its shots");
  world_.require(!all_stored || !status.error || status.error->code != errc::shot_failed,
                 status.id + ": it failed with every shot stored");
  ++world_.result.counts[fmt::format("{} {}", status.id, Json(status.state).get<std::string>())];
}

void WorkflowClient::check_batch() {
  const BatchAnswer answer = BatchStore{store_.scripts()}.find(studio, batch_.id, 0, 100);
  const Batch& batch = answer.batch.value();
  const auto count = [&](JobState state) { return std::ranges::count(answer.items, state, &BatchItem::state); };
  world_.require(batch.succeeded == count(JobState::succeeded) && batch.failed == count(JobState::failed) &&
                     batch.cancelled == count(JobState::cancelled) &&
                     batch.succeeded + batch.failed + batch.cancelled == batch.total,
                 "batch: its counts disagree with its items");
  const Json jobs = store_.dump()["jobs"];
  const auto is_made = [](const Json& job) {
    return job["status"].contains("batch") && job["status"].contains("video");
  };
  world_.require(std::count_if(jobs.begin(), jobs.end(), is_made) == batch.succeeded,
                 "batch: a request was made twice");
}

}  // namespace backlot::test
