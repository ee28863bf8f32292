#include "workers/contract/diagnosis.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_DECLARE_JSON(Gpu);

BACKLOT_JSON(RankSetup, gpu, facts)
BACKLOT_JSON(Diagnosis, facts, gpus, why_no_gpu, driver_cuda, runtime_cuda, own_kernels, peers, fault, group_sizes,
             defaults, tensors, host_bytes, rank_bytes, divided_bytes, movable_bytes, reserve_bytes, clip_bytes,
             kernels)

}  // namespace backlot
