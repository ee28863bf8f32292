#pragma once

#include <filesystem>
#include <functional>

#include "scheduler/base/descriptor.hpp"
#include "scheduler/base/json_fwd.hpp"

namespace backlot::client {

/// What a command must remember from one run to the next, as lines of JSON in a folder of its own. A record is on the
/// disk before add() returns, and one that a crash cut short never happened. Only one process can have it open.
class Journal {
public:
  using Apply = std::function<void(const nlohmann::json&)>;

  /// Creates the folder, and gives `apply` each record: now the old ones, and later those that are added.
  Journal(std::filesystem::path folder, Apply apply);

  void add(const nlohmann::json& record);

  /// Where a file may be written before it takes its place. The next run removes what is left there.
  std::filesystem::path draft() const { return folder_ / "draft"; }

private:
  void replay();

  std::filesystem::path folder_;
  Apply apply_;
  Descriptor file_;
};

}  // namespace backlot::client
