#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/base/json_fwd.hpp"

namespace backlot::test {

/// A path in the checkout.
std::filesystem::path source_path(std::string_view relative);

/// A file of MiniMax's release, which we may not redistribute: under $BACKLOT_H3_RELEASE. If it is absent, this
/// prints that the check is skipped.
std::optional<std::filesystem::path> release_path(std::string_view relative);
/// The configs of LTX-2's release, likewise: $BACKLOT_LTX2_RELEASE.
std::optional<std::filesystem::path> ltx2_release();

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view content);
std::vector<nlohmann::json> read_json_lines(const std::filesystem::path& path);

/// A new folder, removed with all that it holds.
class TempDir {
public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

private:
  std::filesystem::path path_;
};

}  // namespace backlot::test
