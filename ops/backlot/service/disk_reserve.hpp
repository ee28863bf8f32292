#pragma once

#include <cstdint>
#include <filesystem>

namespace backlot {

/// Room that is set aside in a private Redis's folder, since Redis exits when it cannot write its log.
///
/// Most of it is allocated beyond the end of the log itself, where no other writer can take it. A spare file is given
/// up to let a server start on a full disk. A file system that cannot allocate ahead has neither.
class DiskReserve {
public:
  /// With less than this free, the disk counts as full.
  static constexpr std::int64_t low_mark = 64 << 20;

  explicit DiskReserve(std::filesystem::path folder) : folder_{std::move(folder)} {}

  /// Makes up for what the log has used, as far as there is room. False if the disk is full.
  bool renew();

  /// To be called before Redis starts. False if it would only exit again.
  bool make_room_to_start();

private:
  std::int64_t available() const;
  std::filesystem::path current_log() const;
  bool extend_log();
  void keep_spare() const;

  std::filesystem::path folder_;
  std::filesystem::path log_;
  std::int64_t allocated_ = 0;  ///< Of `log_`, from its beginning.
};

}  // namespace backlot
