#include "actors/worker/group_actor.hpp"

#include <map>

#include "actors/runtime/log.hpp"
#include "actors/worker/attempt_actor.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

/// Room for the largest clip that the sinks of one group could be writing.
constexpr std::uintmax_t min_scratch_bytes = 256 << 20;

/// About a video's worth, since a store that is nearly full still takes a small object.
constexpr std::size_t probe_bytes = 16 << 20;

constexpr std::size_t restarts_remembered = 5;

class GroupActor : public Actor {
public:
  GroupActor(caf::actor_config& config, Worker worker, GroupReport identity, LoadableProfiles profiles)
      : Actor{config, "group"},
        worker_{std::move(worker)},
        profiles_{std::move(profiles)},
        worker_setup_{identity.setup},
        report_{std::move(identity)} {}

private:
  /// The attempt that has the ranks.
  struct CurrentAttempt {
    std::string fence;
    caf::actor attempt;
    bool rendering = false;
    int steps = 0;
    int last_step = 0;
    Clock::time_point last_progress;
    Clock::duration slowest_step{};
  };

  caf::message_handler start() override {
    set_subject({.group = report_.id});
    set_down_handler([this](const caf::down_msg& down) { on_attempt_ended(down.source); });
    start_ranks();
    every(std::min<Clock::duration>(1s, worker_.store->lease() / 5), [this] {
      check_progress();
      report();
    });
    return {[this](const GroupEvent& event) { std::visit([this](const auto& happened) { on(happened); }, event); },
            [this](const ToRanks& message) { on_command(message); },
            [this](StoreTrouble) {
              if (!std::exchange(probing_store_, true)) probe_store();
            },
            [this](const Hint& hint) {
              if (hint.topic == "group" && hint.subject == report_.id) report();
              if (hint.topic == "restart") on_restart_order(hint.subject);
              for (const auto& [attempt, job] : attempts_) {
                if (hint.topic == "lease" && hint.subject == job) tell(attempt, RenewNow{});
              }
            },
            [this](const Drain& drain) {
              draining_ = true;
              for (const auto& [attempt, job] : attempts_) tell(attempt, drain);
              after(drain.deadline - Clock::now(), [this] {
                if (current_) ranks_->abort({Blame::dependency, "worker_stopped", "the worker was shut down"});
              });
              report();
            }};
  }

  void on_exit() override {
    ranks_.reset();
    current_.reset();
    for (const auto& [attempt, job] : attempts_) caf::anon_send_exit(attempt, caf::exit_reason::user_shutdown);
    attempts_.clear();
  }

  ActorDetails details() const override { return {.detail = report_.detail, .restarts = report_.restarts}; }

  // The ranks

  void start_ranks() {
    if (draining_) return;
    load_began_ = Clock::now();
    ranks_ = std::make_unique<RankGroup>(profiles_.current().ranks,
                                         [self = handle()](GroupEvent event) { tell(self, std::move(event)); });
    report();
  }

  /// Another profile gets new processes, since only their end is sure to free all of a GPU's memory.
  void reload(const std::string& profile) {
    if (current_ || draining_ || !profiles_.turn_to(profile, Clock::now())) return;
    logging::info("{}: reloading for {}", report_.id, profile);
    report_.model.reset();
    report_.ranks.clear();
    last_failure_.clear();
    unloading_ = ranks_ != nullptr;
    if (ranks_) ranks_->abort({Blame::dependency, "reloading", "the group was needed for another profile"});
    report();
  }

  /// The order names one life of the ranks, since it is repeated until that has ended.
  void on_restart_order(const std::string& order) {
    if (!ranks_ || order != fmt::format("{} {}", report_.id, report_.restarts)) return;
    ranks_->abort({Blame::dependency, "restarted", "an operator restarted the group"});
  }

  void note_restart(const Error& cause) {
    std::vector<Restart>& restarts = report_.last_restarts;
    if (restarts.size() == restarts_remembered) restarts.erase(restarts.begin());
    restarts.push_back({std::chrono::system_clock::now().time_since_epoch() / 1ms, cause});
  }

