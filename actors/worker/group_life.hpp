#pragma once

#include <map>
#include <set>
#include <variant>
#include <vector>

#include "actors/worker/group_calls.hpp"
#include "actors/worker/loadable_profiles.hpp"

namespace backlot::group {

struct Start {};
struct Answered {
  Call call;
  GroupOrders orders;
  std::optional<Error> error;
};
/// The ranks have finished a step, or given something else.
struct RanksAdvanced {
  std::optional<int> step;
};
struct AttemptEnded {
  std::string fence;
};
/// An operator's order, which names one life of the ranks, since it is repeated until that has ended.
struct RestartOrder {
  int life = 0;
};
struct ScratchChecked {
  std::string trouble;  ///< Empty if there is room.
};
struct ReportNow {};

using Event =
    std::variant<Start, Tick, StopBy, ReportNow, RestartOrder, ScratchChecked, Answered, GroupLoaded, GroupFailed,
                 GroupGone, RanksAdvanced, rank::RenderEnded, ToRanks, StoreTrouble, AttemptEnded>;

struct StartRanks {
  RankGroupOptions options;
};
struct AbortRanks {
  Error reason;
};
struct StartAttempt {
  Job job;
  Clock::time_point leased_at;
  int fleet_size = 1;
};
struct ReleaseAttempt {
  std::string fence;
  LeftGroup message;
};
/// Asks for a Tick before the next regular one.
struct TickAt {
  Clock::time_point time;
};

/// A Call is answered by an Answered, even if it fails.
using Effect =
    std::variant<Call, StartRanks, AbortRanks, rank::Command, StartAttempt, ReleaseAttempt, TickAt, LogLine, Quit>;
using Effects = std::vector<Effect>;

enum class Phase {
  loading,
  ready,
  preparing,  ///< An attempt has the ranks, and is fetching what they need.
  rendering,
  unloading,    ///< The ranks are being ended, for another profile.
  failing,      ///< They are being ended, after a fault.
  backing_off,  ///< There are none, until it is time to try again.
};

/// A group of ranks through their loads, renders and failures, and what it tells Redis of them.
/// It is a value with no I/O and no clock. An actor drives it, and so does the simulator.
class GroupLife {
public:
  /// `identity` has the id, the host, and the facts of the setup that outlast a load. `wall_time` is `now` on the
  /// worker's calendar.
  GroupLife(GroupReport identity, LoadableProfiles profiles, WorkerSettings settings, Clock::time_point now,
            Instant wall_time);

  Effects on(const Event& event, Clock::time_point now);

  Phase phase() const { return phase_; }
  GroupReport report() const;
  /// Of the attempt that has the ranks. Empty if none has.
  const std::string& holding() const { return current_.fence; }

private:
  struct LoadedModel {
    GroupLoaded loaded;
    std::int64_t load_ms = 0;
  };

  struct CurrentAttempt {
    std::string fence;
    Work work;
    int last_step = 0;
    std::chrono::duration<double> slowest_run{};  ///< A step's time over its weight.
  };

  /// Renders that cannot be stored are wasted, so after trouble the group takes no job until a probe succeeds.
  struct StoreProbe {
    std::optional<Error> last_error;
    std::optional<Clock::time_point> next_at;  ///< Nothing while one is under way.
  };

  /// One at a time, so that they reach Redis in order.
  enum class Reporting { idle, under_way, under_way_and_stale };

  void handle(const Start&);
  void handle(const Tick&);
  void handle(const StopBy& stop_by);
  void handle(const ReportNow&);
  void handle(const RestartOrder& order);
  void handle(const ScratchChecked& checked);
  void handle(const Answered& answered);
  void handle(const GroupLoaded& loaded);
  void handle(const GroupFailed& failed);
  void handle(const GroupGone&);
  void handle(const RanksAdvanced& advanced);
  void handle(const rank::RenderEnded& ended);
  void handle(const ToRanks& message);
  void handle(const StoreTrouble&);
  void handle(const AttemptEnded& ended);

  void after(const Report& sent, const Answered& answered);
  void after(const Decline& decline, const Answered& answered);
  void after(const ProbeStore&, const Answered& answered);
  void after(const Leave&, const Answered&);

  bool has_model() const { return phase_ == Phase::ready || has_attempt(); }
  bool has_attempt() const { return phase_ == Phase::preparing || phase_ == Phase::rendering; }
  void start_ranks();
  void reload(const std::string& profile);
  void abort_if_stalled();

  void take(const Job& job, Clock::time_point leased_at, int fleet_size);
  void release(const std::optional<Error>& error);

  std::string impediment() const;
  GroupState state() const;
  void send_report();
  void note_weights(const std::string& expected);
  void log(logging::Level level, std::string_view text);

  GroupReport identity_;
  LoadableProfiles profiles_;
  WorkerSettings settings_;
  Clock::time_point wall_epoch_;  ///< When the calendar's time was 0.

  Phase phase_ = Phase::backing_off;
  Clock::time_point since_;  ///< When loading began, or the ranks last advanced.
  Clock::time_point retry_at_;
  LoadedModel model_;  ///< The last to be loaded.
  int restarts_ = 0;
  std::vector<Restart> last_restarts_;
  std::string last_failure_;

  CurrentAttempt current_;
  std::string finished_;             ///< The last fence that this group is done with.
  std::set<std::string> attempts_;   ///< Their fences, until their sinks are done too.
  std::vector<Decline> undeclined_;  ///< To be sent again, or the job would be charged when its lease expires.

  std::optional<StoreProbe> probe_;
  std::string scratch_trouble_;
  std::optional<Clock::time_point> stop_deadline_;

  Reporting reporting_ = Reporting::idle;
  GroupState reported_ = GroupState::loading;
  Clock::time_point next_report_at_;  ///< Unless there is news before.
  std::string expected_weights_;      ///< As Redis last said, so that a mismatch is logged once.

  // Of the event in hand.
  Clock::time_point now_;
  Effects effects_;
};

}  // namespace backlot::group
