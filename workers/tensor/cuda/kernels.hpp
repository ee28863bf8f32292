#pragma once

#include <cstdint>

/// The CUDA forms of the operations in the folder above, whose headers say what each computes. Arrays are contiguous
/// and start on 16 bytes; a null one is left out of the formula. A launch returns false, having done nothing, if the
/// kernel does not fit the sizes, the types or the GPU.
namespace backlot::tensor::cuda {

enum class Type { float32, bfloat16, float16, other };
enum class Rounding { none, float8, int8 };
enum class Activation { none, swiglu, gelu };

inline constexpr float float8_max = 448;
inline constexpr float int8_max = 127;
inline constexpr float least_top = 1e-12F;  ///< So that a row of zeros has a scale.
inline constexpr int turned_run = 256;      ///< Channels that one Hadamard matrix mixes.
/// In 8-bit attention, a query's highest weight lies between 2 to this power and half of that.
inline constexpr float top_weight_exponent = 8;

struct ResidualNorm {
  Type stream_type;  ///< Of x, the tables and the weight.
  Type branch_type;  ///< Of branch and out.
  int rows;
  int width;
  void* x;
  const void* branch;
  const void* gate;
  const std::int32_t* classes;
  const void* weight;
  const void* shift;
  const void* scale;
  float epsilon;
  void* out;  ///< Null for the gated residual alone.
  Rounding rounding;
  float* out_scales;
};

/// What the sums of a bare 8-bit product still lack.
struct SumScales {
  const float* of_rows;  ///< Null: they lack nothing.
  const float* of_outputs;
  const float* bias;
};

struct FinishSums {
  bool integers;  ///< The sums are int32. Otherwise they are bf16, and `out` may be the same array.
  Type type;      ///< Of out.
  Activation activation;
  int rows;
  int width;  ///< Of out.
  const void* sums;
  SumScales scales;
  void* out;
};

struct ToFloat8 {
  Type type;
  Activation activation;  ///< Of x, which for SwiGLU is twice as wide.
  int rows;
  int width;
  const void* x;
  SumScales scales;  ///< Of x.
  void* out;
  float* out_scales;
};

struct SwiGlu {
  Type type;
  int rows;
  int width;  ///< Of out.
  const void* x;
  void* out;
};

/// This one, Int8Product and AttendRows fit only Hopper.
struct SwiGluProduct {
  Type type;
  int rows;
  int depth;  ///< The width of x.
  int width;  ///< Of out.
  const void* x;
  const void* weight;
  const void* bias;
  void* out;
};

struct Int8Product {
  Type type;  ///< Of out.
  Activation activation;
  int rows;
  int depth;
  int outputs;  ///< The weight's rows.
  const void* x;
  const float* x_scales;
  const void* weight;
  const float* weight_scales;
  const float* bias;
  void* out;
};

struct SideProduct {
  Rounding rounding;  ///< Of x and the weight, which otherwise are in bf16 like the rest.
  bool swiglu;
  int rows;
  int depth;
  int outputs;
  int rank;
  const void* x;
  const float* x_scales;
  const void* weight;
  const float* weight_scales;
  const void* side_x;       ///< [rows, rank]
  const void* side_weight;  ///< [outputs, rank]
  void* out;
};

struct AttendRows {
  Type type;
  int sequences;
  int length;
  int queries;  ///< The first so many of a sequence attend.
  int heads;    ///< Of queries, and as many of keys and of values.
  int head_size;
  const void* qkv;
  void* out;
};

struct AttendRowsByCudnn : AttendRows {};

struct QkNormRotate {
  Type type;
  int rows;
  int parts;
  int heads;  ///< In a part: query, key and value.
  int query_heads;
  int key_heads;
  int head_size;
  const void* qkv;
  const void* query_weight;
  const void* key_weight;
  float epsilon;
  const float* cos;
  const float* sin;
  int period;
  int angles;
  void* out;  ///< May be qkv if there is one part.
};

struct NormAcrossHeads {
  Type type;
  int rows;
  int parts;   ///< That are normalised: the first one or two of a row.
  int stride;  ///< From one row to the next, in parts.
  int width;
  int head_size;
  void* x;
  const float* weights;
  float epsilon;
  const float* angles;
};

struct GateHeads {
  Type type;
  int rows;
  int heads;
  int head_size;
  void* x;
  const void* logits;
};

struct SettleVoxels {
  Type type;
  int frames;
  int height;
  int width;
  int channels;
  const void* values;
  const float* band_scales;
  const float* bias;
  const void* skip;
  void* total;
  float epsilon;  ///< 0: `out` gets the total as it is.
  bool to_bands;
  bool mirrors;
  void* out;
  std::int64_t out_frame_stride;  ///< In values.
  std::int64_t out_row_stride;
};

struct UnfoldVoxels {
  Type type;
  int frames;  ///< These four are of out.
  int height;
  int width;
  int channels;
  int time_stride;
  int space_stride;
  const void* values;
  const float* bias;
  void* out;
};

struct SnakeLines {
  int lines;  ///< Batch times channels.
  int channels;
  int samples;
  const float* x;
  const float* frequency;
  const float* amplitude;
  const float* up_filter;
  const float* down_filter;
  float* out;
};

struct TileAxis {
  static constexpr int max_tiles = 32;
  int tiles;
  int starts[max_tiles];
  int size;
  int patch;
  int crop_start;
  int crop_size;
};

struct BlendToYuv {
  Type type;
  TileAxis rows;
  TileAxis columns;
  int tile_frames;
  int patch_frames;
  const void* source;
  int first_frame;
  int frames;
  const void* fade_from;
  int first_fade_frame;
  int fade_frames;
  float mean[3];
  float deviation[3];
  std::uint8_t* yuv;
  std::int32_t* non_finite;
};

struct TileTable {
  static constexpr int slots = 64;
  int count;
  int prefix;
  int kept;
  const std::int32_t* starts;  ///< count + 1 of them.
};

struct PoolTiles {
  Type type;
  TileTable tiles;
  int heads;  ///< Query, key and value.
  int head_size;
  const void* qkv;
  float* out;
};

struct ChooseTiles {
  TileTable tiles;
  int heads;
  float* scores;
  std::int32_t* chosen;
};

struct AttendTiles {
  Type type;
  TileTable tiles;
  int rows;
  int heads;  ///< Of queries, and as many of keys and of values.
  int head_size;
  const void* qkv;
  const std::int32_t* chosen;
  void* out;
  bool skips_prefix;  ///< As queries.
};

struct AttendTilesOnHopper : AttendTiles {
  int prefix_rows;
};

/// Some heads of a sequence of tiles, whose values have 16 bits.
struct TiledHeads {
  static constexpr int head_size = 128;

