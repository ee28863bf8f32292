#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/base/json_fwd.hpp"

namespace backlot::tensor {

/// Throws the Failure for a model file that cannot be used: "<file>: <what>".
[[noreturn]] void throw_bad_file(const std::filesystem::path& file, std::string_view what);

/// The JSON object in a model's file.
nlohmann::json read_json(const std::filesystem::path& file);

/// The SHA-256 of `bytes`, in hexadecimal.
std::string digest(std::string_view bytes);

struct StoredTensor {
  std::filesystem::path file;
  std::string dtype;  ///< As the format spells it: "BF16".
  std::vector<std::int64_t> shape;
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> mapping;  ///< Keeps `bytes` alive.
};

/// One memory-mapped file. Opening it reads the header alone, and checks that every tensor lies within the file.
class SafetensorsFile {
public:
  explicit SafetensorsFile(std::filesystem::path path);

  const StoredTensor& at(const std::string& name) const;
  const std::map<std::string, StoredTensor>& tensors() const { return tensors_; }
  /// The header's `__metadata__`.
  const std::map<std::string, std::string>& metadata() const { return metadata_; }
  /// The whole file.
  std::string_view bytes() const { return {static_cast<const char*>(mapping_.get()), size_}; }

private:
  std::filesystem::path path_;
  std::size_t size_ = 0;
  std::shared_ptr<const void> mapping_;
  std::map<std::string, StoredTensor> tensors_;
  std::map<std::string, std::string> metadata_;
};

/// `<stem>.safetensors`, or the shards that `<stem>.safetensors.index.json` names. They need not exist.
std::set<std::filesystem::path> files_at(const std::filesystem::path& stem);

/// Those files. A shard is opened when a tensor in it is first asked for, so one that holds nothing we need may be
/// absent.
class SafetensorsShards {
public:
  explicit SafetensorsShards(const std::filesystem::path& stem);

  bool contains(const std::string& name);
  const StoredTensor& at(const std::string& name);

private:
  std::filesystem::path single_;
  std::filesystem::path index_;  ///< Empty when there is only the single file.
  std::map<std::string, std::string> shard_of_;
  std::map<std::filesystem::path, SafetensorsFile> open_;
};

}  // namespace backlot::tensor
