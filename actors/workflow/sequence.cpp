#include "actors/workflow/sequence.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace backlot {
namespace {

ShotSummary lost_shot(ErrorCode code, std::string message) {
  return {.state = JobState::failed, .stage = Stage::done, .error = Error{Blame::request, code, std::move(message)}};
}

ShotSummary summary_of(const JobStatus& job) {
  return {job.state, job.begun(), job.progress.stage,
          job.video ? 100 : percent_done(job.work, job.progress, job.estimate), job.ended() ? job.error : std::nullopt};
}

bool is_over(const ShotSummary& shot) { return shot.state == JobState::succeeded || shot.error; }

/// Adds each shot's summary to the step, and its job if it can start.
void follow_shots(const SequenceView& view, SequenceStep& step) {
  std::vector<ShotSummary>& summaries = step.summary.shots;
  const JobStatus* before = nullptr;
  for (const PlannedShot& shot : view.sequence.request.plan->shots) {
    const JobStatus* const job = view.job_of(shot);
    ShotSummary summary;
    if (shot.copy) {
      summary = {.state = JobState::succeeded, .stage = Stage::done, .percent = 100};
    } else if (job) {
      summary = summary_of(*job);
    } else if (view.deleted.contains(shot.video)) {
      summary = lost_shot(errc::cancelled, "It was deleted.");
    } else if (shot.awaits_frame() && summaries.back().error) {
      summary = lost_shot(errc::shot_failed, "The shot that it continues has no video.");
    } else if (!shot.awaits_frame() || (before && before->video)) {
      step.start.push_back(shot_job(view.sequence, shot, before));
    }
    summaries.push_back(std::move(summary));
    before = job;
  }
}

double units_of(const Work& work) { return work.runs_after(0) * run_units(work.rows); }

int percent_of(const SequencePlan& plan, const std::vector<ShotSummary>& shots) {
  double all = 0;
  double done = 0;
  for (std::size_t index = 0; index < shots.size(); ++index) {
    const double units = plan.shots[index].copy ? 0 : units_of(plan.shots[index].work);
    all += units;
    done += units * shots[index].percent;
  }
  return all > 0 ? static_cast<int>(done / all) : 100;
}

/// Shots that have no job yet are taken to go at the pace of one that has. They follow each other within a chain, and
/// share the groups that the sequence has now.
std::optional<double> seconds_to_go(const SequenceView& view, const std::vector<ShotSummary>& shots,
                                    const QueueEstimate& estimate) {
  std::optional<double> seconds_per_unit;
  double encoding_per_frame = 0;
  int groups = 0;
  for (const JobStatus& job : view.jobs) {
    groups += job.on_gpu;
    const Cost& cost = job.video ? job.progress.measured : job.estimate;
    const auto whole =
        job.attempts > 0 ? seconds_left(job.work, {.measured = job.progress.measured}, cost) : std::nullopt;
    if (!whole) continue;
    seconds_per_unit = *whole / units_of(job.work);
    encoding_per_frame = cost.guessed ? encoding_per_frame : cost.finalize / job.work.frames;
  }
  double chain = 0;
  double longest_chain = 0;
  double submitted = 0;
  double planned = 0;
  for (std::size_t index = 0; index < shots.size(); ++index) {
    const PlannedShot& shot = view.sequence.request.plan->shots[index];
    const JobStatus* const job = view.job_of(shot);
    if (!shot.awaits_frame()) chain = 0;
    if (is_over(shots[index])) continue;
    std::optional<double> seconds;
    if (job)
      seconds =
          job->state == JobState::running ? seconds_left(job->work, job->progress, job->estimate) : estimate(*job);
    if (!job && seconds_per_unit) seconds = *seconds_per_unit * units_of(shot.work);
    if (!seconds) return std::nullopt;
    if (job) submitted = std::max(submitted, *seconds);
    if (!job) planned += *seconds;
    longest_chain = std::max(longest_chain, chain += *seconds);
  }
  const double joining = encoding_per_frame * view.sequence.request.frames();
  return std::ceil(10 * (std::max(longest_chain, submitted + planned / std::max(1, groups)) + joining)) / 10;
}

template <class Item, class Same = std::equal_to<>>
void add_once(std::vector<Item>& all, const Item& item, Same same = {}) {
  if (std::ranges::none_of(all, [&](const Item& other) { return same(other, item); })) all.push_back(item);
}

/// Whatever was lossy or untrained in any shot shows in the whole.
void note_makers(const SequenceView& view, SequenceStep& step) {
  const auto same_adapter = [](const auto& a, const auto& b) {
    return a.sha256 == b.sha256 && a.strength == b.strength;
  };
  bool mixed = false;
  std::vector<std::string> precisions;
  for (const PlannedShot& shot : view.sequence.request.plan->shots) {
    const JobStatus* const job = view.job_of(shot);
    const std::optional<Capabilities>& model = job ? job->model : shot.made_by;
    if (!model) continue;
    Capabilities& all = step.model ? *step.model : step.model.emplace(*model);
    mixed |= all.fingerprint != model->fingerprint;
    all.synthetic |= model->synthetic;
    all.demo |= model->demo;
    add_once(precisions, model->precision);
    for (const std::string& speedup : model->speedups) add_once(all.speedups, speedup);
    for (const std::string& speedup : shot.spec.speedups) add_once(all.speedups, speedup);
    for (const AppliedAdapter& adapter : model->adapters) add_once(all.adapters, adapter, same_adapter);
    for (const Lora& lora : shot.spec.loras)
      add_once(all.adapters, {lora.name, lora.weights.sha256, lora.scale}, same_adapter);
  }
  if (step.model) step.model->precision = fmt::format("{}", fmt::join(precisions, "+"));
  if (mixed) {
    step.warnings.push_back({"mixed_weights",
                             "the shots were made with different weights; provenance names the first "
                             "shot's, and each shot's own video has its own"});
  }
}

/// It quotes only the code, since the message may be for operators alone.
Error failure_of(const std::string& sequence, std::size_t index, const Error& error) {
  return {Blame::request, errc::shot_failed,
          fmt::format("Shot {0} has no video ({1}); shots[{0}].error says why. The other shots are kept, and "
                      "POST /v1/sequences/{2}/retake renders only what is missing.",
                      index, error.code.name(), sequence),
          fmt::format("shots[{}]", index)};
}

}  // namespace

