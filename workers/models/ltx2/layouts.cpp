#include "workers/models/ltx2/layouts.hpp"

#include <regex>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "workers/engine/hub.hpp"
#include "workers/engine/safetensors.hpp"
#include "workers/models/ltx2/names.hpp"

namespace backlot::ltx2::configs {

std::string same_name(const std::string& name) { return name; }

bool holds_tensor(const fs::path& stem, const std::string& name) {
  return tensor::SafetensorsShards{stem}.contains(name);
}

std::vector<fs::path> entries_like(const fs::path& folder, std::string_view start, std::string_view end) {
  std::vector<fs::path> entries;
  std::error_code ignored;
  for (const fs::path& entry : fs::directory_iterator{folder, ignored}) {
    const std::string name = entry.filename();
    if (name.starts_with(start) && name.ends_with(end)) entries.push_back(entry);
  }
  std::ranges::sort(entries);
  return entries;
}

void throw_no_model(const std::string& why) { throw Failure{Blame::group, errc::model_not_found, why}; }

void throw_ltx_2_5(const fs::path& file, std::string_view key) {
  throw Failure{Blame::group, errc::unsupported_model,
                fmt::format("{}: '{}' marks LTX-2.5, which is not supported; use a checkpoint of LTX-2.3 or LTX-2.0",
                            file.string(), key)};
}

void refuse_ltx_2_5(const Section& transformer) {
  if (!transformer.flag("ff_bias", true)) throw_ltx_2_5(transformer.file(), "ff_bias");
  const char* const keyframes = "use_keyframes_abs_pos_embedding";
  if (transformer.flag(keyframes, false)) throw_ltx_2_5(transformer.file(), keyframes);
}

std::string name_for_clients(const fs::path& folder) {
  const auto origin = tensor::hub_origin(folder);
  return origin ? origin->repository + "@" + origin->commit : folder.filename().string();
}

std::optional<bool> distilled_by_name(const std::string& name) {
  if (std::regex_search(name, std::regex{"(^|[^a-z])distilled", std::regex::icase})) return true;
  if (std::regex_search(name, std::regex{"(^|[^a-z])(dev|base)($|[^a-z])", std::regex::icase})) return false;
  return std::nullopt;
}

void add_gemma(Checkpoint& checkpoint, const fs::path& folder) {
  const Section file{folder / "config.json", Layout::diffusers};
  const Json type = file.value("model_type");
  if (type.is_string() && type.get<std::string>().starts_with("gemma4")) throw_ltx_2_5(file.file(), "model_type");
  checkpoint.config.text = read_gemma(file);
  checkpoint.text = {folder / "model", same_name};
  if (holds_tensor(checkpoint.text.stem, "model.language_model.norm.weight")) {
    checkpoint.text.stored_name = [](const std::string& name) {
      return with_words_replaced(name, "language_model.model", "model.language_model");
    };
  }
}

void read_parts(const PartConfigs& files, ModelConfig& config) {
  config.connectors = read_connectors(files.connectors, config.text);
  config.video = read_video(files.video);
  config.audio = read_audio(files.audio);
  config.vocoder = read_vocoder(files.vocoder, config.audio);
  config.dit = read_dit(files.dit, config);
  config.upsampler.reset();
}

Checkpoint in_diffusers_layout(const fs::path& root) {
  const auto config_of = [&](const char* folder) { return Section{root / folder / "config.json", Layout::diffusers}; };
  const auto part = [&](const char* folder) { return Part{root / folder / "diffusion_pytorch_model", same_name}; };
  const Section dit = config_of("transformer");
  refuse_ltx_2_5(dit);

  Checkpoint checkpoint;
  checkpoint.root = root;
  checkpoint.name = name_for_clients(root);
  checkpoint.tokenizer = root / "tokenizer";
  add_gemma(checkpoint, root / "text_encoder");
  ModelConfig& config = checkpoint.config;
  read_parts({config_of("connectors"), dit, config_of("vae"), config_of("audio_vae"), config_of("vocoder")}, config);
  config.distilled = read_distilled({root / "scheduler/scheduler_config.json", Layout::diffusers});
  checkpoint.connectors = part("connectors");
  checkpoint.dit = part("transformer");
  checkpoint.video = part("vae");
  checkpoint.audio = part("audio_vae");
  checkpoint.vocoder = part("vocoder");

  checkpoint.upsampler_place = root / "latent_upsampler";
  if (fs::exists(checkpoint.upsampler_place)) {
    config.upsampler = read_upsampler(config_of("latent_upsampler"), config.video);
    checkpoint.upsampler = part("latent_upsampler");
  }
  return checkpoint;
}

}  // namespace backlot::ltx2::configs
