#include "workers/contract/options.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON(EngineOptions, family, backend, model, revision, device, synthetic_weights, share_gpu, cpu_threads,
             parameters, lora_folder)
BACKLOT_JSON(Placement, rank, gpu, peers)
BACKLOT_JSON(Gpu, name, memory_bytes)
BACKLOT_JSON(MachineInfo, gpus, group_sizes, tokenizer_folder, defaults, input_sizes, warnings)

}  // namespace backlot
