#pragma once

#include <set>

#include "ops/backlot/client/progress.hpp"

namespace backlot::client {

/// Shows a sequence and each shot that is being rendered, and says once of each shot that it is finished.
class ShotProgress {
public:
  explicit ShotProgress(ProgressDisplay& display) : display_{display} {}

  void show(const nlohmann::json& sequence);

private:
  ProgressDisplay& display_;
  std::set<int> finished_;
};

}  // namespace backlot::client
