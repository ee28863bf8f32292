#include "actors/worker/group_life.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "actors/runtime/cadence.hpp"
#include "scheduler/base/disk.hpp"

namespace backlot::group {
namespace {

using namespace std::chrono_literals;
using logging::Level;

constexpr std::size_t restarts_remembered = 5;

Clock::duration backoff_after(int failed_rounds) {
  return std::min<Clock::duration>(250ms * ((1 << std::min(failed_rounds, 8)) - 1), 60s);
}

}  // namespace

GroupLife::GroupLife(GroupReport identity, LoadableProfiles profiles, WorkerSettings settings, Clock::time_point now,
                     Instant wall_time)
    : identity_{std::move(identity)},
      profiles_{std::move(profiles)},
      settings_{std::move(settings)},
      wall_epoch_{now - std::chrono::milliseconds{wall_time}},
      now_{now} {}

Effects GroupLife::on(const Event& event, Clock::time_point now) {
  now_ = now;
  std::visit([this](const auto& happened) { handle(happened); }, event);
  return std::exchange(effects_, {});
}

void GroupLife::handle(const Answered& answered) {
  std::visit([&](const auto& call) { after(call, answered); }, answered.call);
}

void GroupLife::handle(const Start&) { start_ranks(); }

void GroupLife::handle(const Tick&) {
  if (phase_ == Phase::backing_off && now_ >= retry_at_) start_ranks();
  abort_if_stalled();
  if (has_attempt() && stop_deadline_ && now_ >= *stop_deadline_) {
    effects_.emplace_back(AbortRanks{{Blame::dependency, errc::worker_stopped, "the worker was shut down"}});
  }
  if (probe_ && probe_->next_at && now_ >= *probe_->next_at) {
    probe_->next_at.reset();
    effects_.emplace_back(ProbeStore{"probe-" + identity_.id});
  }
  for (Decline& decline : std::exchange(undeclined_, {})) effects_.emplace_back(std::move(decline));
  if (reporting_ == Reporting::idle && (now_ >= next_report_at_ || state() != reported_)) send_report();
}

void GroupLife::handle(const StopBy& stop_by) {
  stop_deadline_ = stop_by.deadline;
  effects_.emplace_back(TickAt{stop_by.deadline});
  send_report();
}

// The ranks

void GroupLife::start_ranks() {
  if (stop_deadline_) return;
  phase_ = Phase::loading;
  since_ = now_;
  effects_.emplace_back(StartRanks{profiles_.current().ranks});
  send_report();
}

void GroupLife::handle(const GroupLoaded& loaded) {
  if (phase_ != Phase::loading) return;
  log(Level::info, fmt::format("ready, {} rank(s) on {}, with {}", loaded.ranks.size(), loaded.ranks.front().device,
                               profiles_.current().profile));
  for (const auto& [name, fact] : loaded.setup) {
    if (name == "exchange_rate") log(Level::info, "each rank exchanges " + fact);
    if (name.ends_with("_warning")) {
      log(Level::warning, fact);
    } else if (name.starts_with("kernel_")) {
      log(Level::info, fmt::format("{}: {}", name, fact));
    }
  }
  phase_ = Phase::ready;
  model_ = {loaded, std::chrono::ceil<std::chrono::milliseconds>(now_ - since_).count()};
  model_.loaded.capabilities.version = identity_.setup.at("version");
  identity_.room[profiles_.current().profile] = loaded.capabilities.max_rows;
  profiles_.loaded(now_);
  send_report();
}

void GroupLife::handle(const GroupFailed& failed) {
  if (phase_ == Phase::unloading) return;
  if (has_model()) {
    log(Level::error, last_failure_ = failed.error.message);
  } else {
    log(Level::error,
        fmt::format("cannot load the model of {}: {}", profiles_.current().profile, failed.error.message));
    profiles_.failed(failed.error.message);
    last_failure_.clear();
  }
  if (last_restarts_.size() == restarts_remembered) last_restarts_.erase(last_restarts_.begin());
  last_restarts_.push_back({(now_ - wall_epoch_) / 1ms, failed.error});

  // An attempt that has not reached the ranks cannot be what broke them.
  Error error = failed.error;
  if (phase_ == Phase::preparing) error.blame = Blame::dependency;
  phase_ = Phase::failing;
  release(error);
}

void GroupLife::handle(const GroupGone&) {
  const bool on_purpose = std::exchange(phase_, Phase::backing_off) == Phase::unloading;
  restarts_ += on_purpose ? 0 : 1;
  retry_at_ = now_ + (on_purpose ? 0s : backoff_after(profiles_.failed_rounds()));
  if (retry_at_ == now_) return start_ranks();
  effects_.emplace_back(TickAt{retry_at_});
}

/// Another model gets new processes, since only their end is sure to free all of a GPU's memory.
void GroupLife::reload(const std::string& profile) {
  const ProfileLaunch& earlier = profiles_.current();
  if (has_attempt() || stop_deadline_ || !profiles_.turn_to(profile, now_)) return;
  log(Level::info, "reloading for " + profile);
  last_failure_.clear();
  if (phase_ == Phase::ready && profiles_.current().is_other_half_of(earlier)) {
    phase_ = Phase::loading;
    since_ = now_;
    effects_.emplace_back(rank::Turn{profiles_.current().ranks.engine});
  } else if (phase_ != Phase::backing_off) {
    phase_ = Phase::unloading;
    effects_.emplace_back(AbortRanks{{Blame::dependency, errc::reloading, "the group was needed for another profile"}});
  }
  send_report();
}

void GroupLife::handle(const RestartOrder& order) {
  if (phase_ == Phase::backing_off || order.life != restarts_) return;
  effects_.emplace_back(AbortRanks{{Blame::dependency, errc::restarted, "an operator restarted the group"}});
}

void GroupLife::handle(const RanksAdvanced& advanced) {
  if (phase_ != Phase::rendering) return;
  const Clock::duration gap = now_ - std::exchange(since_, now_);
  if (!advanced.step) return;
  current_.slowest_run =
      std::max<std::chrono::duration<double>>(current_.slowest_run, gap / current_.work.weight_of(*advanced.step - 1));
  current_.last_step = *advanced.step;
}

/// Ranks can be alive and yet stuck. Once a step has been timed, there is no need to wait for the full limit.
void GroupLife::abort_if_stalled() {
  Clock::duration limit = settings_.stall_limit;
  if (phase_ == Phase::loading && now_ > since_ + 3 * limit) {
    effects_.emplace_back(AbortRanks{{Blame::group, errc::rank_hung, "loading took over three times --stall-seconds"}});
  }
  if (phase_ != Phase::rendering) return;
  // References can make a sequence several times as long as any clip's own, and attention goes by the square.
  constexpr double usual_rows = 1 << 17;
  const double excess = std::max(1.0, current_.work.rows / usual_rows);
  limit = std::chrono::duration_cast<Clock::duration>(limit * excess * excess);
  if (current_.last_step > 0 && current_.last_step < current_.work.steps) {
    const auto expected = current_.slowest_run * current_.work.weight_of(current_.last_step);
    limit = std::min(limit, std::max<Clock::duration>(30s, std::chrono::round<Clock::duration>(10 * expected)));
  }
  if (now_ - since_ < limit) return;
  effects_.emplace_back(AbortRanks{
      {Blame::group, errc::rank_hung,
       fmt::format("the ranks finished nothing in {:.0f} s; if this machine is merely slow, raise --stall-seconds",
                   std::chrono::duration<double>{limit}.count())}});
}

// Attempts

void GroupLife::take(const Job& job, Clock::time_point leased_at, int fleet_size) {
  const JobStatus& status = job.status;
  if (attempts_.contains(status.fence)) {
    // A failover has lost the report that gave this lease back. Its attempt is still being recorded.
    finished_ = status.fence;
    return send_report();
  }
  const ProfileLaunch& launch = profiles_.current();
  // A grant can cross with the news that the group is not ready, and an older scheduler knows nothing of features.
  const bool ready = state() == GroupState::ready && status.profile == launch.profile;
  if (!ready || !std::ranges::includes(launch.features, status.needs)) {
    finished_ = status.fence;
    effects_.emplace_back(ready
                              ? Decline{status.lease(), "the group lacks a feature that the job needs", settings_.lease}
                              : Decline{status.lease(), "the group was no longer ready"});
    return;
  }
  phase_ = Phase::preparing;
  current_ = {.fence = status.fence, .work = status.work};
  attempts_.insert(status.fence);
  effects_.emplace_back(StartAttempt{job, leased_at, fleet_size});
  send_report();
}

void GroupLife::after(const Decline& decline, const Answered& answered) {
  if (answered.error) undeclined_.push_back(decline);
  send_report();
}

void GroupLife::handle(const ToRanks& message) {
  if (!has_attempt() || current_.fence != message.fence) return;  // The group may be on its next job already.
  if (std::holds_alternative<rank::Render>(message.command)) {
    phase_ = Phase::rendering;
    since_ = now_;
  }
  if (phase_ == Phase::preparing) return release(std::nullopt);  // Stopped before it began.
  effects_.emplace_back(message.command);
}

void GroupLife::handle(const rank::RenderEnded& ended) { release(ended.error); }

void GroupLife::release(const std::optional<Error>& error) {
  if (!current_.fence.empty()) {
    effects_.emplace_back(ReleaseAttempt{current_.fence, {error}});
    finished_ = std::exchange(current_, {}).fence;
  }
  if (has_attempt()) phase_ = Phase::ready;
  send_report();
}

void GroupLife::handle(const AttemptEnded& ended) {
  handle(ToRanks{ended.fence, rank::Stop{}});
  attempts_.erase(ended.fence);
  if (stop_deadline_ || state() != reported_) send_report();
}

// What may keep it from work

void GroupLife::handle(const ScratchChecked& checked) { scratch_trouble_ = checked.trouble; }

void GroupLife::handle(const StoreTrouble&) {
  if (probe_) return;
  probe_.emplace();
  effects_.emplace_back(ProbeStore{"probe-" + identity_.id});
}

void GroupLife::after(const ProbeStore&, const Answered& answered) {
  probe_.reset();
  if (answered.error) {
    probe_ = {answered.error, now_ + 1s};
    effects_.emplace_back(TickAt{now_ + 1s});
  }
  send_report();
}

/// Why a group that has its model cannot take a job, if it cannot.
std::string GroupLife::impediment() const {
  if (!probe_ || !probe_->last_error) return scratch_trouble_;
  const Error& error = *probe_->last_error;
  return fmt::format("{}paused until the object store works: {}", is_full_shared_disk(error) ? full_disk_mark : "",
                     error.message);
}

// Reports

GroupState GroupLife::state() const {
  if (stop_deadline_) return GroupState::draining;
  if (!has_model()) return profiles_.failed_rounds() > 0 ? GroupState::failed : GroupState::loading;
  if (!impediment().empty()) return GroupState::failed;
  const bool busy = has_attempt() || probe_ || std::ssize(attempts_) >= settings_.sinks_per_group;
  return busy ? GroupState::busy : GroupState::ready;
}

GroupReport GroupLife::report() const {
  const ProfileLaunch& launch = profiles_.current();
  GroupReport report = identity_;
  report.profile = launch.profile;
  report.features = launch.features;
  report.tokenizer = launch.tokenizer;
  report.profiles = profiles_.offered(now_);
  report.input_sizes = profiles_.input_sizes();
  report.state = state();
  report.detail = has_model() ? impediment() : last_failure_;
  if (report.detail.empty()) report.detail = profiles_.troubles();
  report.restarts = restarts_;
  report.last_restarts = last_restarts_;
  report.load_ms = model_.load_ms;
  report.setup = model_.loaded.setup;
  report.setup.insert(identity_.setup.begin(), identity_.setup.end());
  if (has_model()) {
    report.model = model_.loaded.capabilities;
    report.ranks = model_.loaded.ranks;
  }
  return report;
}

void GroupLife::handle(const ReportNow&) { send_report(); }

void GroupLife::send_report() {
  if (std::exchange(reporting_, Reporting::under_way_and_stale) != Reporting::idle) return;
  reporting_ = Reporting::under_way;
  if (stop_deadline_ && attempts_.empty()) {
    effects_.emplace_back(Leave{identity_.id});
    return;
  }
  reported_ = state();
  effects_.emplace_back(Report{report(), current_.fence, finished_, now_});
}

void GroupLife::after(const Report& sent, const Answered& answered) {
  const bool stale = std::exchange(reporting_, Reporting::idle) == Reporting::under_way_and_stale;
  next_report_at_ = answered.error ? now_ : sent.sent_at + cadence::silence(settings_.lease);
  if (answered.orders.job) return take(*answered.orders.job, sent.sent_at, answered.orders.fleet_size);
  if (!answered.error) note_weights(answered.orders.expected_weights);
  reload(answered.orders.profile);
  if (stale && reporting_ == Reporting::idle) send_report();
}

void GroupLife::after(const Leave&, const Answered&) { effects_.emplace_back(Quit{}); }

void GroupLife::note_weights(const std::string& expected) {
  if (!has_model() || std::exchange(expected_weights_, expected) == expected || expected.empty()) return;
  log(Level::error, Group{.report = report(), .expected_weights = expected}.trouble());
}

void GroupLife::log(Level level, std::string_view text) {
  effects_.emplace_back(LogLine{level, fmt::format("{}: {}", identity_.id, text)});
}

}  // namespace backlot::group
