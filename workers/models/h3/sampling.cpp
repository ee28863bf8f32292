#include "workers/models/h3/sampling.hpp"

#include <map>
#include <set>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "workers/engine/safetensors.hpp"

namespace backlot::h3 {
namespace {

namespace fs = std::filesystem;

/// Each with the number that stands for pure noise.
const std::map<std::string, double> ladder_keys{
    {"base_schedule", 1}, {"raw_sigmas", 1}, {"dmd_denoising_steps", 1000}, {"denoising_step_list", 1000}};
const std::set<std::string> video_shift_keys{"flow_shift", "video_flow_shift", "video_shift", "video_scheduler_shift"};
const std::set<std::string> audio_shift_keys{"audio_flow_shift", "audio_shift", "audio_scheduler_shift"};

/// A header may hold Python's spellings.
bool is_off(const Json& value) {
  if (value.is_string()) return value.get<std::string>().empty() || value == "False" || value == "None";
  return value.empty() || value == false || value == 0;
}

[[noreturn]] void refuse(const fs::path& file, const std::string& key, const Json& value) {
  tensor::throw_bad_file(file, fmt::format("'{}' is {}, which backlot does not follow: it takes plain Euler steps "
                                           "without guidance. Use weights that were made for those",
                                           key, to_text(value)));
}

bool asks_for_another_sampler(const std::string& key, const Json& value) {
  if (key == "guidance_scale") return value.is_number() && value > 1;
  if (key == "sampler") return value.is_string() && value != "euler" && value != "Euler";
  if (key == "video_output") return value != "vae";
  // Output heads for each step, a second time embedding, and an adapter that the checkpoint does not work without.
  return key == "stochastic_sampling" || key.starts_with("pdd_") || key.starts_with("hyperflow") ||
         key == "lora_adapter";
}

/// From a list, or from numbers between commas. The final 0 is optional.
std::vector<double> ladder_of(const fs::path& file, const std::string& key, const Json& value) {
  const Json levels = value.is_string() ? Json::parse("[" + value.get<std::string>() + "]", nullptr, false) : value;
  std::vector<double> ladder;
  for (const Json& level : levels) ladder.push_back(level.is_number() ? level.get<double>() / ladder_keys.at(key) : -1);
  if (!ladder.empty() && ladder.back() == 0) ladder.pop_back();
  if (ladder.empty() || !is_ladder(ladder)) {
    tensor::throw_bad_file(file, fmt::format("'{}' must be numbers that fall from at most {}, not {}", key,
                                             ladder_keys.at(key), to_text(value)));
  }
  return ladder;
}

double shift_of(const fs::path& file, const std::string& key, const Json& value) {
  if (value.is_number() && value > 0) return value.get<double>();
  tensor::throw_bad_file(file, fmt::format("'{}' must be a positive number, not {}", key, to_text(value)));
}

}  // namespace

void Sampling::apply_to(ModelConfig& config) const {
  if (!ladder.empty()) config.ladder = ladder;
  config.flow_shift = flow_shift.value_or(config.flow_shift);
  config.audio_flow_shift = audio_flow_shift.value_or(config.audio_flow_shift);
}

Sampling read_sampling(const fs::path& file, const Json& settings) {
  Sampling sampling;
  for (const auto& [key, value] : settings.items()) {
    if (is_off(value)) continue;
    if (asks_for_another_sampler(key, value)) refuse(file, key, value);
    const auto set = [&, &name = key](auto& setting, const auto& stated) {
      if (setting != std::decay_t<decltype(setting)>{} && setting != stated) {
        tensor::throw_bad_file(file, fmt::format("'{}' contradicts another setting there; remove the wrong one", name));
      }
      setting = stated;
    };
    if (ladder_keys.contains(key)) set(sampling.ladder, ladder_of(file, key, value));
    if (video_shift_keys.contains(key)) set(sampling.flow_shift, shift_of(file, key, value));
    if (audio_shift_keys.contains(key)) set(sampling.audio_flow_shift, shift_of(file, key, value));
  }
  return sampling;
}

void check_scheduler(const fs::path& file) {
  const auto is_followed = [](const std::string& key, const Json& value) {
    if (key == "_class_name") return value == "MiniMaxH3Scheduler";
    if (key == "euler_update_form") return value == "blend" || value == "velocity";  // They differ only by rounding.
    if (key == "num_train_timesteps") return value == 1000;
    // shift_provided_sigmas is about the levels that a caller passes to diffusers' scheduler.
    return key.starts_with('_') || key == "shift" || key == "shift_provided_sigmas" || is_off(value);
  };
  const Json settings = tensor::read_json(file);
  for (const auto& [key, value] : settings.items()) {
    if (!is_followed(key, value)) refuse(file, key, value);
  }
}

}  // namespace backlot::h3
