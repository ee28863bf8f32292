#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "workers/engine/safetensors.hpp"
#include "workers/models/h3/qkv_order.hpp"
#include "workers/models/h3/sampling.hpp"

namespace backlot::h3 {

/// An adapter's file, and what its header and its name say of it.
struct AdapterFile {
  std::filesystem::path path;
  tensor::SafetensorsFile contents;
  std::string name;  ///< For clients: "owner/name/path" on the hub, or else the file's own name.
  bool is_fast_h3 = false;
  bool is_distillation = false;  ///< It makes a model of few steps, as FastH3 does.
  bool is_ambiguous = false;     ///< Its name would suit a distillation or a style, and nothing else tells.
  bool is_lightx2v = false;      ///< One of LightX2V's Turbo files, whose alphas are often far from their rank.
  std::optional<QkvOrder> qkv_order;
  Sampling sampling;

  /// Throws a Failure if it is no adapter, or needs a way of sampling that this engine lacks.
  static AdapterFile open(const std::filesystem::path& path);

  /// From the header's metadata. Empty if that lacks the key.
  std::string stated(const std::string& key) const;
  /// All the metadata, with the values parsed that are JSON.
  nlohmann::json settings() const;

  /// How many tensors have `piece` in their names.
  std::int64_t count_keys(std::string_view piece) const;
};

/// A key or a module's name, less what its producer put before it.
std::string_view without_prefix(std::string_view key);

}  // namespace backlot::h3
