#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "workers/tensor/tensor.hpp"

namespace backlot::test {

/// A safetensors file's content, to be changed and written again.
struct TensorFile {
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::string> metadata;

  static TensorFile read(const std::filesystem::path& path);

  /// Returns `path`, whose folders it makes.
  std::filesystem::path write(const std::filesystem::path& path) const;

  /// Replaces the first `from` in every name that has one.
  TensorFile& rename(const std::string& from, const std::string& to);
};

}  // namespace backlot::test
