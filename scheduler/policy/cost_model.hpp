#pragma once

#include <map>

#include "scheduler/job/work.hpp"

namespace backlot {

/// Learns what one profile's stages cost, as a moving average for each size of clip. A size that it has not seen is
/// scaled from the nearest that it has.
class CostModel {
public:
  void learn(int rows, const Cost& measured);
  Cost estimate(int rows) const;

private:
  /// Seconds per unit of work, by the logarithm of the row count.
  using Rates = std::map<int, double>;
  Rates step_;
  Rates decode_;
  Rates finalize_;
};

}  // namespace backlot
