#include "actors/worker/attempt_actor.hpp"

#include "actors/worker/attempt.hpp"
#include "actors/worker/sink.hpp"

namespace backlot {
namespace {

/// Gives an Attempt its messages and the time, and does what it asks. Media goes straight on to the sink.
class AttemptActor : public Actor {
public:
  AttemptActor(caf::actor_config& config, Worker worker, const Job& job, caf::actor group, Clock::time_point leased_at,
               int fleet_size)
      : Actor{config, "attempt"},
        worker_{std::move(worker)},
        attempt_{job, worker_.settings, leased_at, fleet_size},
        group_{std::move(group)} {}

private:
  caf::message_handler start() override {
    const JobStatus& status = attempt_.job().status;
    set_subject({status.id, status.attempts, status.group, status.request_id});
    sink_ = spawn_sink(system(), worker_, attempt_.job(), handle());
    monitor(sink_);
    set_down_handler([this](const caf::down_msg&) {
      sink_ = nullptr;
      apply(attempt::SinkGone{});
    });
    every(std::min<Clock::duration>(std::chrono::milliseconds{100}, worker_.settings.lease / 10),
          [this] { apply(Tick{}); });
    apply(attempt::Start{});  // The GPUs do not wait for the sink to open its encoders.

    return {[this](const rank::Audio& audio) { tell(sink_, audio); },
            [this](const rank::Tail& tail) { tell(sink_, tail); },
            [this](const rank::Frames& frames) {
              tell(sink_, frames);
              const std::size_t count = frames.pixels.bytes().size() / frame_bytes(attempt_.job().request.spec.size);
              apply(attempt::FramesDecoded{static_cast<int>(count)});
            },
            [this](rank::StepFinished finished) { apply(finished); },
            [this](const rank::ResumePointMade& made) { apply(made); },
            [this](const rank::Preview& preview) { apply(preview); },
            [this](rank::ChunkEncoded encoded) { apply(encoded); },
            [this](const LeftGroup& left) { apply(left); },
            [this](const SinkStored& stored) { apply(stored); },
            [this](const SinkFailed& failed) { apply(failed); },
            [this](RenewNow now) { apply(now); },
            [this](const Drain& drain) { apply(StopBy{drain.deadline}); }};
  }

  void on_exit() override {
    perform(attempt::DismissSink{});
    sink_ = group_ = nullptr;
  }

  ActorDetails details() const override {
    const JobStatus& status = attempt_.job().status;
    return {.detail = fmt::format("attempt {}, {}, step {} of {}", status.attempts, name_of(attempt_.phase()),
                                  attempt_.progress().step, status.work.steps)};
  }

  void apply(const attempt::Event& event) {
    for (const attempt::Effect& effect : attempt_.on(event, Clock::now())) {
      std::visit([this](const auto& wanted) { this->perform(wanted); }, effect);
    }
  }

  void perform(const attempt::Call& call) {
    const Lane lane = attempt::lane_of(call);
    offload(
        worker_.pool_for(lane),
        [call, lease = attempt_.job().status.lease(), store = worker_.store_for(lane), objects = worker_.objects] {
          return attempt::carry_out(call, lease, *store, *objects);
        },
        [this, call](Outcome<attempt::Reply> outcome) {
          outcome.value.error = outcome.error;
          apply(attempt::Answered{call, std::move(outcome.value)});
        });
  }

  void perform(const ToRanks& message) { tell(group_, message); }
  void perform(StoreTrouble trouble) { tell(group_, trouble); }
  void perform(attempt::DismissSink) {
    if (sink_) caf::anon_send_exit(sink_, caf::exit_reason::user_shutdown);
  }
  static void perform(const LogLine& line) { logging::write(line.level, line.text); }
  void perform(Quit) { quit(); }

  const Worker worker_;
  attempt::Attempt attempt_;
  caf::actor group_;
  caf::actor sink_;
};

}  // namespace

caf::actor spawn_attempt(caf::actor_system& system, const Worker& worker, const Job& job, const caf::actor& group,
                         Clock::time_point leased_at, int fleet_size) {
  return system.spawn<AttemptActor>(worker, job, group, leased_at, fleet_size);
}

}  // namespace backlot
