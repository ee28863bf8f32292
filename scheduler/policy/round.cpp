#include "scheduler/policy/round.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

namespace backlot {
namespace {

/// A session submits its next segment just after the last one is published.
constexpr std::int64_t session_hold_ms = 1000;

/// Profiles that take turns on a group each keep it for this many times the length of a load, or for a lease.
constexpr int loads_per_turn = 4;

/// A job waits for a group that has room for it, and then for one that has not failed it, as long as there is such.
std::vector<const Group*> best_groups(const JobStatus& job, std::vector<const Group*> groups) {
  const auto avoid = [&](const auto& unwanted) {
    if (!std::ranges::all_of(groups, unwanted)) std::erase_if(groups, unwanted);
  };
  avoid([&](const Group* group) { return group->report.model && group->report.model->max_rows <= job.work.rows; });
  avoid([&](const Group* group) { return job.failed_on.contains(group->report.id); });
  return groups;
}

int distance(Priority above, Priority below) { return static_cast<int>(above) - static_cast<int>(below); }

/// The job to preempt first sorts first: the lowest, then the newest.
std::pair<Priority, std::int64_t> worth(const JobStatus* job) {
  return job ? std::pair{job->priority, -job->sequence} : std::pair<Priority, std::int64_t>{};
}

/// Loading another profile and then this one again.
double round_trip_seconds(const Group& group) { return 2 * static_cast<double>(group.report.load_ms) / 1000; }

}  // namespace

std::optional<FairQueue::Turn> Line::head(const TenantCounts& on_gpus) {
  for (;; head_.reset()) {
    if (!head_ && seen_++ < horizon) head_ = walk_.next();
    if (!head_) return std::nullopt;
    const JobStatus& job = *head_->job;
    const auto running = on_gpus.find(job.tenant);
    if (job.allowance.max_running > 0 && running != on_gpus.end() && running->second >= job.allowance.max_running) {
      walk_.skip_tenant(job.tenant);
    } else if (now_ >= job.not_before) {
      return head_;
    }
  }
}

Round::Round(Instant now, SchedulingPolicy policy, std::vector<Seat> seats, TenantCounts on_gpus)
    : now_{now}, policy_{policy}, seats_{std::move(seats)}, on_gpus_{std::move(on_gpus)} {
  std::erase_if(seats_, [&](const Seat& seat) { return !seat.group->serving(now_) && !seat.group->loading(now_); });
  // A group that has just died looks alive until its deadline, but never as recently alive as one that is.
  std::ranges::stable_sort(seats_, std::greater{}, [](const Seat& seat) { return seat.group->deadline; });
}

void Round::add_profile(const std::string& name, const FairQueue& queue, Instant served_at) {
  Line line{queue, now_};
  const auto first = line.head(on_gpus_);
  if (first) demands_.push_back({name, &queue, now_ - served_at, first->standing, std::move(line)});
}

std::vector<Proposal> Round::run() && {
  for (Demand& demand : demands_) neediest_first_.push_back(&demand);
  std::ranges::stable_sort(neediest_first_, std::greater{}, &Demand::unserved_ms);

  for (const Demand* demand : neediest_first_) give_turn(*demand);
  // Within a priority, a job that needs no reload goes first.
  for (const Priority level : {Priority::high, Priority::normal, Priority::low}) {
    for (Demand* demand : neediest_first_) place(*demand, level);
    for (const Demand* demand : neediest_first_) reload_for(*demand, level);
  }
  return std::move(proposals_);
}

// What there is

Round::Opening Round::opening_of(const Seat& seat) const {
  if (seat.taken) return Opening::none;
  if (seat.group->loading(now_)) return Opening::loading;
  if (seat.group->idle(now_)) return held(seat) ? Opening::held : Opening::idle;
  const JobStatus* job = seat.job;
  if (!job || job->preempted || job->progress.stage >= Stage::decoding) return Opening::coming_free;
  return job->preemptible ? Opening::preemptible : Opening::none;
}

bool Round::held(const Seat& seat) const {
  const JobStatus* last = seat.last_job;
  if (!last || last->session.empty() || last->priority != Priority::high) return false;
  return last->state == JobState::running || (last->ended() && std::abs(now_ - last->ended_at) < session_hold_ms);
}

bool Round::open_to(const Seat& seat, Priority level) const {
  return level == Priority::high ? opening_of(seat) != Opening::none : opening_of(seat) == Opening::idle;
}

std::optional<Priority> Round::standing_of(const std::string& profile) const {
  const auto demand = std::ranges::find(demands_, profile, &Demand::profile);
  return demand == demands_.end() ? std::nullopt : std::optional{demand->standing};
}

/// It has waited long enough to go ahead of high jobs.
bool Round::aged(const std::string& profile) const {
  const auto demand = std::ranges::find(demands_, profile, &Demand::profile);
  return demand != demands_.end() &&
         demand->unserved_ms >= distance(Priority::high, demand->standing) * policy_.ageing_ms;
}

int Round::groups_of(const std::string& profile) const {
  return static_cast<int>(std::ranges::count(seats_, profile, &Seat::profile));
}

// Groups that have the profile

void Round::place(Demand& demand, Priority level) {
  const auto is_open = [&](const Seat& seat) { return seat.profile == demand.profile && open_to(seat, level); };
  for (; std::ranges::any_of(seats_, is_open); demand.line.pop()) {
    const auto turn = demand.line.head(on_gpus_);
    if (!turn || turn->standing < level) return;
    const JobStatus& job = *turn->job;
    Seat* seat = seat_for(job);
    aged_job_waits_ |= !seat && turn->aged;
    if (!seat) continue;
    if (seat->group->idle(now_)) {
      const bool overtook = turn->aged || (!seat->group->ordered.empty() && aged(job.profile));
      proposals_.emplace_back(Grant{.job = job.id,
                                    .attempt = job.attempts + 1,
                                    .group = seat->group->report.id,
                                    .estimate = demand.queue->costs().estimate(job.work.rows),
                                    .preemptible = job.priority != Priority::high && !overtook});
    }
    take(*seat);
    ++on_gpus_[job.tenant];
  }
}

Round::Seat* Round::seat_for(const JobStatus& job) {
  std::vector<const Group*> serving;
  for (const Seat& seat : seats_) {
    if (seat.group->profile() == job.profile && seat.group->serving(now_)) serving.push_back(seat.group);
  }
  const std::vector<const Group*> best = best_groups(job, serving);

  const auto held_for_it = [&](const Seat& seat) {
    return opening_of(seat) == Opening::held && seat.last_job->session == job.session;
  };
  const auto order = [&](const Seat* seat) {
    return std::tuple{!held_for_it(*seat), opening_of(*seat), worth(seat->job)};
  };
  Seat* chosen = nullptr;
  for (Seat& seat : seats_) {
    if (seat.profile != job.profile || !open_to(seat, job.priority)) continue;
    // Or one session after another would keep the group from the queue for ever.
    if (aged_job_waits_ && opening_of(seat) == Opening::held && !held_for_it(seat)) continue;
    // A job that only some groups suit waits for one of them, and makes no claim on it meanwhile.
    const bool suits = seat.group->idle(now_) ? std::ranges::count(best, seat.group) > 0 : best == serving;
    if (suits && (!chosen || order(&seat) < order(chosen))) chosen = &seat;
  }
  return chosen;
}

void Round::take(Seat& seat) {
  if (opening_of(seat) == Opening::preemptible) proposals_.emplace_back(Preempt{seat.job->lease()});
  seat.taken = true;
}

// Groups that have another

/// Takes a group from jobs that would otherwise go first: for a profile that has waited long enough for one, or that
/// has a backlog and fewer groups than its equals.
void Round::give_turn(const Demand& demand) {
  const int groups = groups_of(demand.profile);
  for (Seat& seat : seats_) {
    const Group& group = *seat.group;
    const std::int64_t turn_ms = std::max(loads_per_turn * group.report.load_ms, policy_.lease_ms);
    if (opening_of(seat) != Opening::idle || seat.profile == demand.profile || !group.offers(demand.profile)) continue;
    if (!group.ordered.empty() || std::abs(now_ - group.loaded_at) < turn_ms) continue;

    const int behind = distance(strongest_claim(seat), demand.standing);
    const bool due = behind >= 0 && demand.unserved_ms >= std::max(turn_ms, behind * policy_.ageing_ms);
    const bool outnumbered = behind == 0 && groups + 1 < groups_of(seat.profile);
    if (!due && !outnumbered) continue;
    const double wait = longest_wait(demand, demand.standing);
    if (outnumbered ? wait > round_trip_seconds(group) : std::isinf(wait)) return reload(seat, demand.profile);
  }
}

Priority Round::strongest_claim(const Seat& seat) const {
  // A client that sends one job after another has none waiting at the moment when its group comes free.
  Priority strongest = standing_of(seat.profile).value_or(seat.last_job ? seat.last_job->priority : Priority::low);
  for (const Demand& demand : demands_) {
    if (groups_of(demand.profile) == 0 && seat.group->offers(demand.profile))
      strongest = std::max(strongest, demand.standing);
  }
  return strongest;
}

void Round::reload_for(const Demand& demand, Priority level) {
  if (demand.standing < level) return;
  const auto order = [&](const Seat* seat) {
    return std::tuple{opening_of(*seat), worth(seat->job), standing_of(seat->profile), -groups_of(seat->profile)};
  };
  while (true) {
    Seat* chosen = nullptr;
    for (Seat& seat : seats_) {
      if (may_reload(seat, demand.profile, level) && (!chosen || order(&seat) < order(chosen))) chosen = &seat;
    }
    if (!chosen) return;
    const double wait = longest_wait(demand, level);
    const bool worthwhile = chosen->group->loading(now_) ? std::isinf(wait) : wait > round_trip_seconds(*chosen->group);
    if (!worthwhile) return;
    reload(*chosen, demand.profile);
  }
}

bool Round::may_reload(const Seat& seat, const std::string& profile, Priority level) const {
  const Group& group = *seat.group;
  if (seat.profile == profile || !group.offers(profile) || !open_to(seat, level) || held(seat)) return false;
  // Only a high job may waste a load.
  const std::optional<Priority> rival = standing_of(seat.profile);
  if (rival && !group.ordered.empty()) return level == Priority::high && !aged(seat.profile);
  if (rival && *rival < level) return true;
  // More of the same may follow the last job, and waiting for it as long as a load takes at most doubles the delay.
  const JobStatus* last = seat.last_job;
  if (!last || last->profile != seat.profile || last->priority < level || last->state == JobState::waiting) return true;
  return last->ended() && std::abs(now_ - last->ended_at) >= group.report.load_ms;
}

/// Seconds until the last of the profile's jobs at this level would start on the groups that it has, or will have.
double Round::longest_wait(const Demand& demand, Priority level) const {
  const CostModel& costs = demand.queue->costs();
  std::vector<double> free_in;
  TenantCounts on_gpus;
  for (const Seat& seat : seats_) {
    if (seat.job) ++on_gpus[seat.job->tenant];
    if (seat.profile != demand.profile || (level != Priority::high && held(seat))) continue;
    const JobStatus* job = seat.job;
    const bool stays = job && job->profile == demand.profile && (level != Priority::high || !job->preemptible);
    free_in.push_back(stays ? gpu_seconds_left(job->work, job->progress, costs.estimate(job->work.rows)) : 0);
  }

  double wait = 0;
  for (Line line{*demand.queue, now_};; line.pop()) {
    const auto turn = line.head(on_gpus);
    if (!turn || turn->standing < level) return wait;
    if (free_in.empty()) return std::numeric_limits<double>::infinity();
    double& first_free = *std::ranges::min_element(free_in);
    wait = first_free;
    first_free += group_seconds(*turn->job, costs.estimate(turn->job->work.rows));
    ++on_gpus[turn->job->tenant];
  }
}

/// A group that is still at work is only set aside, and is reloaded in the round that finds it free.
void Round::reload(Seat& seat, const std::string& profile) {
  const Group& group = *seat.group;
  if (group.idle(now_) || group.loading(now_)) proposals_.emplace_back(Reload{group.report.id, seat.profile, profile});
  take(seat);
  seat.profile = profile;
}

}  // namespace backlot
