#pragma once

#include "workers/engine/trials/lineup.hpp"
#include "workers/models/h3/config.hpp"

namespace backlot::h3 {

/// For five seconds at 1344x768, with a prompt of the usual length.
tensor::ServedShapes served_shapes(const ModelConfig& config, bool sparse, int ranks);

}  // namespace backlot::h3
