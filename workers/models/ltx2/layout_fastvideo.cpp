#include <fmt/core.h>

#include "workers/engine/hub.hpp"
#include "workers/engine/safetensors.hpp"
#include "workers/models/ltx2/layouts.hpp"
#include "workers/models/ltx2/names.hpp"

namespace backlot::ltx2::configs {
namespace {

/// FastVideo's loader also takes the names that some conversions have given to the projections and the connectors.
Part fastvideo_connectors(const fs::path& stem) {
  const bool nested = holds_tensor(stem, "feature_extractor.aggregate_embed.weight") ||
                      holds_tensor(stem, "feature_extractor.video_aggregate_embed.weight");
  const bool short_names = holds_tensor(stem, "video_connector.learnable_registers");
  return {stem, [=](const std::string& name) {
            const std::string original = original_connectors_name(name);
            if (original.find("aggregate_embed") != std::string::npos) {
              return (nested ? "feature_extractor." : "") + original;
            }
            if (!short_names)
              return with_words_replaced(original, "video_embeddings_connector", "embeddings_connector");
            return name.substr(0, name.find('.')) + original.substr(original.find('.'));
          }};
}

/// There one name means the gates of LTX-2.3's heads, or else those of a model trained for sparse attention.
Part fastvideo_dit(const fs::path& stem, const DitConfig& dit) {
  if (!holds_tensor(stem, "transformer_blocks.0.attn1.to_gate_compress.weight")) return {stem, original_dit_name};
  if (!dit.video.heads.gated) {
    tensor::throw_bad_file(stem.parent_path(),
                           "its tensors 'to_gate_compress' call for sparse attention, which this "
                           "engine lacks for LTX-2; use a dense checkpoint");
  }
  return {stem, [](const std::string& name) {
            return with_words_replaced(original_dit_name(name), "to_gate_logits", "to_gate_compress");
          }};
}

/// FastVideo reads whichever safetensors files a folder has.
fs::path fastvideo_stem(const fs::path& folder) {
  const auto indexes = entries_like(folder, "", ".safetensors.index.json");
  if (indexes.size() == 1) return folder / indexes.front().stem().stem().stem();
  const auto files = entries_like(folder, "", ".safetensors");
  return folder / (files.size() == 1 ? files.front().stem() : "model");
}

void add_fastvideo_upsampler(Checkpoint& checkpoint) {
  const fs::path other_place = checkpoint.root / "spatial_upsampler";
  checkpoint.upsampler_place = fs::exists(other_place) ? other_place : checkpoint.root / "spatial_upscaler";
  if (!fs::exists(checkpoint.upsampler_place)) return;
  const Section file{checkpoint.upsampler_place / "config.json", Layout::fastvideo};
  checkpoint.config.upsampler =
      read_upsampler(file.has("upsampler") ? file / "upsampler" : file, checkpoint.config.video);
  const fs::path stem = fastvideo_stem(checkpoint.upsampler_place);
  const std::string prefix = holds_tensor(stem, "model.initial_conv.weight") ? "model." : "";
  checkpoint.upsampler = Part{stem, [prefix](const std::string& name) { return prefix + name; }};
}

bool fastvideo_is_distilled(const Checkpoint& checkpoint) {
  if (const auto named = distilled_by_name(checkpoint.name)) return *named;
  const fs::path scheduler = checkpoint.root / "scheduler/scheduler_config.json";
  if (fs::exists(scheduler)) {
    const Section file{scheduler, Layout::diffusers};
    if (file.has("use_dynamic_shifting")) return !file.flag("use_dynamic_shifting", false);
  }
  if (tensor::hub_origin(checkpoint.root)) return false;  // Nobody has renamed it.
  tensor::throw_bad_file(
      checkpoint.root,
      "nothing says whether these weights are distilled; put 'distilled' or 'base' in the folder's "
      "name, or {\"use_dynamic_shifting\": false} (true for base) in scheduler/scheduler_config.json");
}

}  // namespace

Checkpoint in_fastvideo_layout(const fs::path& root) {
  const auto config_of = [&](const char* folder) { return Section{root / folder / "config.json", Layout::fastvideo}; };
  const Section dit = config_of("transformer");
  refuse_ltx_2_5(dit);
  const fs::path gemma = root / "text_encoder/gemma";
  if (!fs::exists(gemma / "config.json")) {
    throw_no_model(fmt::format("{} lacks its text encoder; put Gemma 3 12B in {}", root.string(), gemma.string()));
  }

  Checkpoint checkpoint;
  checkpoint.root = root;
  checkpoint.name = name_for_clients(root);
  checkpoint.tokenizer = fs::exists(root / "tokenizer") ? root / "tokenizer" : gemma;
  add_gemma(checkpoint, gemma);
  read_parts({config_of("text_encoder"), dit, config_of("vae") / "vae", config_of("audio_vae") / "audio_vae",
              config_of("vocoder") / "vocoder"},
             checkpoint.config);
  checkpoint.config.distilled = fastvideo_is_distilled(checkpoint);
  checkpoint.connectors = fastvideo_connectors(fastvideo_stem(root / "text_encoder"));
  checkpoint.dit = fastvideo_dit(fastvideo_stem(root / "transformer"), checkpoint.config.dit);
  checkpoint.video = {fastvideo_stem(root / "vae"), [video = checkpoint.config.video](const std::string& name) {
                        return original_video_name(name, video);
                      }};
  checkpoint.audio = {fastvideo_stem(root / "audio_vae"), original_audio_name};
  checkpoint.vocoder = {fastvideo_stem(root / "vocoder"), original_vocoder_name};
  add_fastvideo_upsampler(checkpoint);
  return checkpoint;
}

}  // namespace backlot::ltx2::configs
