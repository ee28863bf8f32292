#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ops/backlot/service/options.hpp"

namespace backlot::doctor {

enum class Health { ok, warning, failed, skipped };

struct Finding {
  std::string check;  ///< Stable: scripts branch on it.
  Health health = Health::ok;
  std::string found;
  std::string remedy;                  ///< For a warning or a failure.
  std::optional<std::string> profile;  ///< For a check that is made of each.
};

using Findings = std::vector<Finding>;

/// The engine, driver, GPUs, NCCL and cores, then each profile's checkpoint and memory. With `load`, a group is really
/// started for each profile in turn.
Findings examine_engine(const ServiceOptions& options, const std::vector<ModelProfile>& profiles, bool load);

/// The codecs, Redis, the object store and the folders. It leaves nothing behind in any of them.
Findings examine_services(const ServiceOptions& options);

}  // namespace backlot::doctor
