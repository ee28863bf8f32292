#include "workers/models/h3/attention.hpp"

#include <numeric>

#include <ATen/ops/cat.h>

#include "workers/tensor/int8_attention.hpp"

namespace backlot::h3 {

using tensor::Bias;
using tensor::Linear;
using tensor::Operand;
using tensor::Range;

namespace {

/// A weight that was stored in INT8 can be cut only between the runs of its rotation. If a rank's heads end within a
/// run, they all stay together.
std::int64_t heads_in_whole_runs(const BlockSizes& sizes, std::int64_t ranks) {
  const std::int64_t run = tensor::run_for(sizes.heads * sizes.head_size);
  const std::int64_t heads = std::lcm(run, sizes.head_size) / sizes.head_size;
  const bool longest = run == tensor::run_for(4 * run);  // Otherwise a part of the row could call for a longer one.
  const bool cuts = longest && sizes.heads / ranks % heads == 0;
  return cuts ? heads : sizes.heads / ranks;
}

bool is_sparse(const tensor::Tiles* tiles) { return tiles && tiles->is_sparse(); }

/// What `out` takes, from terms that have a first axis of ranks. The last two are undefined for dense attention.
Operand joined_heads(const Linear& out, const tensor::SparseTerms& terms, const Tensor& gate,
                     const Tensor& tile_of_row) {
  if (out.rounding() == tensor::Rounding::int8) return heads_to_int8(terms, gate, tile_of_row);
  return {gate.defined() ? add_coarse(terms, gate, tile_of_row) : terms.fine.transpose(0, 1).flatten(1)};
}

}  // namespace

SelfAttention::SelfAttention(const tensor::Weights& weights, const BlockSizes& sizes, const tensor::Group* group)
    : group_{group}, ranks_{group ? group->size() : 1}, sizes_{sizes} {
  const std::int64_t inner = sizes.heads * sizes.head_size;
  const tensor::Weights products = sizes.rounding == tensor::Rounding::int8 ? weights.as(at::kFloat) : weights;
  const auto projection = [&](const char* name) {
    return Linear::load_for(sizes.rounding, weights / name, sizes.width, inner, Bias::no);
  };
  const auto bias = [&](const char* name) { return (products / name).load("bias", {inner}); };
  Linear qkv = Linear::joined({projection("to_q"), projection("to_k"), projection("to_v")});
  if (sizes.bias == Bias::yes) qkv.bias = at::cat({bias("to_q"), bias("to_k"), bias("to_v")});
  Linear out = Linear::load_for(sizes.rounding, weights / "to_out.0", inner, sizes.width, sizes.bias);
  if (out.scales.defined()) heads_together_ = heads_in_whole_runs(sizes, ranks_);
  const Linear gate = sizes.gated ? projection("to_gate_compress") : Linear{};
  tensor::QkNorm norm{.epsilon = sizes.qk_epsilon};
  if (sizes.qk_weights) {
    norm.query_weight = weights.load("norm_q.weight", {sizes.head_size});
    norm.key_weight = weights.load("norm_k.weight", {sizes.head_size});
  }

  waves_ = waves_of({qkv, out, gate, norm});
  for (Wave& wave : waves_) {
    for (Linear* linear : {&wave.qkv, &wave.out, &wave.gate}) {
      if (linear->weight.defined()) linear->round_to(sizes.rounding, weights.type());
    }
  }
}

std::vector<SelfAttention::Wave> SelfAttention::waves_of(const Wave& all) const {
  const std::int64_t size = sizes_.head_size;
  const Range of_a_rank{0, sizes_.heads / ranks_};
  const Range sets{0, of_a_rank.count / heads_together_};
  const int wave_count = ranks_ > 1 && sets.count > 1 ? 2 : 1;
  std::vector<Wave> waves;
  for (int index = 0; index < wave_count; ++index) {
    const Range share = sets.share(index, wave_count);
    const Range heads{share.first * heads_together_, share.count * heads_together_};
    const auto cut = [&](const Tensor& whole) {
      return whole.narrow(2, heads.first * size, heads.count * size).contiguous();
    };
    const auto rows = [&](const Tensor& whole) {
      return cut(whole.unflatten(0, {-1, ranks_, of_a_rank.count * size}).transpose(0, 1)).flatten(0, 2);
    };
    const auto columns = [&](const Tensor& whole) { return cut(whole.unflatten(1, {ranks_, -1})).flatten(1); };
    Wave& wave = waves.emplace_back(
        Wave{all.qkv.with_outputs(rows), all.out.with_inputs(columns), all.gate.with_outputs(rows), all.norm});
    wave.norm.query_heads = wave.norm.key_heads = heads.count;
    if (index > 0) wave.out.bias = Tensor{};  // The waves' results are summed.
  }
  return waves;
}

SelfAttention SelfAttention::plus(const tensor::Updates& updates) const {
  const std::int64_t inner = sizes_.heads * sizes_.head_size;
  const Tensor like = waves_.front().qkv.weight.new_empty({}, at::kFloat).expand({inner, sizes_.width});
  const auto side = [&](const char* name) { return (updates / name).side(like.sizes()); };
  const std::vector<Wave> added =
      waves_of({.qkv = {.side = tensor::joined_sides({side("to_q"), side("to_k"), side("to_v")}, like)},
                .out = {.side = (updates / "to_out.0").side({sizes_.width, inner})},
                .gate = {.side = side("to_gate_compress")}});
  SelfAttention sum = *this;
  for (std::size_t index = 0; index < added.size(); ++index) {
    Wave& wave = sum.waves_[index];
    for (const auto layer : {&Wave::qkv, &Wave::out, &Wave::gate})
      wave.*layer = (wave.*layer).plus((added[index].*layer).side);
    wave.norm.query_weight = updates.added_to(wave.norm.query_weight, "norm_q.weight");
    wave.norm.key_weight = updates.added_to(wave.norm.key_weight, "norm_k.weight");
  }
  return sum;
}

Tensor SelfAttention::project(const Wave& wave, const Operand& u, const tensor::Rotation& rotation) const {
  const Tensor qkv = wave.qkv.of(u).view({u.values.size(0), ranks_, 3 * wave.norm.query_heads, -1});
  return sizes_.int8_attention ? qkv.transpose(0, 1).contiguous() : qk_norm_rotate(qkv, wave.norm, rotation);
}

tensor::SparseTerms SelfAttention::attend(const Wave& wave, const Tensor& qkv, const tensor::Rotation& rotation,
                                          std::int64_t length, const tensor::Tiles* tiles) const {
  if (sizes_.int8_attention) return int8_attention(qkv, wave.norm, rotation, *tiles);
  if (is_sparse(tiles)) return sparse_attention(qkv, *tiles);
  return {attention(qkv.unflatten(0, {-1, length}), wave.norm.query_heads, tensor::Mask::none, sizes_.length)};
}

Tensor SelfAttention::operator()(const Operand& u, const tensor::Rotation& rotation, std::int64_t length,
                                 const tensor::Tiles* tiles) const {
  if (ranks_ > 1) return across_ranks(u, rotation, length, tiles);
  const Wave& all = waves_.front();
  const auto [fine, coarse] = attend(all, project(all, u, rotation)[0], rotation, length, tiles);
  if (!is_sparse(tiles)) return all.out.of(joined_heads(all.out, {fine.unsqueeze(0)}, {}, {}));
  return all.out.of(
      joined_heads(all.out, {fine.unsqueeze(0), coarse.unsqueeze(0)}, all.gate.of(u), tiles->tile_of_row));
}

// Shares may differ by a row. Each exchange moves just the rows that there are, so nothing is padded or masked.
Tensor SelfAttention::across_ranks(const Operand& u, const tensor::Rotation& rotation, std::int64_t length,
                                   const tensor::Tiles* tiles) const {
  struct Arriving {
    Tensor values;
    tensor::Transfer transfer;
    Tensor coarse;
    tensor::Transfer coarse_transfer;
  };
  std::vector<Arriving> arriving;
  arriving.reserve(waves_.size());

  for (const Wave& wave : waves_) {
    const Tensor packed = project(wave, u, rotation);
    const Tensor qkv = packed.new_empty({length, packed.size(2), packed.size(3)});
    arriving.push_back({qkv, group_->exchange(packed.unbind(), group_->shares(qkv))});
  }
  for (std::size_t index = 0; index < waves_.size(); ++index) {
    auto& [values, transfer, coarse, coarse_transfer] = arriving[index];
    transfer.finish();
    const tensor::SparseTerms attended = attend(waves_[index], values, rotation, length, tiles);
    values = attended.fine.new_empty({ranks_, u.values.size(0), attended.fine.size(1)});
    transfer = group_->exchange(group_->shares(attended.fine), values.unbind());
    if (!is_sparse(tiles)) continue;
    coarse = values.new_empty({ranks_, tiles->count(), attended.coarse.size(1)});
    coarse_transfer = group_->exchange(std::vector(ranks_, attended.coarse), coarse.unbind());
  }
  const Tensor tile_of_row = is_sparse(tiles) ? group_->shares(tiles->tile_of_row)[group_->rank()] : Tensor{};
  Tensor result;
  for (std::size_t index = 0; index < waves_.size(); ++index) {
    auto& [values, transfer, coarse, coarse_transfer] = arriving[index];
    const Tensor gate = is_sparse(tiles) ? waves_[index].gate.of(u) : Tensor{};
    transfer.finish();
    coarse_transfer.finish();
    const Operand heads = joined_heads(waves_[index].out, {values, coarse}, gate, tile_of_row);
    if (index == 0) {
      result = waves_[index].out.of(heads);
    } else {
      waves_[index].out.add_to(result, heads);
    }
  }
  return result;
}

Block Block::load(const tensor::Weights& weights, const BlockSizes& sizes, at::ScalarType stream_type,
                  const tensor::Group* group) {
  const auto norm = [&](std::string_view name) {
    return tensor::RmsNorm{weights.as(stream_type).load(name, {sizes.width}), sizes.epsilon};
  };
  const auto linear = [&](std::string_view name, std::int64_t in, std::int64_t out) {
    Linear layer = Linear::load_for(sizes.rounding, weights / name, in, out, sizes.bias);
    layer.round_to(sizes.rounding, weights.type());
    return layer;
  };
  return {
      norm("norm1.weight"),
      SelfAttention{weights / "attn", sizes, group},
      norm("norm2.weight"),
      {linear("ff.net.0.proj", sizes.width, 2 * sizes.ffn_width), linear("ff.net.2", sizes.ffn_width, sizes.width)}};
}

Block Block::plus(const tensor::Updates& updates) const {
  return {{updates.added_to(norm1.weight, "norm1.weight"), norm1.epsilon},
          attention.plus(updates / "attn"),
          {updates.added_to(norm2.weight, "norm2.weight"), norm2.epsilon},
          {feed_forward.up.plus(updates / "ff.net.0.proj"), feed_forward.down.plus(updates / "ff.net.2")}};
}

}  // namespace backlot::h3
