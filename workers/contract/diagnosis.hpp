#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/base/error.hpp"
#include "workers/contract/options.hpp"

namespace backlot {

/// What a rank runs on, for a qualification's record.
struct RankSetup {
  std::string gpu;  ///< Its name. Empty on a CPU.
  /// By name: the versions of libraries and of the driver, the model's and the adapter's files, the precision.
  std::map<std::string, std::string> facts;
};

/// What `backlot doctor` learns from a backend without loading it. Unlike a MachineInfo, it goes on past a fault.
struct Diagnosis {
  std::map<std::string, std::string> facts;  ///< As a RankSetup's, so far as they are known.
  std::vector<Gpu> gpus;
  std::string why_no_gpu;
  int driver_cuda = 0;                  ///< The newest CUDA that the driver runs: 13020 is 13.2. 0: there is no driver.
  int runtime_cuda = 0;                 ///< The CUDA that the backend was built for.
  bool own_kernels = true;              ///< The build has kernels for every GPU.
  std::vector<std::vector<int>> peers;  ///< For each GPU, those whose memory it can reach.

  std::optional<Error> fault;  ///< Why the model would not load. What follows is then unknown.
  std::vector<int> group_sizes;
  std::optional<ClipDefaults> defaults;
  int tensors = 0;
  std::int64_t host_bytes = 0;     ///< Weights that stay on the host, which all ranks share.
  std::int64_t rank_bytes = 0;     ///< Weights that each rank holds whole.
  std::int64_t divided_bytes = 0;  ///< Weights that a group's ranks divide among them, or else leave on the host.
  std::int64_t movable_bytes = 0;  ///< Weights that each rank holds whole, or else leaves on the host.
  std::int64_t reserve_bytes = 0;  ///< What a rank sets aside on a GPU before it has room for any clip.
  std::int64_t clip_bytes = 0;     ///< What the largest clip takes, over all ranks.
  /// By group size, what a load has found out about the first group's kernels. Empty if none has.
  std::map<int, std::map<std::string, std::string>> kernels;
};

BACKLOT_DECLARE_JSON(RankSetup);
BACKLOT_DECLARE_JSON(Diagnosis);

}  // namespace backlot