  TileTable tiles;
  int total;  ///< Of queries, and as many of keys and of values.
  int first;
  int count;
};

/// Lays the heads out as one sequence of count · tiles.count padded tiles, which nvidia_interface.hpp describes.
struct PadTiles {
  TiledHeads heads;
  const void* qkv;
  const std::int32_t* chosen;
  void* padded;  ///< [query | key | value, padded tiles, slots, head size]
  std::int32_t* sizes;
  std::int32_t* lists;  ///< [padded tiles, tiles.count]
  std::int32_t* lengths;
};

struct UnpadTiles {
  TiledHeads heads;
  const void* padded;  ///< Laid out as PadTiles's queries are.
  void* out;           ///< [rows, heads.total, head size]
};

struct AddCoarse {
  Type type;
  int parts;
  int rows;
  int tiles;
  int width;  ///< Of a part.
  const void* fine;
  const void* coarse;
  const std::int32_t* tile_of_row;  ///< This one may start anywhere.
  void* gate;
};

struct ToInt8 {
  AddCoarse rows;  ///< Without a gate, the fine term alone.
  void* out;
  float* out_scales;
};

/// Queries, keys and values in 8 bits, laid out for Hopper's products.
struct RoundedHeads {
  static constexpr int head_size = 128;
  static constexpr int tile_bytes = 25344;

  TileTable tiles;
  int heads;
  void* records;      ///< [heads, tiles, tile_bytes]
  float* value_tops;  ///< [heads, head size]. RoundHeads wants zeros here.
};

struct RoundHeads {
  RoundedHeads out;
  QkNormRotate in;      ///< With one part, weights in float32, and no `out`. Without `cos`, it changes nothing.
  const float* centre;  ///< Of the keys: [heads, head size].
  float* means;         ///< As PoolTiles gives them.
};

struct AttendInt8 {
  RoundedHeads in;
  const std::int32_t* chosen;
  void* out;  ///< bf16
};

bool launch(const ResidualNorm& job, void* stream);
bool launch(const SwiGlu& job, void* stream);
bool launch(const SwiGluProduct& job, void* stream);
bool launch(const AttendRows& job, void* stream);
bool launch(const AttendRowsByCudnn& job, void* stream);
bool launch(const FinishSums& job, void* stream);
bool launch(const ToFloat8& job, void* stream);
bool launch(const QkNormRotate& job, void* stream);
bool launch(const NormAcrossHeads& job, void* stream);
bool launch(const GateHeads& job, void* stream);
bool launch(const SettleVoxels& job, void* stream);
bool launch(const UnfoldVoxels& job, void* stream);
bool launch(const SnakeLines& job, void* stream);
bool launch(const BlendToYuv& job, void* stream);
bool launch(const PoolTiles& job, void* stream);
bool launch(const ChooseTiles& job, void* stream);
bool launch(const AttendTiles& job, void* stream);
bool launch(const AttendTilesOnHopper& job, void* stream);
bool launch(const PadTiles& job, void* stream);
bool launch(const UnpadTiles& job, void* stream);
bool launch(const AddCoarse& job, void* stream);
bool launch(const ToInt8& job, void* stream);
bool launch(const Int8Product& job, void* stream);
bool launch(const SideProduct& job, void* stream);
bool launch(const RoundHeads& job, void* stream);
bool launch(const AttendInt8& job, void* stream);

}  // namespace backlot::tensor::cuda
