#include "scheduler/policy/reloading.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <tuple>

#include "scheduler/policy/free_times.hpp"

namespace backlot {
namespace {

/// Profiles that take turns on a group each keep it for this many times the length of a load, or for a lease.
constexpr int loads_per_turn = 4;

std::int64_t turn_ms(const Round& round, const Group& group) {
  return std::max(loads_per_turn * group.report.load_ms, round.policy.lease_ms);
}

/// How long jobs wait before they take a group from those of so many levels higher.
std::int64_t patience_ms(const Round& round, const Group& group, int levels_behind) {
  return std::max(turn_ms(round, group), levels_behind * round.policy.ageing_ms);
}

/// Loading another profile and then this one again.
double round_trip_seconds(const Group& group) { return 2 * static_cast<double>(group.report.load_ms) / 1000; }

bool could_load(const Seat& seat, const std::string& profile) {
  return seat.profile != profile && seat.group->offers(profile);
}

/// It has had a job of the profile that it was last told to load, and has kept that for a whole turn.
bool has_had_its_turn(const Round& round, const Group& group) {
  return group.ordered.empty() && std::abs(round.now - group.loaded_at) >= turn_ms(round, group);
}

/// More of the same may follow the last job, and waiting for it as long as a load takes at most doubles the delay.
bool expects_more(const Round& round, const Seat& seat, Priority level) {
  const JobStatus* last = seat.last_job;
  if (!last || last->profile != seat.profile || last->priority < level || last->state == JobState::waiting)
    return false;
  return !last->ended() || std::abs(round.now - last->ended_at) < seat.group->report.load_ms;
}

bool may_reload(const Round& round, const Seat& seat, const std::string& profile, Priority level) {
  if (!seat.open_to(level) || !could_load(seat, profile) || round.held(seat)) return false;
  const std::optional<Priority> rival = round.standing_of(seat.profile);
  const bool wastes_a_load = rival && !seat.group->ordered.empty();
  if (wastes_a_load) return level == Priority::high && !round.aged(seat.profile);
  return (rival && *rival < level) || !expects_more(round, seat, level);
}

Priority strongest_claim(const Round& round, const Seat& seat) {
  // A client that sends one job after another has none waiting at the moment when its group comes free.
  Priority strongest =
      round.standing_of(seat.profile).value_or(seat.last_job ? seat.last_job->priority : Priority::low);
  for (const Demand& demand : round.demands) {
    if (round.groups_of(demand.profile) == 0 && seat.group->offers(demand.profile))
      strongest = std::max(strongest, demand.standing);
  }
  return strongest;
}

/// Seconds until the last of the profile's jobs at this level would start on the groups that it has, or will have.
double longest_wait(const Round& round, const Demand& demand, Priority level) {
  const CostModel& costs = demand.queue->costs();
  FreeTimes free_in;
  TenantCounts on_gpus;
  for (const Seat& seat : round.seats) {
    if (seat.job) ++on_gpus[seat.job->tenant];
    if (seat.profile != demand.profile || (level != Priority::high && round.held(seat))) continue;
    const JobStatus* job = seat.job;
    const bool stays = job && job->profile == demand.profile && (level != Priority::high || !job->preemptible);
    free_in.add_group(stays ? gpu_seconds_left(job->work, job->progress, costs.estimate(job->work.rows)) : 0);
  }
  double wait = 0;
  for (WaitingLine line{*demand.queue, round.now};; line.pop()) {
    const auto turn = line.head(on_gpus);
    if (!turn || turn->standing < level) return wait;
    if (free_in.empty()) return std::numeric_limits<double>::infinity();
    wait = free_in.start(group_seconds(*turn->job, costs.estimate(turn->job->work.rows)));
    ++on_gpus[turn->job->tenant];
  }
}

/// The first in line that the group has room for, and that none of the profile's groups has.
const JobStatus* job_that_needs(const Round& round, const Demand& demand, const Group& group) {
  const std::optional<int> max_rows = group.max_rows_for(demand.profile);
  const auto has_as_much = [&](const Seat& seat) {
    return seat.profile == demand.profile && seat.group->max_rows_for(demand.profile) >= max_rows;
  };
  if (!max_rows || round.groups_of(demand.profile) == 0 || std::ranges::any_of(round.seats, has_as_much))
    return nullptr;
  for (WaitingLine line{*demand.queue, round.now};; line.pop()) {
    const auto turn = line.head(round.on_gpus);
    if (!turn) return nullptr;
    const auto takes_it = [&](const Seat& seat) {
      return seat.profile == demand.profile && seat.group->has_room_for(*turn->job);
    };
    if (group.has_room_for(*turn->job) && std::ranges::none_of(round.seats, takes_it)) return turn->job;
  }
}

/// A group that is still at work is only set aside, and is reloaded in the round that finds it free.
void reload(Round& round, Seat& seat, const Demand& demand) {
  const Group& group = *seat.group;
  if (group.idle(round.now) || group.loading(round.now)) {
    round.proposals.emplace_back(Reload{group.report.id, std::string{seat.profile}, demand.profile});
  }
  round.take_for(seat, demand);
}

}  // namespace

void give_turn(Round& round, const Demand& demand) {
  const int groups = round.groups_of(demand.profile);
  std::optional<double> wait;
  for (Seat& seat : round.seats) {
    const Group& group = *seat.group;
    if (seat.availability != Availability::idle || !could_load(seat, demand.profile)) continue;
    if (!has_had_its_turn(round, group)) continue;

    const int behind = levels_between(strongest_claim(round, seat), demand.standing);
    const bool due = behind >= 0 && demand.unserved_ms >= patience_ms(round, group, behind);
    const bool outnumbered = behind == 0 && groups + 1 < round.groups_of(seat.profile);
    if (!due && !outnumbered) continue;
    if (!wait) wait = longest_wait(round, demand, demand.standing);
    if (outnumbered ? *wait > round_trip_seconds(group) : std::isinf(*wait)) return reload(round, seat, demand);
  }
}

void make_room(Round& round, const Demand& demand) {
  std::map<std::optional<int>, const JobStatus*> jobs_by_room;
  for (Seat& seat : round.seats) {
    if (seat.availability != Availability::idle || !could_load(seat, demand.profile)) continue;
    const auto [entry, is_new] = jobs_by_room.try_emplace(seat.group->max_rows_for(demand.profile));
    if (is_new) entry->second = job_that_needs(round, demand, *seat.group);
    const JobStatus* const job = entry->second;
    if (!job) continue;
    const std::optional<Priority> rival = round.standing_of(seat.profile);
    const bool due = !rival || (has_had_its_turn(round, *seat.group) &&
                                round.now - job->created_at >=
                                    patience_ms(round, *seat.group, levels_between(*rival, job->priority)));
    if (due) return reload(round, seat, demand);
  }
}

void reload_for(Round& round, const Demand& demand, Priority level) {
  if (demand.standing < level) return;
  const auto order = [&](const Seat* seat) {
    return std::tuple{seat->availability, worth(seat->job), round.standing_of(seat->profile),
                      -round.groups_of(seat->profile)};
  };
  while (true) {
    Seat* chosen = nullptr;
    for (Seat& seat : round.seats) {
      if (may_reload(round, seat, demand.profile, level) && (!chosen || order(&seat) < order(chosen))) chosen = &seat;
    }
    if (!chosen) return;
    const double wait = longest_wait(round, demand, level);
    const bool worthwhile =
        chosen->group->loading(round.now) ? std::isinf(wait) : wait > round_trip_seconds(*chosen->group);
    if (!worthwhile) return;
    reload(round, *chosen, demand);
  }
}

}  // namespace backlot
