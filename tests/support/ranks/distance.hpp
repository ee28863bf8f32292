#pragma once

#include <limits>

#include "workers/tensor/tensor.hpp"

namespace backlot::test {

/// ‖got − want‖ / ‖want‖, or infinity if the shapes differ.
inline double distance(const Tensor& got, const Tensor& want) {
  if (got.sizes() != want.sizes()) return std::numeric_limits<double>::infinity();
  const Tensor wanted = want.cpu().to(at::kDouble);
  return ((got.cpu().to(at::kDouble) - wanted).norm() / wanted.norm()).item<double>();
}

/// The largest difference between two tensors of bytes.
inline int byte_difference(const Tensor& got, const Tensor& want) {
  if (got.sizes() != want.sizes()) return std::numeric_limits<int>::max();
  return (got.cpu().to(at::kInt) - want.cpu().to(at::kInt)).abs().max().item<int>();
}

}  // namespace backlot::test
