#include "tests/workers/models/h3/lora_folder.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/randn.h>

#include "scheduler/base/content.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "workers/contract/inputs.hpp"
#include "workers/models/h3/h3.hpp"
#include "workers/models/h3/names.hpp"

namespace backlot::test {

namespace fs = std::filesystem;

Lora LoraFolder::add(const fs::path& file, double scale) const {
  Lora lora{file.stem(), scale, file.filename(), {.sha256 = Content::of_file(file).sha256()}};
  fs::create_directories(path_of(lora, path()).parent_path());
  fs::copy(file, path_of(lora, path()), fs::copy_options::skip_existing);
  const fs::path settings = file.parent_path() / lora_settings_file;
  if (fs::exists(settings)) fs::copy(settings, path_of(lora, path()).parent_path(), fs::copy_options::skip_existing);
  return lora;
}

Recorder render_with(GenerationBackend& backend, const std::vector<Lora>& loras, std::span<const std::byte> resume) {
  ClipSpec spec = clip();
  spec.loras = loras;
  Recorder recorder;
  recorder.resume_point_every = 1;
  recorder.stop_after = "step" + std::to_string(spec.steps);
  backend.render(spec, {}, resume, recorder);
  return recorder;
}

Tensor latents_in(const Recorder& recorder) {
  constexpr std::size_t header_bytes = 76;
  std::vector<std::byte> state = recorder.resume_points.rbegin()->second;
  const auto count = static_cast<std::int64_t>((state.size() - header_bytes) / sizeof(float));
  return at::from_blob(state.data() + header_bytes, {count}, at::kFloat).clone();
}

Tensor latents_with(EngineOptions options, const LoraFolder& folder, const std::vector<Lora>& loras, int ranks) {
  options.lora_folder = folder.path();
  Tensor latents;
  on_ranks(ranks, [&](const Placement& placement) {
    const Recorder recorder = render_with(*h3::load(options, placement), loras);
    if (placement.rank == 0) latents = latents_in(recorder);
  });
  return latents;
}

TensorFile changing(std::string_view piece, double size, bool by_factors, int seed) {
  const at::Generator generator = at::detail::createCPUGenerator(seed);
  TensorFile file{.metadata = {{"alpha", "3"}}};
  for (const auto& [name, shape] : h3::dit_parameters(h3::Plan::of(on_cpu()).config.dit)) {
    if (name.find(piece) == std::string::npos || name.find("to_gate") != std::string::npos) continue;
    const std::string module = name.substr(0, name.rfind('.'));
    if (shape.size() == 2 && by_factors) {
      file.tensors[module + ".lora_A.weight"] = at::randn({3, shape[1]}, generator) / std::sqrt(3 * shape[1]);
      file.tensors[module + ".lora_B.weight"] = at::randn({shape[0], 3}, generator) * size;
    } else {
      const double scale = shape.size() == 2 ? size / std::sqrt(shape[1]) : size;
      file.tensors[module + (name.ends_with("bias") ? ".diff_b" : ".diff")] = at::randn(shape, generator) * scale;
    }
  }
  return file;
}

}  // namespace backlot::test
