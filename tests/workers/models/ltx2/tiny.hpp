#pragma once

#include "tests/support/files.hpp"
#include "tests/support/ranks/kernel_set.hpp"
#include "workers/models/ltx2/model.hpp"

namespace backlot::test {

inline std::filesystem::path tiny_ltx2() { return source_path("ops/models/tiny-ltx2"); }

inline EngineOptions ltx2_on(const std::string& device, const std::string& precision = "float32",
                             const std::filesystem::path& model = tiny_ltx2()) {
  return {.family = "ltx-2",
          .model = model,
          .device = device,
          .share_gpu = true,
          .cpu_threads = 1,
          .parameters = {{{"precision", precision}, {"kernels", device == "cuda" ? kernel_set() : "auto"}}}};
}

inline std::unique_ptr<ltx2::Model> load_model(const ltx2::Plan& plan, const Placement& placement = {}) {
  const std::optional<int> gpu = tensor::gpu_for(plan.machine, placement, true);
  const tensor::Mesh mesh{placement.rank, placement.peers};
  plan.trials(gpu, mesh.size()).choose(mesh);
  return ltx2::Model::load(plan, {mesh, tensor::open_device(gpu, 1), true});
}

/// On rank 0, [frame, y, x, RGB], not yet clamped to [0, 1].
Tensor decode_to_rgb(const ltx2::Model& model, const Tensor& raw_latents);

}  // namespace backlot::test
