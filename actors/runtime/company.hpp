#pragma once

#include <array>
#include <chrono>
#include <mutex>
#include <utility>

#include "actors/runtime/share.hpp"

namespace backlot {

/// Which tenants have lately asked for something. A node's pools share one, since they share its cores. Any thread may
/// use it.
class Company {
public:
  using Time = std::chrono::steady_clock::time_point;

  /// A tenant is about for this long after a request, since its next is likely to come soon.
  static constexpr std::chrono::seconds lasts{1};

  void note(const Party& party, Time now) {
    if (!party.is_tenant || party.name.empty()) return;
    const std::lock_guard lock{mutex_};
    if (latest_[0].party != party) latest_[1] = std::exchange(latest_[0], {party});
    latest_[0].until = now + lasts;
  }

  bool has_other_than(const Party& party, Time now) const {
    const std::lock_guard lock{mutex_};
    return now < latest_[latest_[0].party == party ? 1 : 0].until;
  }

private:
  struct Visit {
    Party party;
    Time until = Time::min();
  };

  mutable std::mutex mutex_;
  std::array<Visit, 2> latest_;  ///< The last two tenants. For anyone, one of them is another.
};

}  // namespace backlot
