#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/job/capabilities.hpp"

namespace backlot {

/// What the operator chose. Every rank of a group gets the same.
struct EngineOptions {
  std::string family;              ///< Empty: the default one.
  std::string backend;             ///< Empty: the family's own.
  std::string model;               ///< A folder, or a hub id that is in the Hugging Face cache.
  std::string revision;            ///< For a hub id: a commit, branch or tag. Empty: main.
  std::string device = "auto";     ///< auto, cpu or cuda.
  bool synthetic_weights = false;  ///< Full size and random; `model` then supplies only the tokenizer.
  bool share_gpu = false;          ///< Put every rank on the first GPU, to test NCCL without several.
  int cpu_threads = 0;             ///< For each rank. 0: every core.
  Parameters parameters;           ///< Of the family's table.
  std::string lora_folder;         ///< Where the worker puts a job's LoRAs before it asks for the render.
};

/// Where one rank stands in its group.
struct Placement {
  int rank = 0;
  int gpu = 0;  ///< Among the visible devices.
  /// A connected Unix stream socket to each rank of the group, by rank, and -1 for this one. The caller keeps them
  /// open for as long as the backend lives. A peer's death shows as the end of its stream.
  std::vector<int> peers{-1};

  int group_size() const { return static_cast<int>(peers.size()); }
};

struct Gpu {
  std::string name;
  std::int64_t memory_bytes = 0;
};

/// What can be known of a machine and a model before any weight is loaded.
struct MachineInfo {
  std::vector<Gpu> gpus;         ///< The visible ones. Empty when the options mean the CPU.
  std::vector<int> group_sizes;  ///< Those that the model can be split over, rising.
  std::string tokenizer_folder;  ///< Empty if the backend has no tokenizer.
  std::optional<ClipDefaults> defaults;
  Parameters input_sizes;             ///< As a profile's.
  std::vector<std::string> warnings;  ///< For the operator: what had to be assumed, and how to state it.
};

BACKLOT_DECLARE_JSON(EngineOptions);
BACKLOT_DECLARE_JSON(Placement);
BACKLOT_DECLARE_JSON(MachineInfo);

}  // namespace backlot
