#include "scheduler/policy/scheduler.hpp"

#include <algorithm>

#include "scheduler/base/json.hpp"
#include "scheduler/policy/free_times.hpp"
#include "scheduler/policy/round.hpp"

namespace backlot {

BACKLOT_JSON(ChangeCursor, live, ended)
BACKLOT_JSON(GroupQuery, named, page)
BACKLOT_JSON(Grant, job, attempt, group, estimate, preemptible)
BACKLOT_JSON(Reload, group, from, to)
BACKLOT_JSON(Backlog, profile, priority, tenant, waiting, oldest)
BACKLOT_JSON(Forecast::Place, position, seconds)
BACKLOT_JSON(Forecast, at, places, last_places, backlogs)

Forecast::Place Forecast::place_of(const Job& job) const {
  if (const auto listed = places.find(job.status.id); listed != places.end()) return listed->second;
  Place place{.position = job.arrival_position};
  const auto last = last_places.find(job.status.profile);
  if (last == last_places.end()) return place;
  if (last->second.position == horizon) place.position = std::max(place.position, horizon + 1);
  if (last->second.seconds) place.seconds = *last->second.seconds * place.position / last->second.position;
  return place;
}

void Scheduler::observe(Changes changes) {
  // After a silence, the holders may have been cut off too. They get one lease period to renew or hand back.
  const bool silence = changes.now - now_ > policy_.lease_ms / 2 || changes.now < now_;
  if (silence) reap_from_ = changes.now + policy_.lease_ms;
  now_ = changes.now;
  cursor_ = changes.cursor;
  more_ = changes.more;
  paused_ = changes.paused;
  const bool saw_every_group = groups_.observe(std::move(changes.fleet), now_, silence);

  for (auto& [profile, served_at] : served_at_) {
    const auto is_served = [&name = profile](const auto& job) {
      return job.second->on_gpu && job.second->profile == name;
    };
    served_at =
        queues_.at(profile).empty() || std::ranges::any_of(running_, is_served) ? now_ : std::min(served_at, now_);
  }
  for (JobStatus& job : changes.jobs) record(std::move(job));
  for (const std::string& id : changes.deleted) forget(id);
  if (saw_every_group)
    std::erase_if(last_jobs_, [&](const auto& entry) { return !groups_.by_id().contains(entry.first); });
}

void Scheduler::forget(const std::string& job) {
  const auto known = jobs_.find(job);
  if (known == jobs_.end()) return;
  JobStatus ended = *known->second;
  ended.state = JobState::cancelled;
  ended.on_gpu = false;
  ended.ended_at = now_;
  record(std::move(ended));
}

void Scheduler::record(JobStatus job) {
  auto after = std::make_unique<JobStatus>(std::move(job));
  std::unique_ptr<JobStatus>& known = jobs_[after->id];
  queues_.try_emplace(after->profile, policy_.ageing_ms).first->second.update(known.get(), *after, now_);
  if (!served_at_.contains(after->profile) || (known && after->attempts > known->attempts))
    served_at_[after->profile] = now_;
  note_last_job(*after);
  running_.erase(after->id);
  if (after->state == JobState::running) running_[after->id] = after.get();
  if (!after->needs_group()) {
    jobs_.erase(after->id);
  } else {
    known = std::move(after);
  }
}

void Scheduler::note_last_job(const JobStatus& job) {
  if (job.group.empty()) return;
  JobStatus& last = last_jobs_[job.group];
  if (job.on_gpu || job.id == last.id || job.granted_at >= last.granted_at) last = job;
}

const JobStatus* Scheduler::job_on(const Group& group) const {
  const auto known = group.lease ? jobs_.find(group.lease->job) : jobs_.end();
  if (known == jobs_.end()) return nullptr;
  const JobStatus& job = *known->second;
  return job.state == JobState::running && job.fence == group.lease->fence ? &job : nullptr;
}

std::vector<Proposal> Scheduler::propose() const {
  std::vector<Proposal> proposals;
  if (!caught_up()) return proposals;
  TenantCounts on_gpus;
  for (const auto& [id, job] : running_) {
    if (job->on_gpu) ++on_gpus[job->tenant];
    if (now_ >= std::max(job->deadline, reap_from_)) proposals.emplace_back(Expire{job->lease()});
  }
  if (paused_ || !has_backlog()) return proposals;

  std::vector<Seat> seats;
  seats.reserve(fleet_size());
  for (const auto& [id, group] : groups_.by_id()) {
    const auto last = last_jobs_.find(id);
    seats.push_back({&group, job_on(group), last == last_jobs_.end() ? nullptr : &last->second});
  }
  Round round{now_, policy_, std::move(seats), std::move(on_gpus)};
  for (const auto& [profile, queue] : queues_) round.add_profile(profile, queue, served_at_.at(profile));
  std::ranges::move(std::move(round).run(), std::back_inserter(proposals));
  return proposals;
}

Forecast Scheduler::forecast() const {
  Forecast forecast{.at = now_};
  for (const auto& [profile, queue] : queues_) {
    std::ranges::copy(queue.backlogs(), std::back_inserter(forecast.backlogs));
    if (queue.empty()) continue;
    FreeTimes free_in;
    for (const auto& [id, group] : groups_.by_id()) {
      if (paused_ || group.report.profile != profile || !group.serving(now_)) continue;
      const JobStatus* job = job_on(group);
      free_in.add_group(job ? gpu_seconds_left(job->work, job->progress, queue.costs().estimate(job->work.rows)) : 0);
    }
    FairQueue::Walk walk{queue, now_};
    for (int position = 1; position <= horizon; ++position) {
      const auto turn = walk.next();
      if (!turn) break;
      Forecast::Place place{.position = position};
      if (const Cost cost = queue.costs().estimate(turn->job->work.rows); !cost.guessed && !free_in.empty()) {
        const double seconds = group_seconds(*turn->job, cost);
        place.seconds = free_in.start(seconds) + seconds + cost.finalize;
      }
      forecast.places[turn->job->id] = forecast.last_places[profile] = place;
    }
  }
  return forecast;
}

}  // namespace backlot
