#pragma once

#include "workers/contract/diagnosis.hpp"
#include "workers/engine/merge.hpp"
#include "workers/engine/precision.hpp"
#include "workers/engine/trials/trials.hpp"

/// What every model's answer to `backlot doctor` has in common.
namespace backlot::tensor {

using Facts = std::map<std::string, std::string>;

/// The rank's GPU, and the versions of its software.
RankSetup setup_of(const MachineInfo& machine, const Placement& placement, bool share_gpu);

void add_precisions(const Precisions& precisions, Facts& facts);
void add_adapter_facts(const Adapter& adapter, const Parameters& parameters, Facts& facts);
/// Its group sizes, its defaults and its warnings.
void add_machine_info(const MachineInfo& machine, Diagnosis& found);

/// For the first group of each size.
template <class Plan>
void recall_kernels(const Plan& plan, bool share_gpu, Diagnosis& found) {
  for (const int ranks : plan.machine.group_sizes) {
    const int gpus = share_gpu ? 1 : ranks;
    if (gpus > std::ssize(plan.machine.gpus)) continue;
    std::vector<KernelTrials> of_ranks(gpus);
    for (int gpu = 0; gpu < gpus; ++gpu) of_ranks[gpu] = plan.trials(gpu, ranks);
    found.kernels[ranks] = recalled(of_ranks);
  }
}

/// Looks at the machine, and then has `examine` add the model, with options that this machine can run. A Failure
/// becomes the fault.
Diagnosis survey(const EngineOptions& options, const std::function<void(const EngineOptions&, Diagnosis&)>& examine);

/// What a load has asked for.
struct Tally {
  std::map<std::string, std::vector<std::int64_t>> shapes;
  std::int64_t device_values = 0;
  std::int64_t host_bytes = 0;

  int tensors() const { return static_cast<int>(shapes.size()); }
};

/// Hands out shapes without values, and counts them. `stored` checks each, unless it is null.
std::unique_ptr<WeightSource> tallied_weights(std::unique_ptr<WeightSource> stored, Tally& tally);

}  // namespace backlot::tensor
