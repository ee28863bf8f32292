#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "workers/engine/safetensors.hpp"

namespace backlot::tensor {

inline constexpr std::string_view fastvideo_format = "fastvideo-lora-v2";

/// An adapter's file, and what its header says.
struct AdapterFile {
  std::filesystem::path path;
  SafetensorsFile contents;
  std::string name;  ///< For clients: "owner/name/path" on the hub, or else the file's own name.
  /// Set by a model that knows the file's kind, whose alphas are often far from their rank. It follows "and".
  std::string why_alpha_is_needed;

  /// Throws a Failure if it is no adapter.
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

}  // namespace backlot::tensor
