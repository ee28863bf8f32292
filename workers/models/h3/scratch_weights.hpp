#pragma once

#include <filesystem>
#include <fstream>

#include "scheduler/base/json.hpp"
#include "workers/tensor/tensor.hpp"

namespace backlot::h3 {

/// A safetensors file in bf16 for a benchmark, in a temporary folder that goes with this object.
class ScratchWeights {
public:
  /// `name` is the file's path within the folder.
  explicit ScratchWeights(const std::filesystem::path& name);
  ScratchWeights(const ScratchWeights&) = delete;
  ScratchWeights& operator=(const ScratchWeights&) = delete;
  ~ScratchWeights();

  void add(const std::string& name, const Tensor& weight);
  /// Returns the file's path.
  std::filesystem::path finish();

  const std::filesystem::path& folder() const { return folder_; }
  std::int64_t bytes() const { return bytes_; }

private:
  static constexpr std::int64_t data_start = 1 << 20;

  void require_written() const;

  std::filesystem::path folder_;
  std::filesystem::path path_;
  std::ofstream file_;
  Json header_;
  std::int64_t bytes_ = 0;
};

}  // namespace backlot::h3
