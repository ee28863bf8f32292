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

Tiles::Tiles(const std::vector<std::int32_t>& sizes, std::int64_t prefix_tiles, double sparsity, at::Device device,
             SparseKernel with)
    : prefix{prefix_tiles}, kernel{with} {
  std::vector<std::int32_t> firsts{0};
  std::vector<std::int32_t> owners;
  for (const std::int32_t size : sizes) {
    invariant(size >= 1 && size <= slots, "a tile has 1 to 64 rows");
    owners.insert(owners.end(), size, static_cast<std::int32_t>(count()));
    rows.push_back({firsts.back(), size});
    firsts.push_back(firsts.back() + size);
  }
  invariant(prefix >= 0 && video() > 0, "a sequence has video tiles");
  // In float32, 1 − 0.9 is above a tenth, and ten tiles would keep two.
  const double wanted = std::ceil((1 - sparsity) * static_cast<double>(video()));
  kept = std::clamp<std::int64_t>(std::llround(wanted), 1, video());
  starts = at::tensor(firsts).to(device);
  tile_of_row = at::tensor(owners).to(device);
}

SparseTerms sparse_attention(const Tensor& qkv, const Tiles& tiles) {
  const auto means = pool_tiles(qkv, tiles).chunk(3);
  const Tensor scores = (means[0] / std::sqrt(qkv.size(2))).bmm(means[1].transpose(1, 2));
  const Tensor chosen = choose_tiles(scores, tiles);
  const Tensor coarse = scores.bmm(means[2]).to(qkv.scalar_type());
  return {attend_tiles(qkv, tiles, chosen), coarse.transpose(0, 1).flatten(1).contiguous()};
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

// One head at a time and a batch of its video tiles at a time, so that memory grows only with the rows.
Tensor attend_tiles(const Tensor& qkv, const Tiles& tiles, const Tensor& chosen) {
  const std::int64_t heads = qkv.size(1) / 3;
  const std::int64_t head_size = qkv.size(2);
  const std::int64_t prefix_rows = tiles.rows[tiles.prefix].first;
  const auto indices = [&](std::int64_t count) { return at::arange(count, tiles.starts.options()); };

  // A tile is padded to 64 slots with its last row, which is masked as a key and dropped as a query.
  const Tensor last_rows = tiles.starts.slice(0, 1).unsqueeze(1) - 1;
  const Tensor unbounded = tiles.starts.slice(0, 0, -1).unsqueeze(1) + indices(Tiles::slots);
  const Tensor live = unbounded <= last_rows;
  const Tensor row_of_slot = unbounded.minimum(last_rows).flatten();
  const Tensor slot_of_row =
      tiles.tile_of_row * Tiles::slots + indices(qkv.size(0)) - tiles.starts.index_select(0, tiles.tile_of_row);
  const Tensor video_slots = slot_of_row.slice(0, prefix_rows) - tiles.prefix * Tiles::slots;

  const std::int64_t keys = (tiles.prefix + tiles.kept) * Tiles::slots;
  const std::int64_t batch = std::max<std::int64_t>(1, gather_limit(qkv) / (keys * head_size));
  const Tensor out = qkv.new_empty({qkv.size(0), heads, head_size});
  for (std::int64_t head = 0; head < heads; ++head) {
    const Tensor own = in_float32(qkv.slice(1, head, {}, heads).transpose(0, 1)).contiguous();
    if (prefix_rows > 0) {
      const auto whole = own.view({3, 1, 1, -1, head_size}).unbind();
      const Tensor dense = at::scaled_dot_product_attention(whole[0].slice(2, 0, prefix_rows), whole[1], whole[2]);
      out.select(1, head).slice(0, 0, prefix_rows).copy_(dense[0][0]);
    }

    const auto padded = own.index_select(1, row_of_slot).view({3, -1, 1, Tiles::slots, head_size}).unbind();
    const Tensor seen = at::cat({indices(tiles.prefix).expand({tiles.video(), -1}), chosen[head]}, 1);
    std::vector<Tensor> attended;
    for (std::int64_t first = 0; first < tiles.video(); first += batch) {
      const Tensor list = seen.slice(0, first, first + batch).flatten();
      const auto gather = [&](const Tensor& all) { return all.index_select(0, list).view({-1, 1, keys, head_size}); };
      const Tensor queries = padded[0].slice(0, tiles.prefix + first, tiles.prefix + first + batch);
      const Tensor mask = live.index_select(0, list).view({-1, 1, 1, keys});
      attended.push_back(at::scaled_dot_product_attention(queries, gather(padded[1]), gather(padded[2]), mask));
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
