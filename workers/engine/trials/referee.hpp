#pragma once

#include <chrono>
#include <functional>

#include "workers/engine/trials/contest.hpp"

/// Trials run in a child process. Nothing else can stop a kernel that hangs, and a kernel that faults leaves its
/// process without a usable GPU.
namespace backlot::tensor {

struct Referee {
  std::vector<std::string> command;  ///< Starts a process that calls serve_trials().
  /// For a trial. To start, and to prepare a contest, the child has three times as long.
  std::chrono::milliseconds time_limit{60'000};
  std::string excuse;  ///< Unless it is empty, why no trial can be held.

  /// The standings of each. Whatever becomes of a child, this returns: the trials that it leaves go to a new one.
  /// A kernel that fails or hangs has a second trial, since a cold disk or a full memory may be to blame.
  std::vector<Standings> hold(const std::vector<Contest>& contests) const;
};

/// Gives one candidate its trial. It may throw, crash or hang.
using Judge = std::function<KernelTrial(Kernel)>;

/// The child's side. It ends the process after a trial that was not clean, since that may have spoilt the inputs.
[[noreturn]] void serve_trials(const std::function<Judge(const Contest&)>& prepare);

}  // namespace backlot::tensor
