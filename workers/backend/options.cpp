#include "workers/backend/options.hpp"

#include "scheduler/json.hpp"

namespace backlot {

BACKLOT_JSON(EngineOptions, backend, model, revision, device, precision, synthetic_weights, share_gpu, cpu_threads,
             recipe, sparse_kernel)
BACKLOT_JSON(Placement, rank, gpu, peers)
BACKLOT_JSON(Gpu, name, memory_bytes)
BACKLOT_JSON(Survey, gpus, group_sizes, tokenizer_folder, defaults, warnings)

}  // namespace backlot
