#pragma once

#include "workers/models/h3/machine_info.hpp"

namespace backlot::h3 {

/// Completes a plan that has its checkpoint and its config: chooses and checks the adapters, and settles the ladder,
/// shifts and sparsity. The recipe's override an adapter's, and those the checkpoint's. It reads headers, but no
/// weights.
void follow_recipe(const Recipe& recipe, Plan& plan);

}  // namespace backlot::h3
