#include "workers/models/ltx2/attention.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include "workers/tensor/heads.hpp"
#include "workers/tensor/int8_attention.hpp"

namespace backlot::ltx2 {
namespace {

Tensor norms_in(const tensor::LayerStore& store, const Heads& heads) {
  return at::stack({store.values("norm_q.weight", {heads.width()}), store.values("norm_k.weight", {heads.width()})});
}

/// qkv: [rows, 3, heads, head size]
Tensor attend(const Tensor& qkv, const tensor::Tiles* int8_tiles) {
  const std::int64_t heads = qkv.size(2);
  if (int8_tiles) return int8_attention(qkv.flatten(1, 2), {heads, heads}, {}, *int8_tiles).fine;
  return attention(qkv.flatten(1, 2).unsqueeze(0), heads, tensor::Mask::none);
}

/// Trades this rank's rows of all heads for all rows of its heads, and back. They go in two waves, so that one travels
/// while the other attends.
Tensor attend_across_ranks(const Tensor& qkv, const SelfAttention::Way& way) {
  const tensor::Group& group = *way.group;
  const Tensor by_rank = qkv.unflatten(2, {group.size(), -1}).movedim(2, 0);
  std::vector<Tensor> waves = by_rank.chunk(2, 3);
  std::vector<tensor::Transfer> transfers;
  for (Tensor& wave : waves) {
    const Tensor packed = wave.contiguous();
    wave = packed.new_empty({way.length, 3, packed.size(3), packed.size(4)});
    transfers.push_back(group.exchange(packed.unbind(), group.shares(wave)));
  }
  for (std::size_t index = 0; index < waves.size(); ++index) {
    transfers[index].finish();
    const Tensor attended = attend(waves[index], way.int8_tiles);
    waves[index] = attended.new_empty({group.size(), qkv.size(0), attended.size(1)});
    transfers[index] = group.exchange(group.shares(attended), waves[index].unbind());
  }
  for (tensor::Transfer& transfer : transfers) transfer.finish();
  for (Tensor& wave : waves) wave = wave.transpose(0, 1);
  return at::cat(waves, 2).flatten(1).contiguous();
}

}  // namespace

HeadMixer::HeadMixer(const tensor::LayerStore& store, const Heads& heads, const Side& queries)
    : gates_{heads.gated ? store.linear({"to_gate_logits"}, queries.width, heads.count, queries.rounding)
                         : tensor::Linear{}},
      out_{store.linear({"to_out.0"}, heads.width(), queries.width, queries.rounding)} {}

Tensor HeadMixer::operator()(const Tensor& heads, const tensor::Operand& u) const {
  if (gates_.weight.defined()) tensor::gate_heads(heads, gates_.of(u));
  return out_(heads);
}

SelfAttention::SelfAttention(const tensor::LayerStore& store, const Heads& heads, const Side& side)
    : heads_{heads},
      qkv_{store.linear({"to_q", "to_k", "to_v"}, side.width, heads.width(), side.rounding)},
      norms_{norms_in(store, heads)},
      mixer_{store, heads, side} {}

Tensor SelfAttention::operator()(const tensor::Operand& u, const Tensor& angles, const Way& way) const {
  const Tensor qkv = qkv_.of(u).unflatten(1, {3, heads_.count, heads_.size});
  if (way.blind) return mixer_(qkv.select(1, 2).flatten(1).contiguous(), u);
  tensor::norm_across_heads(qkv, norms_, fixed_epsilon, angles);
  return mixer_(way.group ? attend_across_ranks(qkv, way) : attend(qkv, way.int8_tiles), u);
}

CrossAttention::CrossAttention(const tensor::LayerStore& store, const Heads& heads, const Side& queries,
                               const Side& keys)
    : heads_{heads},
      query_{store.linear({"to_q"}, queries.width, heads.width(), queries.rounding)},
      key_value_{store.linear({"to_k", "to_v"}, keys.width, heads.width(), keys.rounding)},
      norms_{norms_in(store, heads)},
      mixer_{store, heads, queries} {}

std::array<Tensor, 3> CrossAttention::project(const Rows& queries, const Rows& keys) const {
  const Tensor q = query_.of(queries.values).unflatten(1, {1, heads_.count, heads_.size});
  const Tensor kv = key_value_.of(keys.values).unflatten(1, {2, heads_.count, heads_.size});
  tensor::norm_across_heads(q, norms_.narrow(0, 0, 1), fixed_epsilon, queries.angles);
  tensor::norm_across_heads(kv, norms_.narrow(0, 1, 1), fixed_epsilon, keys.angles);
  return {q.select(1, 0), kv.select(1, 0), kv.select(1, 1)};
}

Tensor CrossAttention::operator()(const Rows& queries, const Rows& keys) const {
  const auto [q, k, v] = project(queries, keys);
  return mixer_(tensor::attention(q, k, v), queries.values);
}

// Merging each rank's results moves a megabyte, where gathering the keys would move hundreds. Every rank merges in the
// same order, so their copies of the queries stay alike.
Tensor CrossAttention::of_shared_keys(const Rows& queries, const Rows& keys, const tensor::Group* group) const {
  if (!group) return (*this)(queries, keys);
  const auto [q, k, v] = project(queries, keys);
  const auto [mine, totals] = tensor::attention_with_totals(q, k, v);
  const Tensor all = group->all_gather(at::cat({mine, totals.unsqueeze(2)}, 2).unsqueeze(0), [](int) { return 1; });
  const Tensor merged = (all.slice(3, 0, -1) * all.slice(3, -1).softmax(0)).sum(0);
  return mixer_(merged.flatten(1).to(q.scalar_type()).contiguous(), queries.values);
}

tensor::GeluFeedForward feed_forward_in(const tensor::LayerStore& store, const Side& side) {
  return {store.linear({"net.0.proj"}, side.width, 4 * side.width, side.rounding),
          store.linear({"net.2"}, 4 * side.width, side.width, side.rounding)};
}

}  // namespace backlot::ltx2
