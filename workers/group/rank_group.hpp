#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <mutex>
#include <thread>
#include <variant>
#include <vector>

#include "scheduler/job/group.hpp"
#include "workers/group/protocol.hpp"

namespace backlot {

class Process;

struct RankGroupOptions {
  std::filesystem::path program;  ///< backlot-rank.
  EngineOptions engine;
  int size = 1;
  int first_gpu = 0;
  std::chrono::milliseconds silence_limit{10'000};  ///< A rank that says nothing for this long is hung.
};

/// Every rank has loaded and warmed up, at first or after a Turn.
struct GroupLoaded {
  Capabilities capabilities;
  std::vector<RankInfo> ranks;
  std::map<std::string, std::string> setup;
};
/// The group is finished. Its processes are being killed.
struct GroupFailed {
  Error error;
};
/// Its processes have gone, and their GPU memory with them. Nothing follows.
struct GroupGone {};

/// The group speaks with one voice: steps and media are rank 0's, and a render has ended when it has on every rank.
using GroupEvent = std::variant<GroupLoaded, rank::StepFinished, rank::Preview, rank::ResumePointMade, rank::Audio,
                                rank::Frames, rank::Tail, rank::RenderEnded, GroupFailed, GroupGone>;

/// One life of a group's processes. They start together, and when one dies, faults or falls silent, all are killed:
/// its peers may be stuck in a collective for ever. None outlives this object, or this process.
class RankGroup {
public:
  /// `listener` is called on a thread of the group's own, and must not block.
  RankGroup(RankGroupOptions options, std::function<void(GroupEvent)> listener);
  ~RankGroup();

  /// Only after GroupLoaded. If it cannot be delivered, the group fails.
  void send(const rank::Command& command);

  /// Fails the group from outside.
  void abort(Error reason);

  /// Fills in what each rank last said of its memory.
  void measure(std::vector<RankInfo>& ranks);

private:
  void supervise();
  void start(std::vector<Process>& processes);
  Error watch(std::vector<Process>& processes);

  const RankGroupOptions options_;
  const std::function<void(GroupEvent)> listener_;
  std::vector<rank::Channel> channels_;
  std::mutex mutex_;
  std::optional<Error> abort_reason_;
  std::vector<MemoryUse> memory_;
  Descriptor wakeup_;
  std::thread thread_;
};

/// Asks `backlot-rank` about this machine and the model.
MachineInfo machine_info(const std::filesystem::path& program, const EngineOptions& engine);
Diagnosis diagnose_machine(const std::filesystem::path& program, const EngineOptions& engine);

}  // namespace backlot
