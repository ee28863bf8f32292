#pragma once

#include "workers/engine/adapter_reader.hpp"
#include "workers/models/h3/adapter_file.hpp"
#include "workers/models/h3/config.hpp"

namespace backlot::h3 {

struct TransformerFile;

/// tensor::read_adapter for the DiT. `transformer` is the file that it comes from, if there is one.
tensor::Adapter read_adapter(const AdapterFile& file, tensor::AdapterScale& scale, double strength,
                             const DitConfig& config, bool base_has_gates,
                             const TransformerFile* transformer = nullptr);

}  // namespace backlot::h3
