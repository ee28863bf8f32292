#include "workers/tensor/sparse.hpp"

#include <cmath>

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include "scheduler/base/error.hpp"

namespace backlot::tensor {
namespace {

Tensor in_float32(const Tensor& x) { return x.to(at::kFloat); }

/// How many keys' values the plain form gathers at once. A CPU wants them in its cache, and a GPU wants few launches.
std::int64_t gather_limit(const Tensor& on) { return on.is_cuda() ? 1 << 26 : 1 << 20; }

}  // namespace

Tiles::Tiles(const std::vector<std::int32_t>& sizes, std::int64_t prefix_tiles, double sparsity, at::Device device)
    : prefix{prefix_tiles} {
  std::vector<std::int32_t> firsts{0};
  std::vector<std::int32_t> owners;
  for (const std::int32_t size : sizes) {
    invariant(size >= 1 && size <= slots, "a tile has 1 to 64 rows");
    owners.insert(owners.end(), size, static_cast<std::int32_t>(count()));
    rows.push_back({firsts.back(), size});
    firsts.push_back(firsts.back() + size);
  }
  invariant(prefix >= 0 && video() >= 0, "the prefix is among the tiles");
  // In float32, 1 − 0.9 is above a tenth, and ten tiles would keep two.
  const double wanted = std::ceil((1 - sparsity) * static_cast<double>(video()));
  kept = std::min(std::max<std::int64_t>(std::llround(wanted), 1), video());
  starts = at::tensor(firsts).to(device);
  tile_of_row = at::tensor(owners).to(device);
}

Tiles Tiles::dense(std::int64_t rows, at::Device device) {
  std::vector<std::int32_t> sizes(rows / slots, slots);
  if (rows % slots != 0) sizes.push_back(static_cast<std::int32_t>(rows % slots));
  return {sizes, std::ssize(sizes), 0, device};
}

Slots::Slots(const Tiles& tiles) {
  const auto indices = [&](std::int64_t count) { return at::arange(count, tiles.starts.options()); };
  const Tensor last_rows = tiles.starts.slice(0, 1).unsqueeze(1) - 1;
  const Tensor unbounded = tiles.starts.slice(0, 0, -1).unsqueeze(1) + indices(Tiles::slots);
  live = unbounded <= last_rows;
  row_of_slot = unbounded.minimum(last_rows).flatten();
  slot_of_row = tiles.tile_of_row * Tiles::slots + indices(tiles.rows.back().end()) -
                tiles.starts.index_select(0, tiles.tile_of_row);
}

Selection select_tiles(const Tensor& means, const Tiles& tiles, at::ScalarType type) {
  const auto parts = means.chunk(3);
  const Tensor scores = (parts[0] / std::sqrt(means.size(2))).bmm(parts[1].transpose(1, 2));
  const Tensor chosen = choose_tiles(scores, tiles);
  return {chosen, scores.bmm(parts[2]).to(type).transpose(0, 1).flatten(1).contiguous()};
}

SparseTerms sparse_attention(const Tensor& qkv, const Tiles& tiles) {
  const auto [chosen, coarse] = select_tiles(pool_tiles(qkv, tiles), tiles, qkv.scalar_type());
  return {attend_tiles(qkv, tiles, chosen), coarse};
}

namespace plain {

Tensor pool_tiles(const Tensor& qkv, const Tiles& tiles) {
  std::vector<Tensor> means;
  means.reserve(tiles.count());
  for (const Range& rows : tiles.rows) means.push_back(in_float32(qkv.narrow(0, rows.first, rows.count)).mean(0));
  return at::stack(means, 1);
}

Tensor choose_tiles(const Tensor& scores, const Tiles& tiles) {
  std::vector<Tensor> lists;
  for (const Tensor& head : scores.unbind()) {
    const Tensor among_video = head.slice(0, tiles.prefix).slice(1, tiles.prefix);
    const Tensor best = among_video.argsort(/*stable=*/true, 1, /*descending=*/true).narrow(1, 0, tiles.kept);
    lists.push_back(std::get<0>(best.sort(1)).add(tiles.prefix).to(at::kInt));
    head.copy_(head.softmax(1));
  }
  return at::stack(lists);
}

Tensor attend_tiles(const Tensor& qkv, const Tiles& tiles, const Tensor& chosen) {
  const auto attend = [](const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& live) {
    return at::scaled_dot_product_attention(q, k, v, live.defined() ? std::optional{live} : std::nullopt);
  };
  return attend_tiles_by(attend, qkv, tiles, chosen);
}

// One head at a time and a batch of its queries at a time, so that memory grows only with the rows.
Tensor attend_tiles_by(const Attend& attend, const Tensor& qkv, const Tiles& tiles, const Tensor& chosen) {
  constexpr std::int64_t prefix_batch = 1024;
  const std::int64_t heads = qkv.size(1) / 3;
  const std::int64_t head_size = qkv.size(2);
  const std::int64_t prefix_rows = tiles.is_sparse() ? tiles.rows[tiles.prefix].first : qkv.size(0);
  // Padding is masked as a key and dropped as a query.
  const Slots slots{tiles};
  const Tensor video_slots = slots.slot_of_row.slice(0, prefix_rows) - tiles.prefix * Tiles::slots;

  const std::int64_t keys = (tiles.prefix + tiles.kept) * Tiles::slots;
  const std::int64_t batch = std::max<std::int64_t>(1, gather_limit(qkv) / (keys * head_size));
  const Tensor out = qkv.new_empty({qkv.size(0), heads, head_size});
  for (std::int64_t head = 0; head < heads; ++head) {
    const Tensor own = in_float32(qkv.slice(1, head, {}, heads).transpose(0, 1)).contiguous();
    const auto whole = own.view({3, 1, 1, -1, head_size}).unbind();
    for (std::int64_t first = 0; first < prefix_rows; first += prefix_batch) {
      const std::int64_t end = std::min(first + prefix_batch, prefix_rows);
      out.select(1, head)
          .slice(0, first, end)
          .copy_(attend(whole[0].slice(2, first, end), whole[1], whole[2], {})[0][0]);
    }
    if (!tiles.is_sparse()) continue;

    const auto padded = own.index_select(1, slots.row_of_slot).view({3, -1, 1, Tiles::slots, head_size}).unbind();
    const Tensor seen =
        at::cat({at::arange(tiles.prefix, chosen.options()).expand({tiles.video(), -1}), chosen[head]}, 1);
    std::vector<Tensor> attended;
    for (std::int64_t first = 0; first < tiles.video(); first += batch) {
      const Tensor list = seen.slice(0, first, first + batch).flatten();
      const auto gather = [&](const Tensor& all) { return all.index_select(0, list).view({-1, 1, keys, head_size}); };
      const Tensor queries = padded[0].slice(0, tiles.prefix + first, tiles.prefix + first + batch);
      const Tensor mask = slots.live.index_select(0, list).view({-1, 1, 1, keys});
      attended.push_back(attend(queries, gather(padded[1]), gather(padded[2]), mask));
    }
    out.select(1, head).slice(0, prefix_rows).copy_(at::cat(attended).flatten(0, 2).index_select(0, video_slots));
  }
  return out.flatten(1);
}

Tensor add_coarse(const SparseTerms& terms, const Tensor& gate, const Tensor& tile_of_row) {
  const Tensor sum = in_float32(terms.coarse.transpose(0, 1)).index_select(0, tile_of_row);
  sum.mul_(gate.view(sum.sizes())).add_(terms.fine.transpose(0, 1));
  return sum.flatten(1).to(gate.scalar_type());
}

}  // namespace plain
}  // namespace backlot::tensor
