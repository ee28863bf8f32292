#pragma once

#include <map>
#include <optional>
#include <string>

#include "workers/engine/safetensors.hpp"
#include "workers/models/h3/config.hpp"
#include "workers/models/h3/qkv_order.hpp"
#include "workers/models/h3/sampling.hpp"

namespace backlot::h3 {

/// A pruned DiT has no time embedder. Its AdaLN layers read a few coordinates of the embedding from this table.
inline constexpr const char* curve_table = "adaln_t_table";
/// What turns an embedding e into those coordinates, basis · (e − mean). Few files keep them.
inline constexpr const char* curve_basis = "adaln_basis";
inline constexpr const char* curve_mean = "adaln_mean";

/// A whole DiT in one file, as ComfyUI has it: under the original layout's names, and perhaps pruned, or with its
/// matrices in rotated INT8, or both.
struct TransformerFile {
  std::filesystem::path path;
  std::string name;                                     ///< For clients, so it is no path of this machine.
  std::map<std::string, tensor::StoredTensor> tensors;  ///< Without ComfyUI's prefix, and without its markers.
  /// For each weight in INT8, how many of its inputs were rotated together. Its scales have its name and "_scale".
  std::map<std::string, std::int64_t> int8_runs;
  QkvOrder qkv_order = QkvOrder::stacked;

  // The tensors look the same whatever these are, so they come from the header and the name.
  std::optional<bool> takes_references;  ///< It is Ref2VA's, or FL2VA's. Nothing if neither or both are named.
  bool is_fast_h3 = false;
  bool is_distilled = false;
  bool is_ambiguous = false;  ///< Its name would suit a distillation or a style.
  int named_steps = 0;        ///< As in "8step". 0 if the name has none.
  Sampling sampling;

  /// Reads the header. Throws a Failure that names the form of any other file. `order` overrides the header's.
  static TransformerFile open(const std::filesystem::path& path, std::optional<QkvOrder> order = {});

  bool is_pruned() const { return tensors.contains(curve_table); }
  bool has_basis() const { return tensors.contains(curve_basis) && tensors.contains(curve_mean); }
  /// Throws if it is missing.
  const tensor::StoredTensor& at(const std::string& tensor) const;

  /// The sizes that its tensors show, and the release's values for the rest.
  DitConfig sizes() const;
  /// `config`, pruned if the file is. Throws unless the file holds just the tensors that it calls for.
  DitConfig fitted(DitConfig config) const;

  /// For a video's `speedups`: the ways in which it departs from the weights that it was made from.
  std::vector<std::string> losses() const;
};

}  // namespace backlot::h3
