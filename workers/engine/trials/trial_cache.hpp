#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "workers/engine/trials/referee.hpp"

namespace backlot::tensor {

/// The standings of past contests, a file for each. A process also remembers those that it has met, so where nothing
/// can be written, or a file is damaged, they are held once for each start.
class TrialCache {
public:
  using Remembered = std::map<std::string, Standings>;

  TrialCache() = default;
  /// `conditions` is all that could change a result: the GPU, its driver, and the code. `gpu` names the GPU alone.
  TrialCache(std::filesystem::path folder, std::string gpu, std::string conditions,
             std::shared_ptr<Remembered> remembered = std::make_shared<Remembered>())
      : folder_{std::move(folder)},
        gpu_{std::move(gpu)},
        conditions_{std::move(conditions)},
        remembered_{std::move(remembered)} {}

  /// backlot/kernels in XDG_CACHE_HOME, or in ~/.cache. Empty if there is neither.
  static std::filesystem::path usual_folder();

  const std::filesystem::path& folder() const { return folder_; }

  std::optional<Standings> find(const Contest& contest) const;

  /// Has the referee hold those that it lacks. Processes that share the GPU take turns, or they would spoil each
  /// other's times.
  std::vector<Standings> find_or_hold(const std::vector<Contest>& contests, const Referee& referee) const;

private:
  std::string name_for(const Contest& contest) const;
  void keep(const Contest& contest, const Standings& standings) const;

  std::filesystem::path folder_;
  std::string gpu_;
  std::string conditions_;
  std::shared_ptr<Remembered> remembered_ = std::make_shared<Remembered>();
};

}  // namespace backlot::tensor
