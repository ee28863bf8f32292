#include "workers/models/h3/machine_info.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "scheduler/base/error.hpp"
#include "workers/models/h3/h3.hpp"
#include "workers/models/h3/recipe.hpp"
#include "workers/tensor/gpus.hpp"

namespace backlot::h3 {
namespace {

/// The release is 5,376 wide. No trained H3 but the demo model is anywhere near this.
constexpr std::int64_t widest_toy = 512;

std::vector<Gpu> gpus_for(const std::string& device) {
  if (device == "cpu") return {};
  if (device != "auto" && device != "cuda") {
    throw Failure{Blame::group, errc::bad_option,
                  fmt::format("the device must be auto, cpu or cuda, not '{}'", device)};
  }
  const tensor::GpuList visible = tensor::visible_gpus();
  if (visible.gpus.empty() && device == "cuda") {
    throw Failure{Blame::group, errc::no_gpu,
                  fmt::format("--device cuda needs a GPU, but {}. --device cpu runs without one", visible.why_none)};
  }
  std::vector<Gpu> gpus;
  gpus.reserve(visible.gpus.size());
  for (const tensor::GpuInfo& gpu : visible.gpus) gpus.push_back({gpu.name, gpu.memory_bytes});
  return gpus;
}

bool has_hopper_kernels(bool on_gpu) {
  const auto is_hopper = [](const tensor::GpuInfo& gpu) { return gpu.generation == tensor::GpuInfo::hopper; };
  return on_gpu && tensor::built_with_cuda() && std::ranges::all_of(tensor::visible_gpus().gpus, is_hopper);
}

/// Its plain form gives the same anywhere, but on a GPU it would take many times as long as 16 bits do.
void require_attention_kernel(const Precisions& precisions) {
  if (has_hopper_kernels(/*on_gpu=*/true) && precisions.type() == at::kBFloat16) return;
  throw Failure{Blame::group, errc::no_gpu,
                "--attention-precision int8 needs an H100 or H200, a build with nvcc, and a --precision other than "
                "float32; use --attention-precision auto"};
}

bool wants_hopper(const std::string& kernel, bool on_gpu) {
  if (kernel != "auto" && kernel != "portable" && kernel != "hopper") {
    throw Failure{Blame::group, errc::bad_option,
                  fmt::format("the sparse kernel must be auto, portable or hopper, not '{}'", kernel)};
  }
  const bool can = has_hopper_kernels(on_gpu);
  if (kernel == "hopper" && !can) {
    throw Failure{Blame::group, errc::no_gpu,
                  "--sparse-kernel hopper needs an H100 or H200, and a build with nvcc; use --sparse-kernel auto"};
  }
  return can && kernel != "portable";
}

}  // namespace

Plan Plan::of(const EngineOptions& options) {
  const bool references = options.parameters.flag("with_references");
  // Of a checkpoint, random weights need only the tokenizer.
  const auto find = references && !options.synthetic_weights ? Checkpoint::find_for_references : Checkpoint::find;
  Plan plan{.checkpoint = find(options.model, options.revision), .synthetic = options.synthetic_weights};
  plan.config.dit.takes_references = references;
  if (!plan.synthetic) {
    plan.config = read_config(plan.checkpoint);
    plan.machine.defaults = plan.checkpoint.demo_defaults();
    if (references) plan.machine.input_sizes = read_reference_sizes(plan.checkpoint).as_parameters();
  }
  follow_recipe(Recipe::of(options.parameters), plan);
  plan.machine.gpus = gpus_for(options.device);
  plan.machine.group_sizes = plan.config.group_sizes();
  plan.machine.tokenizer_folder = plan.checkpoint.tokenizer();

  const bool on_gpu = !plan.machine.gpus.empty();
  plan.precisions = Precisions::of(options.parameters, on_gpu);
  if (on_gpu && plan.precisions.int8_attention) require_attention_kernel(plan.precisions);
  plan.config.dit.hopper_kernel = wants_hopper(options.parameters.text("sparse_kernel", "auto"), on_gpu);
  if (on_gpu && !tensor::built_with_cuda()) plan.machine.group_sizes = {1};
  if (plan.synthetic && !on_gpu) {
    throw Failure{Blame::group, errc::no_gpu,
                  "--synthetic-weights builds the full-size model, about 90 GiB, and needs a GPU; "
                  "leave it out to run the small checkpoint on the CPU"};
  }
  return plan;
}

std::vector<std::shared_ptr<const tensor::Adapter>> Plan::adapters() const {
  std::vector all{beneath, adapter};
  std::erase(all, nullptr);
  return all;
}

bool Plan::has_random_weights() const { return synthetic || (config.dit.width <= widest_toy && !is_demo()); }

std::optional<int> Plan::gpu_for(const Placement& placement, bool share_gpu) const {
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

MachineInfo machine_info(const EngineOptions& options) { return Plan::of(options).machine; }

}  // namespace backlot::h3
