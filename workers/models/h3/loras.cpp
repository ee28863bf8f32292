#include "workers/models/h3/loras.hpp"

#include <fmt/ranges.h>

#include "scheduler/base/error.hpp"
#include "workers/models/h3/adapter.hpp"

namespace backlot::h3 {
namespace {

using tensor::own_profile;
using tensor::refuse_lora;

void require_sampling(const Lora& lora, const Sampling& stated, const ClipSpec& spec, const Schedule& schedule) {
  const auto shift = [&](const char* name, std::optional<double> wanted) {
    const double given = spec.parameters.number(name).value();
    if (wanted.value_or(given) != given)
      refuse_lora(lora, fmt::format("it was made for {0} {1}; set {0} to {1}", name, *wanted));
    return given;
  };
  const double video_shift = shift("flow_shift", stated.flow_shift);
  const double audio_shift = shift("audio_flow_shift", stated.audio_flow_shift);
  const int steps = static_cast<int>(stated.ladder.size());
  if (steps == 0 || Schedule::shifted(steps, video_shift, audio_shift, stated.ladder) == schedule) return;
  refuse_lora(lora, fmt::format("it was distilled for the noise levels {}, which this request does not have; {}",
                                fmt::join(stated.ladder, ", "), own_profile));
}

}  // namespace

LoraCache::LoraCache(const Model& model, Plan plan, std::filesystem::path folder)
    : model_{&model}, plan_{std::move(plan)}, folder_{std::move(folder)} {}

Denoiser LoraCache::denoiser_for(const ClipSpec& spec, const Schedule& schedule, std::int64_t room) {
  std::vector<Sampling> samplings;
  const tensor::LoraReader reader{
      folder_, model_->precisions.type(),
      [&](const Lora& lora, const std::filesystem::path& path) { return read(lora, path, samplings); },
      // AdaLN's are on the device only while a table is made.
      [](const std::string& parameter) { return parameter.find("adaln_proj") != std::string::npos; }};
  const Stack* const stack = stacks_.stack_for(spec, room, reader, [&](std::vector<tensor::Adapter> adapters) {
    const at::Device device = model_->group.device();
    const auto base = tensor::Updates::from([plan = plan_, device] { return Sources::of(plan, device).dit; });
    const tensor::Updates updates{std::move(adapters), spec.lora_digest(), base, device};
    return Stack{{model_->partition->dit.plus(updates), updates}, std::move(samplings)};
  });
  if (!stack) return model_->denoiser();

  for (std::size_t i = 0; i < spec.loras.size(); ++i)
    require_sampling(spec.loras[i], stack->samplings[i], spec, schedule);
  return stack->denoiser;
}

tensor::Adapter LoraCache::read(const Lora& lora, const std::filesystem::path& path,
                                std::vector<Sampling>& samplings) const {
  const AdapterFile file = AdapterFile::open(path);
  if (file.is_distillation && plan_.distilled) {
    refuse_lora(lora,
                "by its name or its header it is a few-step distillation, and this model is one already; choose the "
                "base model");
  }
  if (!plan_.sparse && file.count_keys("to_gate_compress") > 0) {
    refuse_lora(lora, fmt::format("it brings the gates of sparse attention; {}", own_profile));
  }
  samplings.push_back(file.sampling);
  tensor::AdapterScale scale{file, std::nullopt};
  return read_adapter(file, scale, lora.scale, plan_.config.dit, plan_.sparse, plan_.checkpoint.file.get());
}

}  // namespace backlot::h3
