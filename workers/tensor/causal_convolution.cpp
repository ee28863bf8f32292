#include "workers/tensor/causal_convolution.hpp"

#include <ATen/ops/_convolution.h>
#include <ATen/ops/empty.h>

namespace backlot::tensor {
namespace {

/// The part that TF32 holds exactly.
Tensor tf32_part(const Tensor& x) {
  constexpr int dropped_bits = (1 << 13) - 1;
  return x.view(at::kInt).bitwise_and(~dropped_bits).view(at::kFloat);
}

}  // namespace

Tensor causal_convolution(const Tensor& x, const Tensor& weight, Strides strides) {
  const auto convolve = [&](const Tensor& input, const Tensor& kernel) {
    return at::_convolution(input, kernel, {}, {strides.time, strides.space, strides.space}, {0, 0, 0}, {1, 1, 1},
                            /*transposed=*/false, {0, 0, 0}, /*groups=*/1, /*benchmark=*/false, /*deterministic=*/true,
                            /*cudnn_enabled=*/true, /*allow_tf32=*/true);
  };
  const auto layout = x.is_cuda() ? at::MemoryFormat::ChannelsLast3d : at::MemoryFormat::Contiguous;
  const std::int64_t zeros = weight.size(2) - 1;
  const Tensor padded = at::empty({1, x.size(1), zeros + x.size(0), x.size(2), x.size(3)}, x.options(), layout);
  padded.narrow(2, 0, zeros).zero_();
  padded[0].narrow(1, zeros, x.size(0)).copy_(x.transpose(0, 1));
  if (!x.is_cuda()) return convolve(padded, weight)[0].transpose(0, 1).contiguous();

  const Tensor kernel = weight.contiguous(layout);
  const Tensor coarse_kernel = tf32_part(kernel);
  const Tensor coarse = tf32_part(padded);
  const Tensor sum = convolve(padded.sub_(coarse), coarse_kernel).add_(convolve(coarse, kernel - coarse_kernel));
  return sum.add_(convolve(coarse, coarse_kernel))[0].transpose(0, 1).contiguous();
}

}  // namespace backlot::tensor
