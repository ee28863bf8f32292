#pragma once

#include <cstdint>
#include <filesystem>
#include <span>

#include "scheduler/models/family.hpp"

namespace backlot {

/// A spec's inputs, decoded as their shapes say, end to end and in its order. A tail comes as its model gave it.
using InputBytes = std::span<const std::uint8_t>;

/// Throws the request's Failure unless the family takes the spec's inputs, and these are their bytes.
void check_inputs(const ModelFamily& family, const ClipSpec& spec, InputBytes bytes);

/// Where the ranks find a LoRA's weights, within EngineOptions::lora_folder. Its settings lie beside them.
inline std::filesystem::path path_of(const Lora& lora, const std::filesystem::path& folder) {
  return folder / lora.digest() / lora.file;
}

}  // namespace backlot
