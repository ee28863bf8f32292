#include "scheduler/job/model.hpp"

#include "scheduler/base/json.hpp"
#include "scheduler/job/clip.hpp"

namespace backlot {

BACKLOT_JSON(Recipe, adapter, adapter_strength, adapter_alpha, fast, ladder, flow_shift, audio_flow_shift, sparsity)
BACKLOT_JSON(AppliedAdapter, name, sha256, strength)
BACKLOT_JSON(ClipDefaults, size, steps)
BACKLOT_JSON(Capabilities, fingerprint, max_rows, steps, flow_shift, audio_flow_shift, synthetic, demo, defaults,
             weights, precision, adapters, speedups, version)

}  // namespace backlot
