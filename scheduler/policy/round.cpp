#include "scheduler/policy/round.hpp"

#include <algorithm>
#include <cmath>

#include "scheduler/policy/placement.hpp"
#include "scheduler/policy/reloading.hpp"

namespace backlot {
namespace {

/// A session submits its next segment just after the last one is published.
constexpr std::int64_t session_hold_ms = 1000;

}  // namespace

Round::Round(Instant now, SchedulingPolicy policy, std::vector<Seat> all_seats, TenantCounts on_gpus)
    : now{now}, policy{policy}, seats{std::move(all_seats)}, on_gpus{std::move(on_gpus)} {
  for (const Seat& seat : seats) {
    if (seat.group->alive(now)) living.push_back(seat.group);
  }
  std::erase_if(seats, [&](const Seat& seat) { return !seat.group->serving(now) && !seat.group->loading(now); });
  // A group that has just died looks alive until its deadline, but never as recently alive as one that is.
  std::ranges::stable_sort(seats, std::greater{}, [](const Seat& seat) { return seat.group->deadline; });
  for (Seat& seat : seats) {
    seat.availability = availability_of(seat);
    ++seats_by_profile_[seat.profile];
  }
}

void Round::add_profile(const std::string& name, const FairQueue& queue, Instant served_at) {
  WaitingLine line{queue, now};
  const auto first = line.head(on_gpus);
  if (first) demands.push_back({name, &queue, now - served_at, first->standing, std::move(line)});
}

std::vector<Proposal> Round::run() && {
  std::vector<Demand*> neediest_first;
  neediest_first.reserve(demands.size());
  for (Demand& demand : demands) neediest_first.push_back(&demand);
  std::ranges::stable_sort(neediest_first, std::greater{}, &Demand::unserved_ms);

  for (const Demand* demand : neediest_first) {
    give_turn(*this, *demand);
    make_room(*this, *demand);
  }
  // Within a priority, a job that needs no reload goes first.
  for (const Priority level : {Priority::high, Priority::normal, Priority::low}) {
    for (Demand* demand : neediest_first) place_jobs(*this, *demand, level);
    for (const Demand* demand : neediest_first) reload_for(*this, *demand, level);
  }
  return std::move(proposals);
}

Availability Round::availability_of(const Seat& seat) const {
  if (seat.group->loading(now)) return Availability::loading;
  if (seat.group->idle(now)) return held(seat) ? Availability::held : Availability::idle;
  const JobStatus* job = seat.job;
  if (!job || job->preempted || job->progress.stage >= Stage::decoding) return Availability::coming_free;
  return job->preemptible ? Availability::preemptible : Availability::none;
}

bool Round::held(const Seat& seat) const {
  const JobStatus* last = seat.last_job;
  if (!last || last->session.empty() || last->priority != Priority::high) return false;
  return last->state == JobState::running || (last->ended() && std::abs(now - last->ended_at) < session_hold_ms);
}

std::optional<Priority> Round::standing_of(std::string_view profile) const {
  const auto demand = std::ranges::find(demands, profile, &Demand::profile);
  return demand == demands.end() ? std::nullopt : std::optional{demand->standing};
}

bool Round::aged(std::string_view profile) const {
  const auto demand = std::ranges::find(demands, profile, &Demand::profile);
  return demand != demands.end() &&
         demand->unserved_ms >= levels_between(Priority::high, demand->standing) * policy.ageing_ms;
}

int Round::groups_of(std::string_view profile) const {
  const auto found = seats_by_profile_.find(profile);
  return found == seats_by_profile_.end() ? 0 : found->second;
}

void Round::take(Seat& seat) {
  if (seat.availability == Availability::preemptible) proposals.emplace_back(Preempt{seat.job->lease()});
  seat.availability = Availability::none;
}

void Round::take_for(Seat& seat, const Demand& demand) {
  take(seat);
  --seats_by_profile_[seat.profile];
  seat.profile = demand.profile;
  ++seats_by_profile_[seat.profile];
}

}  // namespace backlot
