#pragma once

#include <filesystem>

#include "scheduler/base/descriptor.hpp"
#include "storage/redis/url.hpp"

/// The files of a private Redis.
namespace backlot {

/// `redis` is a common name, and a server that started there would take over another's dump or log.
void refuse_foreign_data(const std::filesystem::path& folder);

/// A Redis that keeps a log ignores a dump, and would start empty. It does take a dump for the beginning of a log.
void start_log_from_dump(const std::filesystem::path& folder);

/// The way to the socket in the folder, however long its path.
class RedisSocket {
public:
  explicit RedisSocket(const std::filesystem::path& folder);

  /// Good for as long as this lives.
  const RedisUrl& url() const { return url_; }
  bool answers() const;

private:
  Descriptor folder_;
  RedisUrl url_;
};

}  // namespace backlot
