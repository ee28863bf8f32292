#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "scheduler/models/h3.hpp"
#include "workers/models/h3/qkv_order.hpp"

namespace backlot::h3 {

struct TransformerFile;

/// MiniMax publishes the same weights twice, under other names and with some rows in another order.
enum class Layout { diffusers, original };

/// Where a model's files are.
struct Checkpoint {
  std::filesystem::path root;  ///< Of all but the DiT. For the original layout, the FL2VA or Ref2VA folder itself.
  Layout layout = Layout::diffusers;
  QkvOrder qkv_order = QkvOrder::by_head;       ///< Of the DiT, in the original layout.
  std::filesystem::path reference_transformer;  ///< Its folder, if it is the DiT that is meant.
  std::shared_ptr<const TransformerFile> file;  ///< Null unless it takes the place of that DiT's weights.

  /// `model` is a folder or a hub id. One that holds both layouts is read as diffusers.
  static Checkpoint find(const std::string& model, const std::string& revision);
  /// The same, with Ref2VA's DiT in the place of FL2VA's.
  static Checkpoint find_for_references(const std::string& model, const std::string& revision);
  /// The same around a DiT's own file. The checkpoint then needs no transformer, not even its config.
  static Checkpoint find_around(TransformerFile file, const std::string& model, const std::string& revision,
                                bool for_references);

  bool takes_references() const { return !reference_transformer.empty(); }
  std::filesystem::path transformer() const {
    return takes_references() ? reference_transformer : root / "transformer";
  }

  /// For clients: "owner/name@commit", or the folder's own name, and then " with " and the file's, if there is one.
  std::string name() const;

  /// What the demo model is best asked for. Nothing for a checkpoint without the demo model's card.
  std::optional<ClipDefaults> demo_defaults() const;

  std::filesystem::path tokenizer() const { return root / "tokenizer"; }
  /// Where one of FastVideo's merged checkpoints states its ladder, shifts and sparsity.
  std::filesystem::path contract() const { return root / "fastvideo_inference.json"; }

  /// Whether the DiT's blocks have the gates of sparse attention. Throws if only some have.
  bool has_gates(std::int64_t layers) const;

  /// Each part's safetensors files, less the extension.
  std::filesystem::path text_weights() const;
  std::filesystem::path dit_weights() const;
  std::filesystem::path video_weights() const;
  std::filesystem::path audio_weights() const;
};

}  // namespace backlot::h3
