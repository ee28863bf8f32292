#include "actors/worker/group_actor.hpp"

#include <map>

#include "actors/runtime/cadence.hpp"
#include "actors/worker/attempt_actor.hpp"
#include "actors/worker/group_life.hpp"
#include "scheduler/base/disk.hpp"

namespace backlot {
namespace {

/// Room for the largest clip that the sinks of one group could be writing.
constexpr std::uintmax_t min_scratch_bytes = 256 << 20;

/// Gives a GroupLife its messages and the time, and does what it asks. It owns the ranks' processes.
class GroupActor : public Actor {
public:
  GroupActor(caf::actor_config& config, Worker worker, const GroupReport& identity, LoadableProfiles profiles)
      : Actor{config, "group"},
        worker_{std::move(worker)},
        id_{identity.id},
        life_{identity, std::move(profiles), worker_.settings, Clock::now(), wall_clock()} {}

private:
  struct RunningAttempt {
    caf::actor actor;
    std::string job;
  };

  caf::message_handler start() override {
    set_subject({.group = id_});
    set_down_handler([this](const caf::down_msg& down) { on_attempt_ended(down.source); });
    check_scratch();
    apply(group::Start{});
    every(cadence::tick(worker_.settings.lease), [this] {
      check_scratch();
      apply(Tick{});
    });

    return {[this](const GroupEvent& event) { std::visit([this](const auto& happened) { hear(happened); }, event); },
            [this](const ToRanks& message) { apply(message); }, [this](StoreTrouble trouble) { apply(trouble); },
            [this](const Hint& hint) { on_hint(hint); },
            [this](const Drain& drain) {
              for (const auto& [fence, attempt] : attempts_) tell(attempt.actor, drain);
              apply(StopBy{drain.deadline});
            }};
  }

  void on_exit() override {
    ranks_.reset();
    for (const auto& [fence, attempt] : attempts_) caf::anon_send_exit(attempt.actor, caf::exit_reason::user_shutdown);
    attempts_.clear();
  }

  ActorDetails details() const override {
    const GroupReport report = life_.report();
    return {.detail = report.detail, .restarts = report.restarts};
  }

  // What comes in

  void on_hint(const Hint& hint) {
    if (hint.topic == "group" && hint.subject == id_) apply(group::ReportNow{});
    if (hint.topic == "restart" && hint.subject.starts_with(id_ + " ")) {
      apply(group::RestartOrder{static_cast<int>(std::strtol(&hint.subject[id_.size()], nullptr, 10))});
    }
    for (const auto& [fence, attempt] : attempts_) {
      if (hint.topic == "lease" && hint.subject == attempt.job) tell(attempt.actor, RenewNow{});
    }
  }

  void hear(const GroupLoaded& loaded) { apply(loaded); }
  void hear(const GroupFailed& failed) { apply(failed); }
  void hear(const rank::RenderEnded& ended) { apply(ended); }
  void hear(const GroupGone& gone) {
    ranks_.reset();
    apply(gone);
  }
  void hear(const rank::StepFinished& finished) { relay(finished, finished.step); }
  void hear(const auto& media) { relay(media, std::nullopt); }

  void relay(const auto& message, std::optional<int> step) {
    apply(group::RanksAdvanced{step});
    if (const auto found = attempts_.find(life_.holding()); found != attempts_.end())
      tell(found->second.actor, message);
  }

  void on_attempt_ended(const caf::actor_addr& actor) {
    const auto found = std::ranges::find_if(attempts_, [&](const auto& entry) { return entry.second.actor == actor; });
    invariant(found != attempts_.end(), "a group monitors only its attempts");
    const std::string fence = attempts_.extract(found).key();
    check_scratch();
    apply(group::AttemptEnded{fence});
  }

  void check_scratch() {
    std::error_code error;
    const std::filesystem::path& scratch = worker_.settings.scratch;
    const bool has_room = std::filesystem::space(scratch, error).available >= min_scratch_bytes && !error;
    if (has_room) return apply(group::ScratchChecked{});
    apply(group::ScratchChecked{error ? fmt::format("cannot use {}: {}", scratch.string(), error.message())
                                      : fmt::format("{}less than {} MiB is free in {}", full_disk_mark,
                                                    min_scratch_bytes >> 20, scratch.string())});
  }

  void apply(const group::Event& event) {
    for (group::Effect& effect : life_.on(event, Clock::now())) {
      std::visit([this](auto& wanted) { this->perform(wanted); }, effect);
    }
  }

  // What goes out

  void perform(group::Call& call) {
    auto* const report = std::get_if<group::Report>(&call);
    if (report && ranks_) ranks_->measure(report->report.ranks);
    const Lane lane = group::lane_of(call);
    offload(
        worker_.pool_for(lane),
        [call, store = worker_.store_for(lane), objects = worker_.objects] {
          return group::carry_out(call, *store, *objects);
        },
        [this, call](const Outcome<GroupOrders>& outcome) {
          if (std::holds_alternative<group::Report>(call)) outage_.note(outcome.error);
          apply(group::Answered{call, outcome.value, outcome.error});
        });
  }

  void perform(const group::StartRanks& start) {
    ranks_ = std::make_unique<RankGroup>(start.options,
                                         [self = handle()](GroupEvent event) { tell(self, std::move(event)); });
  }
  void perform(const group::AbortRanks& abort) { ranks_->abort(abort.reason); }
  void perform(const rank::Command& command) { ranks_->send(command); }

  void perform(const group::StartAttempt& start) {
    const caf::actor attempt = spawn_attempt(system(), worker_, start.job, handle(), start.leased_at, start.fleet_size);
    attempts_[start.job.status.fence] = {attempt, start.job.status.id};
    monitor(attempt);
  }
  void perform(const group::ReleaseAttempt& release) {
    if (const auto found = attempts_.find(release.fence); found != attempts_.end())
      tell(found->second.actor, release.message);
  }

  void perform(const group::TickAt& tick) {
    // Timers count in microseconds, and one that fired early would be in vain.
    after(tick.time - Clock::now() + std::chrono::milliseconds{1}, [this] { apply(Tick{}); });
  }
  static void perform(const LogLine& line) { logging::write(line.level, line.text); }
  void perform(Quit) { quit(); }

  const Worker worker_;
  const std::string id_;
  group::GroupLife life_;
  std::unique_ptr<RankGroup> ranks_;
  std::map<std::string, RunningAttempt> attempts_;  ///< By fence.
  Outage outage_{id_};
};

}  // namespace

void start_group(Supervisor& supervisor, const Worker& worker, const GroupReport& identity,
                 const LoadableProfiles& profiles) {
  supervisor.adopt({.name = "group " + identity.id,
                    .actor = supervisor.system().spawn<GroupActor>(worker, identity, profiles),
                    .topics = {"group", "lease", "restart"},
                    .drains = true,
                    .channel = group_channel(worker.store->url(), identity.id)});
}

}  // namespace backlot
