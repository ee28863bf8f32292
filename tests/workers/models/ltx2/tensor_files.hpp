#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "workers/engine/safetensors.hpp"

namespace backlot::test {

using StoredTensors = std::map<std::string, tensor::StoredTensor>;

/// Those of every safetensors file in `folder`.
StoredTensors stored_tensors_in(const std::filesystem::path& folder);

/// It makes the file's folder too.
void write_stored_tensors(const std::filesystem::path& file, const StoredTensors& tensors,
                          const std::map<std::string, std::string>& metadata = {});

}  // namespace backlot::test
