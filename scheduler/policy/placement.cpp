#include "scheduler/policy/placement.hpp"

#include <algorithm>
#include <list>

#include "scheduler/policy/suitability.hpp"

namespace backlot {
namespace {

/// The seats that one profile's jobs may still take at one level, in the order in which a job prefers them.
class Vacancies {
public:
  Vacancies(Round& round, const std::string& profile, Priority level) : round_{round} {
    for (Seat& seat : round.seats) {
      if (!seat.open_to(level) || seat.profile != profile) continue;
      if (!kinds_) kinds_.emplace(round, profile);
      open_.push_back({&seat, kinds_->kind_of(*seat.group)});
    }
    const auto order = [](const Vacancy& open) { return std::pair{open.seat->availability, worth(open.seat->job)}; };
    open_.sort([&](const Vacancy& a, const Vacancy& b) { return order(a) < order(b); });
  }

  bool empty() const { return open_.empty(); }

  /// Removes the best that suits the job, if any does.
  Seat* claim(const JobStatus& job) {
    const Suitability suitability{*kinds_, job};
    const auto is_held = [](const Vacancy& open) { return open.seat->availability == Availability::held; };
    const auto suits = [&](const Vacancy& open) {
      const Seat& seat = *open.seat;
      if (!seat.open_to(job.priority)) return false;
      // A job that only some groups suit waits for one of them, and makes no claim on it meanwhile.
      return seat.availability <= Availability::held ? suitability.suits(*seat.group, open.kind)
                                                     : suitability.suits_all();
    };
    const auto is_held_for_it = [&](const Vacancy& open) {
      return is_held(open) && open.seat->last_job->session == job.session && suits(open);
    };
    // Or one session after another would keep the group from the queue for ever.
    const auto is_free_for_it = [&](const Vacancy& open) {
      return !(round_.aged_job_waits && is_held(open)) && suits(open);
    };

    auto best = job.session.empty() ? open_.end() : std::ranges::find_if(open_, is_held_for_it);
    if (best == open_.end()) best = std::ranges::find_if(open_, is_free_for_it);
    if (best == open_.end()) return nullptr;
    Seat* const seat = best->seat;
    open_.erase(best);
    return seat;
  }

private:
  struct Vacancy {
    Seat* seat;
    std::size_t kind;
  };

  const Round& round_;
  std::optional<GroupKinds> kinds_;  ///< Not worked out for a round in which no seat is open.
  std::list<Vacancy> open_;
};

}  // namespace

void place_jobs(Round& round, Demand& demand, Priority level) {
  if (demand.standing < level) return;
  for (Vacancies vacancies{round, demand.profile, level}; !vacancies.empty(); demand.line.pop()) {
    const auto turn = demand.line.head(round.on_gpus);
    if (!turn || turn->standing < level) return;
    const JobStatus& job = *turn->job;
    Seat* seat = vacancies.claim(job);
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
