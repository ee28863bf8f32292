#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "scheduler/base/json_fwd.hpp"

namespace backlot::client {

/// What a job is doing, like "denoising, step 3 of 50".
std::string describe_stage(const nlohmann::json& job);

/// A line of at most `columns` characters, with a bar if there is room for one.
std::string progress_line(const nlohmann::json& job, int columns);

/// Shows a job on stderr: as a bar on a terminal, and elsewhere as a line whenever its stage or step changes.
class ProgressDisplay {
public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();

  void show(const nlohmann::json& job);
  /// Several at once, each after its label.
  void show_all(const std::vector<std::pair<std::string, nlohmann::json>>& jobs);
  /// A line of its own, which stays.
  void say(std::string_view message);

private:
  void erase_bar();

  bool on_terminal_;
  std::string drawn_;                          ///< On a terminal.
  std::map<std::string, std::string> stages_;  ///< Elsewhere, by label.
};

}  // namespace backlot::client
