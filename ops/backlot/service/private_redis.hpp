#pragma once

#include <filesystem>
#include <optional>

#include "scheduler/base/descriptor.hpp"
#include "storage/redis/url.hpp"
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

  const RedisUrl& url() const { return url_; }

  /// Starts the server again if it has died.
  void keep_running();

private:
  bool answers() const;

  std::filesystem::path folder_;
  bool throwaway_;
  Descriptor ownership_;
  Descriptor folder_handle_;
  RedisUrl url_;
  std::optional<Process> process_;
};

}  // namespace backlot
