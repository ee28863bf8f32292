#pragma once

#include "workers/engine/adapter_reader.hpp"
#include "workers/models/h3/adapter_file.hpp"
#include "workers/models/h3/config.hpp"

namespace backlot::h3 {

/// tensor::read_adapter for the DiT.
tensor::Adapter read_adapter(const AdapterFile& file, tensor::AdapterScale& scale, double strength,
                             const DitConfig& config, bool base_has_gates);

}  // namespace backlot::h3
