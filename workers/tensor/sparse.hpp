#pragma once

#include <functional>
#include <vector>

#include "workers/tensor/kernel_choice.hpp"
#include "workers/tensor/range.hpp"
#include "workers/tensor/tensor.hpp"

/// Video Sparse Attention, in fused operations like those of ops.hpp. In all of them `qkv` is
/// [rows, query | key | value heads, head size] with as many heads of each kind, and nothing waits for a GPU.
namespace backlot::tensor {

/// A sequence cut into tiles of 1 to 64 consecutive rows. The first few are its prefix, and the rest its video.
/// A prefix tile sees every tile. A video tile sees the prefix, and the `kept` video tiles that are chosen for it.
struct Tiles {
  static constexpr std::int64_t slots = 64;

  /// `sparsity` is the share of video tiles that are not kept. At least one is.
  Tiles(const std::vector<std::int32_t>& sizes, std::int64_t prefix_tiles, double sparsity, at::Device device);
  /// Full tiles that are all prefix, which is dense attention.
  static Tiles dense(std::int64_t rows, at::Device device);

  bool is_sparse() const { return video() > 0; }
  std::int64_t count() const { return std::ssize(rows); }
  std::int64_t video() const { return count() - prefix; }

  std::vector<Range> rows;
  std::int64_t prefix;
  std::int64_t kept;
  Tensor starts;  ///< Each tile's first row, and then the number of rows. These two are int32, on the device.
  Tensor tile_of_row;
};

/// Tiles padded to 64 slots with their last rows.
struct Slots {
  explicit Slots(const Tiles& tiles);

  Tensor live;  ///< [tiles, slots]: false for padding.
  Tensor row_of_slot;
  Tensor slot_of_row;
};

/// The means over each tile, as [query | key | value heads, tiles, head size] in float32.
Tensor pool_tiles(const Tensor& qkv, const Tiles& tiles);

/// For each video tile, the kept ones with the highest of `scores` [heads, query tile, key tile] (float32), the
/// earlier of equals first: int32 [heads, video tiles, kept], rising. Each row of `scores` then becomes its softmax.
Tensor choose_tiles(const Tensor& scores, const Tiles& tiles);

/// What follows from the tiles' means.
struct Selection {
  Tensor chosen;  ///< As choose_tiles gives them.
  Tensor coarse;  ///< As in SparseTerms.
};

Selection select_tiles(const Tensor& means, const Tiles& tiles, at::ScalarType type);

/// Each row's attention over the rows of the tiles that its tile sees, as [rows, channels]. The kernels, which are
/// for bf16 and heads of 128, also round the softmax's weights to bf16.
Tensor attend_tiles(const Tensor& qkv, const Tiles& tiles, const Tensor& chosen);
/// By one kernel. Undefined where that does not fit.
Tensor attend_tiles_with(Kernel kernel, const Tensor& qkv, const Tiles& tiles, const Tensor& chosen);

/// The two terms of sparse attention, in the type of `qkv`.
struct SparseTerms {
  Tensor fine;    ///< [rows, channels]
  Tensor coarse;  ///< [tiles, channels]: attention among the means of all tiles.
};

SparseTerms sparse_attention(const Tensor& qkv, const Tiles& tiles);

/// fine + gate ⊙ coarse[tile_of_row]. Each term has a first axis of parts, as it arrives from the ranks, which `gate`
/// and the result have side by side: [rows, parts · channels]. It may overwrite `gate`.
Tensor add_coarse(const SparseTerms& terms, const Tensor& gate, const Tensor& tile_of_row);

namespace plain {

Tensor pool_tiles(const Tensor& qkv, const Tiles& tiles);
Tensor choose_tiles(const Tensor& scores, const Tiles& tiles);
Tensor attend_tiles(const Tensor& qkv, const Tiles& tiles, const Tensor& chosen);
Tensor add_coarse(const SparseTerms& terms, const Tensor& gate, const Tensor& tile_of_row);

/// Attention for [batch, 1, rows, head size] in float32. `live` masks keys, or is undefined.
using Attend = std::function<Tensor(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& live)>;
/// attend_tiles with another softmax. The tiles need not be sparse.
Tensor attend_tiles_by(const Attend& attend, const Tensor& qkv, const Tiles& tiles, const Tensor& chosen);

}  // namespace plain
}  // namespace backlot::tensor
