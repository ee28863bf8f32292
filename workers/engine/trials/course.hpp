#pragma once

#include <functional>
#include <vector>

#include "workers/engine/trials/contest.hpp"
#include "workers/tensor/tensor.hpp"

namespace backlot::tensor {

/// One shape of a contest: harsh inputs, and what plain products in float32 make of them.
struct Hurdle {
  /// With the candidate, which must also be in use. Undefined if it does not fit.
  std::function<Tensor(Kernel)> run;
  Tensor wanted;
  double limit = 0;                           ///< Of the worst_error() that rounding explains.
  std::int64_t run_length = 128;              ///< For that.
  std::function<Tensor(const Tensor&)> read;  ///< What a result stands for, unless that is itself. It is not timed.
  bool timed = true;
  Tensor qkv;  ///< What dense attention is given.
};

/// The largest ‖got − wanted‖ / ‖wanted‖ of any run of values, so that one wrong row among 40,000 shows. NaN if any is.
double worst_error(const Tensor& got, const Tensor& wanted, std::int64_t run_length);

/// What the candidates of a contest are put through.
struct Course {
  Course(Contest held, at::Device on);

  /// Puts the kernel in use, with plain forms for the other heavy operations. Then it checks it at small and awkward
  /// sizes, and checks and times it at the served ones. What the kernel throws comes through.
  KernelTrial judge(Kernel kernel) const;

  Contest contest;
  at::Device device;
  std::vector<Hurdle> hurdles;
};

}  // namespace backlot::tensor
