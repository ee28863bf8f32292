#include "workers/models/h3/loras.hpp"

#include <fmt/ranges.h>

#include "scheduler/base/error.hpp"
#include "workers/models/h3/adapter.hpp"

namespace backlot::h3 {
namespace {

constexpr const char* own_profile = "an operator can give it a profile of its own, with `adapter`";

[[noreturn]] void refuse_lora(const Lora& lora, std::string_view why) {
  throw Failure{Blame::request, errc::invalid_lora, fmt::format("the LoRA '{}' cannot be used: {}", lora.name, why),
                "loras"};
}

/// A client reads it, so it loses the worker's path.
std::string without_folder(std::string message, const std::string& folder) {
  for (std::size_t at = 0; (at = message.find(folder)) != std::string::npos;) message.erase(at, folder.size());
  return message;
}

/// Joining query, key and value pads their factors with zeros, and a group's waves each have a copy of one: about twice
/// their own size. AdaLN's are on the device only while a table is made.
std::int64_t device_bytes(const tensor::Adapter& adapter, at::ScalarType type) {
  std::int64_t values = 0;
  for (const auto& [name, change] : adapter.changes) {
    if (name.find("adaln_proj") != std::string::npos) continue;
    if (change.up.defined()) values += 2 * (change.up.numel() + change.down.numel());
    for (const Tensor& whole : {change.delta, change.replacement}) values += whole.defined() ? whole.numel() : 0;
  }
  return values * static_cast<std::int64_t>(at::elementSize(type));
}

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
  const std::string digest = spec.lora_digest();
  stacks_.find(digest);  // It is then the last to go.
  stacks_.shrink_to(room);
  if (spec.loras.empty()) return model_->denoiser();
  if (!stacks_.find(digest)) load(spec, std::min(room, budget_bytes));

  const Stack& stack = *stacks_.find(digest);
  for (std::size_t i = 0; i < spec.loras.size(); ++i)
    require_sampling(spec.loras[i], stack.samplings[i], spec, schedule);
  return stack.denoiser;
}

void LoraCache::load(const ClipSpec& spec, std::int64_t room) {
  std::vector<tensor::Adapter> adapters;
  std::vector<Sampling> samplings;
  std::int64_t bytes = 0;
  for (const Lora& lora : spec.loras) {
    bytes += device_bytes(adapters.emplace_back(read(lora, samplings)), model_->precisions.type());
    if (bytes <= room) continue;
    refuse_lora(lora, fmt::format("with it the LoRAs take {} MiB of a GPU, and this clip leaves them {} MiB; ask for a "
                                  "smaller clip or fewer LoRAs, or {}",
                                  bytes >> 20, std::max<std::int64_t>(room, 0) >> 20, own_profile));
  }
  stacks_.shrink_to(room - bytes);

  const at::Device device = model_->group.device();
  const auto sources = std::async(std::launch::deferred, Sources::of, plan_, device).share();
  const auto base = [sources](const std::string& name, at::IntArrayRef shape) {
    return sources.get().dit->read(name, shape, tensor::Home::device);
  };
  const tensor::Updates updates{std::move(adapters), spec.lora_digest(), base, device};
  stacks_.keep(updates.digest(), {{model_->partition->dit.plus(updates), updates}, std::move(samplings)}, bytes);
}

tensor::Adapter LoraCache::read(const Lora& lora, std::vector<Sampling>& samplings) const {
  try {
    const AdapterFile file = AdapterFile::open(path_of(lora, folder_));
    if (file.is_distillation && plan_.distilled) {
      refuse_lora(lora,
                  "by its name or its header it is a few-step distillation, and this model is one already; choose the "
                  "base model");
    }
    if (!plan_.sparse && file.count_keys("to_gate_compress") > 0) {
      refuse_lora(lora, fmt::format("it brings the gates of sparse attention; {}", own_profile));
    }
    samplings.push_back(file.sampling);
    AdapterScale scale{file, std::nullopt};
    return read_adapter(file, scale, lora.scale, plan_.config.dit, plan_.sparse);
  } catch (const Failure& failure) {
    if (failure.error().blame == Blame::request) throw;
    refuse_lora(lora, without_folder(failure.error().message, folder_ / lora.digest() / ""));
  }
}

}  // namespace backlot::h3
