#pragma once

#include "workers/engine/merge.hpp"
#include "workers/models/h3/adapter_scale.hpp"
#include "workers/models/h3/config.hpp"

namespace backlot::h3 {

/// Works out what an adapter, in any of the forms that docs/model.md lists, does to the DiT. Throws a Failure that
/// names the file and the key unless every key fits.
tensor::Adapter read_adapter(const AdapterFile& file, AdapterScale& scale, double strength, const DitConfig& config,
                             bool base_has_gates);

}  // namespace backlot::h3
