#include <fmt/core.h>

#include "workers/engine/safetensors.hpp"
#include "workers/models/ltx2/layouts.hpp"
#include "workers/models/ltx2/names.hpp"

namespace backlot::ltx2::configs {
namespace {

Section header_config(const fs::path& path, const tensor::SafetensorsFile& file) {
  const auto text = file.metadata().find("config");
  Json config = text == file.metadata().end() ? Json{} : Json::parse(text->second, nullptr, false);
  if (!config.is_object()) {
    tensor::throw_bad_file(path, "its metadata has no JSON object 'config'; use the file as Lightricks publish it");
  }
  return {path, Layout::lightricks, std::move(config)};
}

/// Lightricks also publish adapters, single parts and quantised copies under like names.
Section whole_model_config(const fs::path& path) {
  const tensor::SafetensorsFile file{path};
  const auto version = file.metadata().find("model_version");
  if (version != file.metadata().end() && version->second.starts_with("2.5")) throw_ltx_2_5(path, "model_version");
  if (file.metadata().contains("gemma_source_checkpoint")) throw_ltx_2_5(path, "gemma_source_checkpoint");

  const Section config = header_config(path, file);
  refuse_ltx_2_5(config / "transformer");
  for (const char* part : {"transformer", "vae", "audio_vae", "vocoder"}) {
    config.require(config.has(part), part,
                   "is missing from its config; give a whole LTX-2 model, such as ltx-2.3-22b-distilled.safetensors");
  }
  for (const auto& [name, stored] : file.tensors()) {
    if (stored.dtype.starts_with("F8") || name.ends_with(".weight_scale")) {
      tensor::throw_bad_file(path, fmt::format("tensor '{}' marks quantised weights; use the file in bf16", name));
    }
  }
  return config;
}

fs::path gemma_beside(const fs::path& file) {
  auto folders = entries_like(file.parent_path(), "gemma", "");
  std::erase_if(folders, [](const fs::path& folder) { return !fs::exists(folder / "config.json"); });
  if (folders.size() == 1) return folders.front();
  const fs::path plain = file.parent_path() / "gemma";
  if (fs::exists(plain / "config.json")) return plain;
  throw_no_model(
      fmt::format("{} needs one folder beside it whose name starts with 'gemma', and has {}; put or link "
                  "Gemma 3 12B, with its config.json and tokenizer.json, at {}",
                  file.string(), folders.size(), plain.string()));
}

/// Each version has its own, and the last by name is the newest.
void add_upsampler_beside(Checkpoint& checkpoint) {
  const std::string start =
      fmt::format("ltx-{}-spatial-upscaler-x2", checkpoint.config.connectors.projects_each_stream ? "2.3" : "2");
  const auto files = entries_like(checkpoint.root, start, ".safetensors");
  checkpoint.upsampler_place = checkpoint.root / (start + "*.safetensors");
  if (files.empty()) return;
  const fs::path& file = files.back();
  checkpoint.config.upsampler =
      read_upsampler(header_config(file, tensor::SafetensorsFile{file}), checkpoint.config.video);
  checkpoint.upsampler = Part{checkpoint.root / file.stem(), same_name};
}

}  // namespace

Checkpoint in_single_file(const fs::path& file) {
  const Section config = whole_model_config(file);
  Checkpoint checkpoint;
  checkpoint.root = file.parent_path();
  checkpoint.name = file.filename();
  checkpoint.tokenizer = gemma_beside(file);
  add_gemma(checkpoint, checkpoint.tokenizer);
  read_parts({config / "transformer", config / "transformer", config / "vae", config / "audio_vae", config / "vocoder"},
             checkpoint.config);
  const auto distilled = distilled_by_name(checkpoint.name);
  if (!distilled) {
    tensor::throw_bad_file(file,
                           "nothing says whether these weights are distilled; put 'distilled' or 'dev' in the file's "
                           "name, or in that of a link to it");
  }
  checkpoint.config.distilled = *distilled;

  const fs::path stem = checkpoint.root / file.stem();
  const auto under = [&](const char* prefix, const auto& original) {
    return Part{stem, [prefix, original = original](const std::string& name) { return prefix + original(name); }};
  };
  checkpoint.connectors = {stem, [](const std::string& name) {
                             const bool projects = name.find("text_proj_in") != std::string::npos;
                             return (projects ? "text_embedding_projection." : "model.diffusion_model.") +
                                    original_connectors_name(name);
                           }};
  checkpoint.dit = under("model.diffusion_model.", original_dit_name);
  checkpoint.video = under(
      "vae.", [video = checkpoint.config.video](const std::string& name) { return original_video_name(name, video); });
  checkpoint.audio = under("audio_vae.", original_audio_name);
  checkpoint.vocoder = under("vocoder.", original_vocoder_name);
  add_upsampler_beside(checkpoint);
  return checkpoint;
}

}  // namespace backlot::ltx2::configs
