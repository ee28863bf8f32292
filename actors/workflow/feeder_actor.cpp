#include "actors/workflow/feeder_actor.hpp"

#include "storage/jobs/batch_store.hpp"
#include "storage/jobs/budgets.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

/// Has a thread of its own, and waits for Redis on it.
class FeederActor : public Actor {
public:
  FeederActor(caf::actor_config& config, JobStore* store, QueueLimits limits, QueueEstimate estimate)
      : Actor{config, "feeder"},
        scripts_{store->scripts()},
        sequences_{store->scripts()},
        batches_{store->scripts()},
        limits_{limits},
        estimate_{std::move(estimate)} {}

private:
  caf::message_handler start() override {
    every(250ms, [this] { round(); });
    every(1s, [this] { review(); });
    return {[this](const Hint&) { round_soon(); }};
  }

  bool intercept(caf::mailbox_element& message) override {
    return round_timed_ && message.content().match_elements<Hint>();
  }

  /// News that comes meanwhile shares the round.
  void round_soon() {
    if (round_timed_.exchange(true)) return;
    after(5ms, [this] {
      round_timed_ = false;
      round();
    });
  }

  void round() {
    outage_.attempt([this] {
      const std::vector<SequenceView> views = sequences_.due();
      for (const SequenceView& view : views) sequences_.advance(view, next_step(view, estimate_), limits_);
      if (batches_.feed(limits_) || !views.empty()) round_soon();
    });
  }

  void review() {
    const Clock::time_point deadline = Clock::now() + 250ms;  // Sequences and batches must not wait long.
    outage_.attempt([&] {
      while (review_budgets(scripts_) && Clock::now() < deadline) continue;
    });
  }

  ScriptRunner& scripts_;
  SequenceStore sequences_;
  BatchStore batches_;
  QueueLimits limits_;
  QueueEstimate estimate_;
  std::atomic<bool> round_timed_ = false;
  Outage outage_{"feeder"};
};

}  // namespace

void start_feeder(Supervisor& supervisor, JobStore& store, const QueueLimits& limits, QueueEstimate estimate) {
  supervisor.adopt({.name = "feeder",
                    .actor = supervisor.system().spawn<FeederActor, caf::detached>(&store, limits, std::move(estimate)),
                    .topics = {"workflow"}});
}

}  // namespace backlot