NewJob shot_job(const Job& sequence, const PlannedShot& shot, const JobStatus* before) {
  const JobStatus& status = sequence.status;
  NewJob job{.id = shot.video,
             .request = {.tenant = status.tenant,
                         .profile = shot.profile,
                         .family = sequence.request.family,
                         .model = shot.model,
                         .priority = status.priority,
                         .spec = shot.spec,
                         .original_prompt = shot.original_prompt,
                         .metadata = shot.metadata,
                         .delivery = {.sequence = status.id, .trim = shot.trim}},
             .work = shot.work,
             .allowance = status.allowance,
             .key = status.key,
             .request_id = status.request_id};
  if (shot.awaits_frame()) job.request.spec.inputs.front().object = before->tail.value();
  return job;
}

SequenceStep next_step(const SequenceView& view, const QueueEstimate& estimate) {
  const SequencePlan& plan = view.sequence.request.plan.value();
  SequenceStep step;
  follow_shots(view, step);
  note_makers(view, step);
  SequenceSummary& summary = step.summary;
  for (std::size_t index = 0; index < plan.shots.size(); ++index) {
    const JobStatus* const job = view.job_of(plan.shots[index]);
    if (!job) continue;
    for (const Warning& warning : job->warnings) {
      step.warnings.push_back(
          {warning.code, fmt::format("shot {}: {}", index, warning.message), fmt::format("shots[{}]", index)});
    }
  }
  const bool all_over = std::ranges::all_of(summary.shots, is_over);
  const SequenceSummary& earlier = view.sequence.status.summary;
  summary.begun = earlier.begun || all_over || std::ranges::any_of(summary.shots, &ShotSummary::begun);
  summary.percent = std::max(earlier.percent, percent_of(plan, summary.shots));
  summary.seconds = seconds_to_go(view, summary.shots, estimate);
  if (!all_over) return step;

  const auto failed =
      std::ranges::find_if(summary.shots, [](const ShotSummary& shot) { return shot.error.has_value(); });
  step.complete = failed == summary.shots.end();
  if (!step.complete) step.error = failure_of(view.sequence.status.id, failed - summary.shots.begin(), *failed->error);
  return step;
}

}  // namespace backlot
