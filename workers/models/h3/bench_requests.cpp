#include "workers/models/h3/bench_requests.hpp"

#include <cmath>

#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>

#include "workers/models/h3/names.hpp"

namespace backlot::h3 {

RandomRequest::RandomRequest(const Workload& workload, const Plan& plan, int prompt_tokens)
    : spec{.size = workload.size, .frames = workload.frames} {
  const auto add = [&](const Tensor& values) {
    const auto* const bytes = static_cast<const std::uint8_t*>(values.const_data_ptr());
    inputs.insert(inputs.end(), bytes, bytes + values.nbytes());
  };
  for (const MediaKind kind : workload.references) {
    MediaShape shape{{1920, 1080}};
    if (kind == MediaKind::video)
      shape = {shape.size, spec.frames, static_cast<int>(media_format.samples_to_cover(spec.frames))};
    shape = family().references.shape(kind, shape, spec, plan.machine.input_sizes);
    spec.inputs.push_back({InputRole::reference, kind, {}, shape});
    add(at::randint(256, {static_cast<std::int64_t>(shape.picture_bytes())}, at::kByte));
    add(at::randn({media_format.channels, shape.samples}) / 8);
  }
  std::int64_t count = 0;
  for (const auto& [text, grid, of_video] : captions_of(spec)) {
    if (grid == Size{}) continue;
    count = tokenized.blocks.emplace_back(VisionBlock{{count + 1, grid.width * grid.height}, grid}).tokens.end() + 1;
  }
  tokenized.tokens.resize(count + prompt_tokens);
  for (int index = 0; auto& token : tokenized.tokens) token = index++ % plan.config.text.vocabulary;
}

RandomLora::RandomLora(const Model& model, const Plan& plan, int rank)
    : spec_{.parameters = family().request_defaults({}), .loras = {{.name = "random", .file = "random.safetensors"}}},
      file_{path_of(spec_.loras.front(), {})},
      cache_{model, plan, file_.folder()} {
  for (const auto& [name, shape] : dit_parameters(plan.config.dit)) {
    if (shape.size() != 2 || name.find("_blocks.") == std::string::npos || name.find("to_gate") != std::string::npos)
      continue;
    const std::string module = name.substr(0, name.rfind('.'));
    file_.add(module + ".lora_A.weight", at::randn({rank, shape[1]}, model.group.device()) / std::sqrt(shape[1]));
    file_.add(module + ".lora_B.weight", at::randn({shape[0], rank}, model.group.device()) / std::sqrt(100 * rank));
  }
  file_.finish();
}

Denoiser RandomLora::load(const Schedule& schedule) {
  spec_.loras.front().scale *= 0.99;
  cache_.denoiser_for({}, schedule, 0);
  return cache_.denoiser_for(spec_, schedule, tensor::lora_budget_bytes);
}

}  // namespace backlot::h3
