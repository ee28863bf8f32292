// Into and out of the layout of NVIDIA's sparse attention, in which every tile has 64 rows.

#include "workers/tensor/cuda/common.cuh"

namespace backlot::tensor::cuda {
namespace {

constexpr int block = 256;
constexpr int head_packs = TiledHeads::head_size / pack_size;
constexpr int tile_packs = TileTable::slots * head_packs;
constexpr int turns = tile_packs / block;

/// The one tile of one head that a block moves. Neighbouring blocks take neighbouring heads, as a row holds them.
struct Place {
  __device__ explicit Place(const TiledHeads& heads) : head(blockIdx.x), tile(blockIdx.y) {
    const TileTable& tiles = heads.tiles;
    first_row = tiles.starts[tile];
    rows = tiles.starts[tile + 1] - first_row;
    as_key = head * tiles.count + tile;
    // Queries are served in order. Every head's prefix comes first, or its long lists would be left to finish alone.
    as_query = tile < tiles.prefix ? head * tiles.prefix + tile : as_key + (heads.count - 1 - head) * tiles.prefix;
  }

  int head;  ///< From heads.first.
  int tile;
  int first_row;
  int rows;
  int as_key;  ///< These two are among the padded tiles.
  int as_query;
};

__device__ void write_list(const PadTiles& job, const Place& place) {
  const TileTable& tiles = job.heads.tiles;
  const int unchosen = place.tile < tiles.prefix ? tiles.count : tiles.prefix;
  const int length = place.tile < tiles.prefix ? tiles.count : tiles.prefix + tiles.kept;
  const std::int64_t choice =
      std::int64_t{job.heads.first + place.head} * (tiles.count - tiles.prefix) + place.tile - tiles.prefix;
  std::int32_t* const list = job.lists + std::int64_t{place.as_query} * tiles.count;
  for (int i = threadIdx.x; i < length; i += block) {
    list[i] = place.head * tiles.count + (i < unchosen ? i : job.chosen[choice * tiles.kept + i - unchosen]);
  }
  if (threadIdx.x == 0) {
    job.lengths[place.as_query] = length;
    job.sizes[place.as_key] = place.rows;
  }
}

/// Padding is zeros: a masked value is still multiplied by its weight of 0.
__global__ void __launch_bounds__(block) pad_tiles(const __grid_constant__ PadTiles job) {
  const TiledHeads& heads = job.heads;
  const Place place{heads};
  uint4 packs[3][turns];
#pragma unroll
  for (int part = 0; part < 3; ++part) {
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      const int slot = (turn * block + threadIdx.x) / head_packs;
      const std::int64_t head =
          (std::int64_t{place.first_row + slot} * 3 + part) * heads.total + heads.first + place.head;
      const uint4* const from = static_cast<const uint4*>(job.qkv) + head * head_packs;
      packs[part][turn] = slot < place.rows ? from[threadIdx.x % head_packs] : uint4{};
    }
  }
#pragma unroll
  for (int part = 0; part < 3; ++part) {
    const std::int64_t tile = part * heads.count * heads.tiles.count + (part == 0 ? place.as_query : place.as_key);
    uint4* const to = static_cast<uint4*>(job.padded) + tile * tile_packs;
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) to[turn * block + threadIdx.x] = packs[part][turn];
  }
  write_list(job, place);
}

__global__ void __launch_bounds__(block) unpad_tiles(const __grid_constant__ UnpadTiles job) {
  const TiledHeads& heads = job.heads;
  const Place place{heads};
  const uint4* const from = static_cast<const uint4*>(job.padded) + std::int64_t{place.as_query} * tile_packs;
  uint4 packs[turns];
#pragma unroll
  for (int turn = 0; turn < turns; ++turn) packs[turn] = from[turn * block + threadIdx.x];
#pragma unroll
  for (int turn = 0; turn < turns; ++turn) {
    const int slot = (turn * block + threadIdx.x) / head_packs;
    const std::int64_t head = std::int64_t{place.first_row + slot} * heads.total + heads.first + place.head;
    if (slot < place.rows) static_cast<uint4*>(job.out)[head * head_packs + threadIdx.x % head_packs] = packs[turn];
  }
}

dim3 grid_of(const TiledHeads& heads) { return dim3(heads.count, heads.tiles.count); }

}  // namespace

bool launch(const PadTiles& job, void* stream) { return start(pad_tiles, grid_of(job.heads), block, job, stream); }

bool launch(const UnpadTiles& job, void* stream) { return start(unpad_tiles, grid_of(job.heads), block, job, stream); }

}  // namespace backlot::tensor::cuda
