#include "workers/engine/machine.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "scheduler/base/error.hpp"
#include "workers/tensor/gpus.hpp"

namespace backlot::tensor {
namespace {

std::vector<Gpu> gpus_for(const std::string& device) {
  if (device == "cpu") return {};
  if (device != "auto" && device != "cuda") {
    throw Failure{Blame::group, errc::bad_option,
                  fmt::format("the device must be auto, cpu or cuda, not '{}'", device)};
  }
  const GpuList visible = visible_gpus();
  if (visible.gpus.empty() && device == "cuda") {
    throw Failure{Blame::group, errc::no_gpu,
                  fmt::format("--device cuda needs a GPU, but {}. --device cpu runs without one", visible.why_none)};
  }
  std::vector<Gpu> gpus;
  gpus.reserve(visible.gpus.size());
  for (const GpuInfo& gpu : visible.gpus) gpus.push_back({gpu.name, gpu.memory_bytes});
  return gpus;
}

}  // namespace

bool has_hopper_kernels(bool on_gpu) {
  const auto is_hopper = [](const GpuInfo& gpu) { return gpu.generation == GpuInfo::hopper; };
  return on_gpu && built_with_cuda() && std::ranges::all_of(visible_gpus().gpus, is_hopper);
}

Precisions fit_to_machine(const ModelFamily& family, const EngineOptions& options, MachineInfo& machine) {
  machine.gpus = gpus_for(options.device);
  const bool on_gpu = !machine.gpus.empty();
  const Precisions precisions = Precisions::of(family, options.parameters, on_gpu);
  if (on_gpu && !built_with_cuda()) machine.group_sizes = {1};
  if (options.synthetic_weights && !on_gpu) {
    throw Failure{Blame::group, errc::no_gpu,
                  "--synthetic-weights builds the full-size model, which needs a GPU; leave it out to run the small "
                  "checkpoint on the CPU"};
  }
  return precisions;
}

std::optional<int> gpu_for(const MachineInfo& machine, const Placement& placement, bool share_gpu) {
  if (std::ranges::count(machine.group_sizes, placement.group_size()) == 0) {
    throw Failure{Blame::group, errc::bad_group_size,
                  fmt::format("this model cannot be split over {} ranks; the group sizes that work are {}",
                              placement.group_size(), fmt::join(machine.group_sizes, ", "))};
  }
  if (machine.gpus.empty()) return std::nullopt;
  if (share_gpu) return 0;
  if (placement.gpu < 0 || placement.gpu >= std::ssize(machine.gpus)) {
    throw Failure{Blame::group, errc::no_gpu,
                  fmt::format("rank {} was given GPU {}, but only {} can be seen; check CUDA_VISIBLE_DEVICES",
                              placement.rank, placement.gpu, machine.gpus.size())};
  }
  return placement.gpu;
}

}  // namespace backlot::tensor
