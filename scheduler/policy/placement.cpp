#include "scheduler/policy/placement.hpp"

#include <algorithm>
#include <tuple>

namespace backlot {
namespace {

using Groups = std::vector<const Group*>;

/// Now, or once it is back from a failure, a load or another profile.
bool may_have_room(const Round& round, const Group& group, const JobStatus& job) {
  if (!group.expected_weights.empty() || !group.has_room_for(job)) return false;
  const bool known = group.max_rows_for(job.profile).has_value();
  if (group.profile() != job.profile) return known && group.offers(job.profile);
  return group.has_features_for(job) && (known || group.loading(round.now));
}

/// Those of `serving` that may have the job. It waits for one with room, and then for one that has not failed it, as
/// long as there is such. If no living group has room, any may have it, and will refuse it with the reason.
Groups suitable_groups(const Round& round, const JobStatus& job, Groups serving) {
  std::erase_if(serving, [&](const Group* group) { return !group->has_features_for(job); });

  if (std::ranges::any_of(round.living, [&](const Group* group) { return may_have_room(round, *group, job); })) {
    std::erase_if(serving, [&](const Group* group) { return !group->has_room_for(job); });
  }

  const auto failed_it = [&](const Group* group) { return job.failed_on.contains(group->report.id); };
  if (!std::ranges::all_of(serving, failed_it)) std::erase_if(serving, failed_it);
  return serving;
}

Seat* seat_for(Round& round, const JobStatus& job) {
  Groups serving;
  for (const Seat& seat : round.seats) {
    if (seat.group->profile() == job.profile && seat.group->serving(round.now)) serving.push_back(seat.group);
  }
  const Groups suitable = suitable_groups(round, job, serving);

  const auto is_held = [&](const Seat& seat) { return round.availability(seat) == Availability::held; };
  const auto held_for_it = [&](const Seat& seat) { return is_held(seat) && seat.last_job->session == job.session; };
  const auto order = [&](const Seat* seat) {
    return std::tuple{!held_for_it(*seat), round.availability(*seat), worth(seat->job)};
  };
  Seat* chosen = nullptr;
  for (Seat& seat : round.seats) {
    if (seat.profile != job.profile || !round.open_to(seat, job.priority)) continue;
    // Or one session after another would keep the group from the queue for ever.
    if (round.aged_job_waits && is_held(seat) && !held_for_it(seat)) continue;
    // A job that only some groups suit waits for one of them, and makes no claim on it meanwhile.
    const bool suits = seat.group->idle(round.now) ? std::ranges::count(suitable, seat.group) > 0 : suitable == serving;
    if (suits && (!chosen || order(&seat) < order(chosen))) chosen = &seat;
  }
  return chosen;
}

}  // namespace

void place_jobs(Round& round, Demand& demand, Priority level) {
  const auto is_open = [&](const Seat& seat) { return seat.profile == demand.profile && round.open_to(seat, level); };
  for (; std::ranges::any_of(round.seats, is_open); demand.line.pop()) {
    const auto turn = demand.line.head(round.on_gpus);
    if (!turn || turn->standing < level) return;
    const JobStatus& job = *turn->job;
    Seat* seat = seat_for(round, job);
    round.aged_job_waits |= !seat && turn->aged;
    if (!seat) continue;
    if (seat->group->idle(round.now)) {
      const bool overtook = turn->aged || (!seat->group->ordered.empty() && round.aged(job.profile));
      round.proposals.emplace_back(Grant{.job = job.id,
                                         .attempt = job.attempts + 1,
                                         .group = seat->group->report.id,
                                         .estimate = demand.queue->costs().estimate(job.work.rows),
                                         .preemptible = job.priority != Priority::high && !overtook});
    }
    round.take(*seat);
    ++round.on_gpus[job.tenant];
  }
}

}  // namespace backlot
