#include "tests/workers/models/h3/adapters.hpp"

#include <ATen/ops/cat.h>
#include <fmt/core.h>

#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/workers/models/h3/golden.hpp"
#include "workers/models/h3/h3.hpp"
#include "workers/text/tokenizer.hpp"

namespace backlot::test {

using h3::Model;
using h3::Plan;

TensorFile without_gates() {
  TensorFile file = TensorFile::read(bundled());
  std::erase_if(file.tensors, [](const auto& entry) { return entry.first.ends_with("set_weight"); });
  file.metadata["set_weight_tensors"] = "0";
  return file;
}

EngineOptions with(const Recipe& recipe, EngineOptions options) {
  Parameters said{{{"adapter", recipe.adapter},
                   {"adapter_strength", recipe.adapter_strength},
                   {"fast", recipe.fast},
                   {"eight_step", recipe.eight_step},
                   {"ladder", recipe.ladder}}};
  for (const auto& [name, value] : {std::pair{"adapter_alpha", recipe.adapter_alpha},
                                    {"flow_shift", recipe.flow_shift},
                                    {"audio_flow_shift", recipe.audio_flow_shift},
                                    {"sparsity", recipe.sparsity}}) {
    options.parameters.values.erase(name);
    if (value) said.set(name, *value);
  }
  options.parameters = said.over(options.parameters);
  return options;
}

ClipSpec clip() {
  static const ClipSpec spec{
      .prompt = Golden{"t2va_small"}.spec().prompt, .size = {64, 32}, .frames = 22, .steps = 4, .seed = 7};
  return spec;
}

Tensor final_latents(const EngineOptions& options, const Placement& placement, const ClipSpec& spec) {
  return final_latents(*Model::load(Plan::of(options), options, placement), spec);
}

Tensor final_latents(Model& model, const ClipSpec& spec) {
  const h3::ModelConfig& config = model.config;
  const auto schedule = h3::Schedule::shifted(spec.steps, config.flow_shift, config.audio_flow_shift, config.ladder);
  const auto conditioning = model.condition(
      spec, h3::PromptTokens::of(spec, Tokenizer::load(tiny_model() / "tokenizer")), {}, schedule, model.denoiser());
  h3::Latents latents = model.noise(spec);
  for (int step = 0; step < spec.steps; ++step) {
    latents = advance(latents, model.partition->dit.velocity(latents, conditioning, step), schedule, step);
  }
  return at::cat({latents.video.flatten(), latents.audio.flatten()});
}

void check_against(const std::string& golden, const Tensor& latents, const std::string& precision) {
  const double off = distance(latents, TensorFile::read(fixture("golden")).tensors.at(golden));
  CAPTURE(golden, precision);
  CHECK(off <= tolerance(precision, "video_latents"));
  if (std::getenv("BACKLOT_SHOW_DISTANCES")) fmt::print("{} {} {:.1e}\n", precision, golden, off);
}

std::string complaint(const EngineOptions& options) {
  const Error error = error_of([&] { h3::machine_info(options); });
  CHECK(error.blame == Blame::group);
  return error.message;
}

std::string fingerprint_of(const EngineOptions& options, const Placement& placement) {
  return Model::load(Plan::of(options), options, placement)->fingerprint;
}

}  // namespace backlot::test
