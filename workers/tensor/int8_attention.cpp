#include "workers/tensor/int8_attention.hpp"

#include <cmath>
#include <numbers>

#include <ATen/ops/cat.h>

#include "workers/tensor/int8.hpp"
#include "workers/tensor/launch.hpp"

namespace backlot::tensor {
namespace {

/// Of [rows, …]: about 256 rows. The step is odd, so that they come from all slots of the tiles.
Tensor sample_of(const Tensor& all) { return all.slice(0, 0, {}, all.size(0) / 256 | 1); }

/// The mean of the sampled keys: [heads, head size] in float32.
Tensor centre_of_keys(const Tensor& qkv, const QkNorm& norm, const Rotation& rotation) {
  const Tensor keys = sample_of(qkv).narrow(1, norm.query_heads, norm.key_heads).clone(at::MemoryFormat::Contiguous);
  if (!rotation.cos.defined()) return keys.mean(0, /*keepdim=*/false, at::kFloat);
  const Rotation sampled{sample_of(rotation.cos).contiguous(), sample_of(rotation.sin).contiguous()};
  const QkNorm of_keys{0, norm.key_heads, norm.query_weight, norm.key_weight, norm.epsilon};
  return qk_norm_rotate(keys.unsqueeze(1), of_keys, sampled)[0].mean(0, /*keepdim=*/false, at::kFloat);
}

/// What INT8 makes of queries and keys [rows, heads, head size]. They stay turned.
Tensor as_int8(const Tensor& x, const Tiles& tiles) {
  const std::int64_t run = x.size(2) & -x.size(2);
  const Slots slots{tiles};
  const Tensor by_scale = x.index_select(0, slots.row_of_slot)
                              .view({-1, run})
                              .mm(hadamard(run, x.device()))
                              .view({tiles.count(), -1, 4, 2, x.size(1), x.size(2)});
  const Tensor step = by_scale.abs().amax({1, 3, 5}, /*keepdim=*/true).clamp_min_(cuda::least_top) / cuda::int8_max;
  return by_scale.div_(step).round_().mul_(step).flatten(0, 3).index_select(0, slots.slot_of_row);
}

Tensor in_e4m3(const Tensor& x) { return x.to(at::kFloat8_e4m3fn).to(at::kFloat); }

Tensor as_float8(const Tensor& values) {
  const Tensor step = values.abs().amax(0).clamp_min_(cuda::least_top) / cuda::float8_max;
  return in_e4m3(values / step).mul_(step);
}

Tensor attend_with_float8_weights(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& live) {
  const Tensor exponents = (q * (std::numbers::log2e / std::sqrt(q.size(-1)))).matmul(k.mT());
  if (live.defined()) exponents.masked_fill_(live.logical_not(), -INFINITY);
  const Tensor shift = cuda::top_weight_exponent - exponents.amax(-1, /*keepdim=*/true).ceil_();
  const Tensor weights = in_e4m3(exponents.add_(shift).exp2_());
  return weights.matmul(v).div_(weights.sum(-1, /*keepdim=*/true));
}

}  // namespace

SparseTerms int8_attention(const Tensor& qkv, const QkNorm& norm, const Rotation& rotation, const Tiles& tiles) {
  if (!qkv.is_cuda() || !comes_first(Operation::int8_attention, Kernel::hopper))
    return plain::int8_attention(qkv, norm, rotation, tiles);
  const std::int64_t heads = norm.query_heads;
  const Tensor records = qkv.new_empty({heads, tiles.count(), cuda::RoundedHeads::tile_bytes}, at::kByte);
  const Tensor value_tops = qkv.new_zeros({heads, qkv.size(2)}, at::kFloat);
  const Tensor means = tiles.is_sparse() ? value_tops.new_empty({3 * heads, tiles.count(), qkv.size(2)}) : Tensor{};
  const Tensor centre = centre_of_keys(qkv, norm, rotation);
  const cuda::RoundedHeads rounded{table_of(tiles), static_cast<int>(heads), records.data_ptr(), floats(value_tops)};
  cuda::RoundHeads job{rounded, rotation_job(qkv.unsqueeze(1), {heads, heads, {}, {}, norm.epsilon}, rotation),
                       floats(centre), floats(means)};
  // An adapter's small update may have left either in float32 already.
  const Tensor query_weight = rotation.cos.defined() ? norm.query_weight.to(at::kFloat) : Tensor{};
  const Tensor key_weight = rotation.cos.defined() ? norm.key_weight.to(at::kFloat) : Tensor{};
  job.in.query_weight = floats(query_weight);
  job.in.key_weight = floats(key_weight);
  if (!launched(job, qkv)) return plain::int8_attention(qkv, norm, rotation, tiles);

  const Selection selection = tiles.is_sparse() ? select_tiles(means, tiles, qkv.scalar_type()) : Selection{};
  const Tensor fine = qkv.new_empty({qkv.size(0), heads * qkv.size(2)});
  const bool attended =
      launched(cuda::AttendInt8{rounded, data<std::int32_t>(selection.chosen, at::kInt), fine.data_ptr()}, qkv);
  invariant(attended, "a GPU that rounds heads also attends to them");
  return {fine, selection.coarse};
}

namespace plain {

SparseTerms int8_attention(const Tensor& qkv, const QkNorm& norm, const Rotation& rotation, const Tiles& tiles) {
  const Tensor centre = centre_of_keys(qkv, norm, rotation);
  const Tensor wide = qkv.to(at::kFloat, /*non_blocking=*/false, /*copy=*/true);
  const Tensor x = rotation.cos.defined() ? plain::qk_norm_rotate(wide.unsqueeze(1), norm, rotation)[0] : wide;
  const Selection selection =
      tiles.is_sparse() ? select_tiles(plain::pool_tiles(x, tiles), tiles, qkv.scalar_type()) : Selection{};
  const auto parts = x.chunk(3, 1);
  const Tensor rounded = at::cat({as_int8(parts[0], tiles), as_int8(parts[1] - centre, tiles), as_float8(parts[2])}, 1);
  return {attend_tiles_by(attend_with_float8_weights, rounded, tiles, selection.chosen).to(qkv.scalar_type()),
          selection.coarse};
}

}  // namespace plain
}  // namespace backlot::tensor
