#pragma once

#include <chrono>
#include <filesystem>
#include <optional>

#include "ops/backlot/service/disk_reserve.hpp"
#include "ops/backlot/service/redis_folder.hpp"
#include "workers/group/process.hpp"

namespace backlot {

/// A redis-server that keeps its files and its socket in `folder`, and syncs every write. If the folder has a
/// dump and no log yet, it starts from the dump. A folder with another program's data is refused.
///
/// It inherits a lock on the folder. So if this process is killed, the next one finds the lock held and adopts that
/// server, rather than starting a second writer on its log.
class PrivateRedis {
public:
  /// Returns once the server answers. A `throwaway` one, which nothing would adopt, dies with the thread that started
  /// it.
  PrivateRedis(std::filesystem::path folder, bool throwaway);
  /// Shuts the server down.
  ~PrivateRedis();

  const RedisUrl& url() const { return socket_->url(); }

  /// To be called several times a second. It starts a server that has died again, ever more slowly if that goes on.
  /// While the disk is full, the server refuses new work as one that is out of memory does.
  void tend();

  bool disk_is_full() const { return disk_is_full_; }

private:
  using Clock = std::chrono::steady_clock;

  void start(const Descriptor& lock);
  void restart_if_dead();
  void watch_disk();

  std::filesystem::path folder_;
  bool throwaway_;
  DiskReserve reserve_{folder_};
  Descriptor ownership_;
  std::optional<RedisSocket> socket_;
  std::optional<Process> process_;

  Clock::time_point started_at_;
  Clock::time_point next_start_;
  Clock::duration pause_{};
  bool disk_is_full_ = false;
  std::optional<bool> refuses_work_;  ///< Unknown for a server that was adopted.
};

}  // namespace backlot
