#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "workers/engine/adapter_file.hpp"
#include "workers/engine/pin.hpp"
#include "workers/models/h3/qkv_order.hpp"
#include "workers/models/h3/sampling.hpp"

namespace backlot::h3 {

/// With what its header and its name say of it as one of H3's.
struct AdapterFile : tensor::AdapterFile {
  bool is_fast_h3 = false;
  bool is_distillation = false;  ///< It makes a model of few steps, as FastH3 does.
  bool is_ambiguous = false;     ///< Its name would suit a distillation or a style, and nothing else tells.
  std::optional<QkvOrder> qkv_order;
  Sampling sampling;
  const tensor::Pin* pin = nullptr;

  /// Throws a Failure if it is no adapter, or needs a way of sampling that this engine lacks.
  static AdapterFile open(const std::filesystem::path& path);
};

}  // namespace backlot::h3