  void on(const GroupLoaded& loaded) {
    if (unloading_) return;
    logging::info("{}: ready, {} rank(s) on {}, with {}", report_.id, loaded.ranks.size(), loaded.ranks.front().device,
                  profiles_.current().profile);
    report_.model = loaded.capabilities;
    report_.model->version = worker_setup_.at("version");
    report_.ranks = loaded.ranks;
    report_.load_ms = std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - load_began_).count();
    report_.setup = loaded.setup;
    report_.setup.insert(worker_setup_.begin(), worker_setup_.end());
    profiles_.loaded(Clock::now());
    report();
  }

  void on(const GroupFailed& failed) {
    if (unloading_) return;
    if (report_.model) {
      logging::error("{}: {}", report_.id, failed.error.message);
    } else {
      logging::error("{}: cannot load the model of {}: {}", report_.id, profiles_.current().profile,
                     failed.error.message);
      profiles_.failed(failed.error.message);
    }
    last_failure_ = report_.model ? failed.error.message : "";
    note_restart(failed.error);
    report_.model.reset();
    report_.ranks.clear();
    // An attempt that has not reached the ranks cannot be what broke them.
    Error error = failed.error;
    if (current_ && !current_->rendering) error.blame = Blame::dependency;
    release(error);
  }

  void on(const GroupGone&) {
    ranks_.reset();
    if (std::exchange(unloading_, false)) return start_ranks();
    ++report_.restarts;
    const auto backoff = std::min<Clock::duration>(250ms * ((1 << std::min(profiles_.failed_rounds(), 8)) - 1), 60s);
    after(backoff, [this] { start_ranks(); });
  }

  void on(const rank::RenderEnded& ended) { release(ended.error); }

  void on(const auto& step_or_media) {
    if (!current_) return;
    const Clock::duration gap = Clock::now() - std::exchange(current_->last_progress, Clock::now());
    if constexpr (std::is_same_v<decltype(step_or_media), const rank::StepFinished&>) {
      current_->slowest_step = std::max(current_->slowest_step, gap);
      current_->last_step = step_or_media.step;
    }
    tell(current_->attempt, step_or_media);
  }

  /// Ranks can be alive and yet stuck. Once a step has been timed, there is no need to wait for the full limit.
  void check_progress() {
    if (ranks_ && !report_.model && Clock::now() > load_began_ + 3 * worker_.settings.stall_limit) {
      ranks_->abort({Blame::group, "rank_hung", "loading took over three times --stall-seconds"});
    }
    if (!current_ || !current_->rendering) return;
    Clock::duration limit = worker_.settings.stall_limit;
    if (current_->last_step > 0 && current_->last_step < current_->steps) {
      limit = std::min(limit, std::max<Clock::duration>(30s, 10 * current_->slowest_step));
    }
    if (Clock::now() - current_->last_progress < limit) return;
    ranks_->abort(
        {Blame::group, "rank_hung",
         fmt::format("the ranks finished nothing in {:.0f} s; if this machine is merely slow, raise --stall-seconds",
                     std::chrono::duration<double>{limit}.count())});
  }

  // Attempts

  void take(const Job& job, Clock::time_point leased_at) {
    if (state() != GroupState::ready || job.status.profile != profiles_.current().profile)
      return decline(job.status.lease());
    current_ = {.fence = job.status.fence,
                .attempt = spawn_attempt(system(), worker_, job, handle(), leased_at),
                .steps = job.request.spec.steps};
    attempts_[current_->attempt] = job.status.id;
    monitor(current_->attempt);
    report();
  }

  /// The grant crossed with the news that this group is not ready.
  void decline(const Lease& lease) {
    finished_ = lease.fence;
    offload(
        worker_.store_pool,
        [store = worker_.store, lease] {
          return store->end_attempt(lease, {Blame::dependency, "not_delivered", "the group was no longer ready"});
        },
        [this](const Outcome<Verdict>&) { report(); });
  }

  void on_command(const ToRanks& message) {
    if (!current_ || current_->fence != message.fence) return;  // The group may be on its next job already.
    if (std::holds_alternative<rank::Render>(message.command)) {
      current_->rendering = true;
      current_->last_progress = Clock::now();
    }
    if (current_->rendering) return ranks_->send(message.command);
    release(std::nullopt);  // Stopped before it began.
  }

  void release(const std::optional<Error>& error) {
    if (current_) {
      tell(current_->attempt, LeftGroup{error});
      finished_ = current_->fence;
      current_.reset();
    }
    report();
  }

  void on_attempt_ended(const caf::actor_addr& attempt) {
    if (current_ && current_->attempt == attempt) on_command({current_->fence, rank::Stop{}});
    std::erase_if(attempts_, [&](const auto& entry) { return entry.first == attempt; });
    if (draining_ || state() != report_.state) report();
  }

  // Reports

  /// Renders that cannot be stored are wasted, so the group takes no job until the store takes and gives an object
  /// again.
  void probe_store() {
    offload(
        worker_.object_pool,
        [objects = worker_.objects, key = "probe-" + report_.id] {
          objects->put(key, std::string(probe_bytes, '\0'));
          objects->get(key);
          objects->remove(key);
          return true;
        },
        [this](const Outcome<bool>& probe) {
          store_error_ = probe.error;
          probing_store_ = probe.error.has_value();
          if (probing_store_) after(1s, [this] { probe_store(); });
          report();
        });
  }

  /// Why a group that has its model cannot take a job, if it cannot.
  std::string impediment() const {
    if (store_error_) return "paused until the object store works: " + store_error_->message;
    std::error_code error;
    const std::filesystem::path& scratch = worker_.settings.scratch;
    if (std::filesystem::space(scratch, error).available >= min_scratch_bytes && !error) return {};
    return fmt::format("less than {} MiB is free in {}", min_scratch_bytes >> 20, scratch.string());
  }

  GroupState state() const {
    if (draining_) return GroupState::draining;
    if (!report_.model) return profiles_.failed_rounds() > 0 ? GroupState::failed : GroupState::loading;
    if (!impediment().empty()) return GroupState::failed;
    if (current_ || probing_store_ || std::ssize(attempts_) >= worker_.settings.sinks_per_group)
      return GroupState::busy;
    return GroupState::ready;
  }

  /// One at a time, so that they reach Redis in order.
  void report() {
    report_again_ = reporting_;
    if (std::exchange(reporting_, true)) return;
    if (draining_ && attempts_.empty()) return leave();

    report_.state = state();
    report_.detail = report_.model ? impediment() : last_failure_;
    if (report_.detail.empty()) report_.detail = profiles_.troubles();
    report_.profile = profiles_.current().profile;
    report_.tokenizer = profiles_.current().tokenizer;
    report_.profiles = profiles_.offered(Clock::now());
    if (ranks_) ranks_->measure(report_.ranks);
    offload(
        worker_.store_pool,
        [store = worker_.store, report = report_, holding = current_ ? current_->fence : "", finished = finished_] {
          return store->report_group(report, holding, finished);
        },
        [this, sent = Clock::now()](const Outcome<GroupOrders>& reply) {
          reporting_ = false;
          outage_.note(reply.error);
          if (reply.value.job) return take(*reply.value.job, sent);
          if (!reply.error) note_weights(reply.value.expected_weights);
          reload(reply.value.profile);
          if (report_again_) report();
        });
  }

  void note_weights(const std::string& expected) {
    if (!report_.model || std::exchange(expected_weights_, expected) == expected || expected.empty()) return;
    logging::error("{}: {}", report_.id, Group{.report = report_, .expected_weights = expected}.trouble());
  }

  void leave() {
    offload(
        worker_.store_pool,
        [store = worker_.store, id = report_.id] {
          store->remove_group(id);
          return true;
        },
        [this](const Outcome<bool>&) { quit(); });
  }

  const Worker worker_;
  LoadableProfiles profiles_;
  const std::map<std::string, std::string> worker_setup_;  ///< The facts that outlast a load.
  GroupReport report_;

  std::unique_ptr<RankGroup> ranks_;
  Clock::time_point load_began_;
  bool unloading_ = false;  ///< The ranks are being ended on purpose.
  std::string last_failure_;
  std::string expected_weights_;  ///< As Redis last said, so that a mismatch is logged once.

  std::optional<CurrentAttempt> current_;
  std::string finished_;                        ///< The last fence that this group is done with.
  std::map<caf::actor, std::string> attempts_;  ///< With their jobs, until their sinks are done too.

  std::optional<Error> store_error_;
  bool probing_store_ = false;

  bool reporting_ = false;
  bool report_again_ = false;
  bool draining_ = false;
  Outage outage_{report_.id};
};

}  // namespace

void start_group(Supervisor& supervisor, const Worker& worker, const GroupReport& identity,
                 const LoadableProfiles& profiles) {
  supervisor.adopt({.name = "group " + identity.id,
                    .actor = supervisor.system().spawn<GroupActor>(worker, identity, profiles),
                    .topics = {"group", "lease", "restart"},
                    .drains = true});
}

}  // namespace backlot
