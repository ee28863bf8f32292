#pragma once

#include <condition_variable>
#include <mutex>

#include "scheduler/base/error.hpp"
#include "storage/objects/aws/credentials.hpp"

namespace backlot::aws {

/// Holds a source's credentials, and renews them once half of their time is gone. Any thread may use it. One caller
/// fetches, and the others go on with the old credentials for as long as those last.
class Keyring {
public:
  /// It fetches nothing yet.
  explicit Keyring(Source source) : source_{std::move(source)} {}

  const std::string& source_name() const { return source_.name; }

  /// Throws as the source does, but only if there are no credentials that still last.
  Credentials get(std::time_t now);

  /// What was last fetched. It never waits for the source.
  std::optional<Credentials> held() const;

  /// For when a service has turned these down before their time. True if there are others now.
  bool replace(const Credentials& refused, std::time_t now);

private:
  bool lasts(std::time_t now) const;
  /// Or waits for the caller that is doing so.
  void fetch(std::unique_lock<std::mutex>& lock, std::time_t now);

  const Source source_;
  mutable std::mutex mutex_;
  std::condition_variable fetched_;
  bool is_fetching_ = false;
  std::optional<Credentials> held_;
  std::optional<Error> error_;  ///< Of the last fetch.
  std::time_t fetched_at_ = 0;
  std::time_t renew_at_ = 0;
};

}  // namespace backlot::aws
