#pragma once

#include <algorithm>
#include <chrono>

/// How often a worker calls Redis unasked. In a large fleet these calls are most of Redis's work.
namespace backlot::cadence {

using Duration = std::chrono::steady_clock::duration;

/// Between a group's looks at its timers.
inline Duration tick(Duration lease) { return std::min<Duration>(std::chrono::seconds{1}, lease / 5); }

/// With nothing new to say, a group reports at its first tick after so long.
inline Duration silence(Duration lease) { return std::min<Duration>(std::chrono::milliseconds{1500}, lease * 3 / 20); }

/// Progress rides on renewals, and no more often than this. A short stage's is told as finely as it needs, but a whole
/// fleet's only 400 times a second.
inline Duration progress(Duration time_in_stage, int fleet_size) {
  using namespace std::chrono_literals;
  return std::max<Duration>(std::clamp<Duration>(time_in_stage / 2, 200ms, 1s), fleet_size * 2500us);
}

/// Between a process's statuses.
inline Duration census(Duration lease) {
  return std::clamp<Duration>(lease / 5, std::chrono::seconds{1}, std::chrono::seconds{2});
}

}  // namespace backlot::cadence
