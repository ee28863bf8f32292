#pragma once

#include <chrono>
#include <optional>

namespace backlot {

/// Spaces a render's previews by what they cost, so that they take under 2% of its time. The first is due at once.
class PreviewPace {
public:
  using Instant = std::chrono::steady_clock::time_point;

  /// Whether one is due. If so, its cost counts from now.
  bool begin(Instant now) {
    if (now < due_) return false;
    begun_ = now;
    return true;
  }

  void end(Instant now) {
    if (begun_) due_ = now + rest_per_cost * (now - *begun_);
    begun_.reset();
  }

private:
  /// Twice what 2% needs, since the render may end before the last one's rest does.
  static constexpr int rest_per_cost = 100;

  Instant due_;
  std::optional<Instant> begun_;
};

}  // namespace backlot
