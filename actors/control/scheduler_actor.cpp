#include "actors/control/scheduler_actor.hpp"

#include <atomic>

#include "actors/control/leader.hpp"
#include "actors/runtime/log.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

/// While jobs wait for a group, one more seldom changes a decision, so news of jobs is read in batches.
constexpr auto batch_period = 20ms;

/// A round looks at every group, so the rounds of a large fleet are spaced out. Each then has several grants to make.
Clock::duration time_between_rounds(std::size_t groups) { return std::min<Clock::duration>(groups * 20us, 40ms); }

/// Something always changes in a large fleet, and grants wait while a forecast is made.
Clock::duration time_between_forecasts(std::size_t groups) {
  return std::clamp<Clock::duration>(groups * 1ms, 200ms, 1s);
}

/// The attempt's own worker is in no state to say so.
void log_expiry(const std::optional<Job>& job) {
  if (!job) return;
  const JobStatus& status = job->status;
  const logging::About about{logging::Subject{status.id, status.attempts, status.group, status.request_id}};
  logging::warning("{}: the lease of attempt {} expired: {} fell silent", status.id, status.attempts, status.group);
}

/// Has a thread of its own, and waits for Redis on it: a round is sequential, and nothing else is asked of it.
class SchedulerActor : public Actor {
public:
  SchedulerActor(caf::actor_config& config, JobStore* store, const std::string& name, SchedulingPolicy policy)
      : Actor{config, "scheduler"}, store_{*store}, leader_{*store, name, policy}, term_length_{store->lease() / 2} {}

private:
  caf::message_handler start() override {
    round();
    every(std::min<Clock::duration>(250ms, term_length_ / 4), [this] { round(); });
    return {[this](const Hint& hint) { on_hint(hint); },
            [this](const Drain&) {
              outage_.attempt([this] { leader_.resign(); });
              quit();
            }};
  }

  ActorDetails details() const override { return {.detail = leader_.leading() ? "leading" : "standing by"}; }

  /// The round that is on its way will read this change too, so there is no need to wake for it.
  bool intercept(caf::mailbox_element& message) override {
    return (round_timed_ || round_queued_) && message.content().match_elements<Hint>() &&
           message.content().get_as<Hint>(0).topic == "job";
  }

  void on_hint(const Hint& hint) {
    changed_ = true;
    if (!leader_.leading()) return;
    if (hint.topic == "capacity") leader_.doubt(hint.subject);
    const bool can_wait = hint.topic == "job" && at_a_standstill_;
    std::atomic<bool>& queued = can_wait ? round_timed_ : round_queued_;
    if (queued.exchange(true)) return;
    const auto run = [this, &queued] { round_when_rested(queued); };
    if (can_wait) return after(batch_period, run);
    tell(handle(), Continuation{run});  // It goes behind the hints that have already arrived, so they share one round.
  }

  void round_when_rested(std::atomic<bool>& queued) {
    if (const Clock::duration rest = rested_at_ - Clock::now(); rest > 1ms) {
      return after(rest, [this, &queued] { round_when_rested(queued); });
    }
    queued = false;
    round();
  }

  void commit(const std::vector<Proposal>& proposals) {
    std::vector<Grant> grants;
    for (const Proposal& proposal : proposals) {
      if (const auto* grant = std::get_if<Grant>(&proposal)) grants.push_back(*grant);
    }
    leader_.commit(grants);
    for (const Proposal& proposal : proposals) {
      if (std::holds_alternative<Grant>(proposal)) continue;
      const auto* expired = std::get_if<Expire>(&proposal);
      if (leader_.commit(proposal) && expired) log_expiry(store_.find(std::nullopt, expired->lease.job).job);
    }
  }

  void round() {
    rested_at_ = Clock::now() + time_between_rounds(leader_.fleet_size());
    outage_.attempt([this] {
      campaign();
      const std::vector<Proposal> proposals = leader_.plan();
      at_a_standstill_ = proposals.empty() && leader_.has_backlog();
      commit(proposals);
      if (Clock::now() - announced_at_ >= (changed_ ? time_between_forecasts(leader_.fleet_size()) : 1s)) {
        announced_at_ = Clock::now();
        changed_ = false;
        leader_.announce_forecast();
      }
    });
  }

  void campaign() {
    const bool led = leader_.leading();
    if (led && Clock::now() - campaigned_at_ < term_length_ / 3) return;
    campaigned_at_ = Clock::now();
    if (leader_.campaign(term_length_) != led) logging::info("scheduler: {}", led ? "standing by" : "leading");
  }

  JobStore& store_;
  Leader leader_;
  std::chrono::milliseconds term_length_;
  Clock::time_point campaigned_at_;
  Clock::time_point announced_at_;
  Clock::time_point rested_at_;
  bool changed_ = false;
  std::atomic<bool> round_queued_ = false;
  std::atomic<bool> round_timed_ = false;
  bool at_a_standstill_ = false;  ///< Jobs wait, and the last round could do nothing for them.
  Outage outage_{"scheduler"};
};

}  // namespace

void start_scheduler(Supervisor& supervisor, JobStore& store, const std::string& name, SchedulingPolicy policy) {
  supervisor.adopt({.name = "scheduler",
                    .actor = supervisor.system().spawn<SchedulerActor, caf::detached>(&store, name, policy),
                    .topics = {"job", "capacity"},
                    .drains = true});
}

}  // namespace backlot
