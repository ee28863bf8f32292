#include "workers/models/h3/checkpoint.hpp"

#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "scheduler/base/json.hpp"
#include "workers/engine/hub.hpp"
#include "workers/engine/safetensors.hpp"
#include "workers/models/h3/names.hpp"

namespace backlot::h3 {
namespace {

namespace fs = std::filesystem;

bool holds_weights(const fs::path& folder) {
  std::error_code ignored;
  const fs::directory_iterator files{folder, ignored};
  return std::any_of(begin(files), end(files),
                     [](const auto& file) { return file.path().extension() == ".safetensors"; });
}

/// "fl2va" or "ref2va" for a folder in the original layout, and otherwise empty.
std::string partition_of(const fs::path& folder) {
  if (folder.filename() == "Ref2VA") return "ref2va";
  if (!fs::exists(folder / "model_index.json")) return "";
  const Json index = tensor::read_json(folder / "model_index.json");
  if (!index.contains("_minimax_h3")) return "";
  const Json::json_pointer key{"/_minimax_h3/partition"};
  return index.contains(key) && index.at(key) == "ref2va" ? "ref2va" : "fl2va";
}

Checkpoint in_original_layout(const fs::path& root) {
  Checkpoint checkpoint{root, Layout::original};
  checkpoint.qkv_order = qkv_order_of(checkpoint.dit_weights());
  return checkpoint;
}

}  // namespace

Checkpoint Checkpoint::find(const std::string& model, const std::string& revision) {
  const fs::path folder = tensor::find_model(model, revision);
  const std::string partition = partition_of(folder);
  if (partition == "ref2va") {
    throw Failure{Blame::group, errc::unsupported_model,
                  fmt::format("{} is the Ref2VA partition, and reference-conditioned generation is not supported yet; "
                              "give the FL2VA folder or its parent",
                              folder.string())};
  }
  if (partition == "fl2va") return in_original_layout(folder);

  // A download of one layout often brings the other's small files along.
  if (holds_weights(folder / "transformer")) return {folder, Layout::diffusers};
  if (partition_of(folder / "FL2VA") == "fl2va") return in_original_layout(folder / "FL2VA");
  if (fs::exists(folder / "modular_model_index.json")) return {folder, Layout::diffusers};
  throw Failure{Blame::group, errc::model_not_found,
                fmt::format("{} is not a MiniMax-H3 checkpoint: it has neither modular_model_index.json nor "
                            "FL2VA/model_index.json; ops/pull-model fetches one",
                            folder.string())};
}

std::string Checkpoint::name() const {
  if (const auto origin = tensor::hub_origin(root)) return origin->repository + "@" + origin->commit;
  return (root.filename() == "FL2VA" ? root.parent_path() : root).filename();
}

std::optional<ClipDefaults> Checkpoint::demo_defaults() const {
  const fs::path path = root / "backlot_demo.json";
  if (!fs::exists(path)) return std::nullopt;
  Json card = tensor::read_json(path);
  const auto number = [&](const char* key, int multiple, int most) {
    if (const Json& value = card[key]; value.is_number_integer() && value > 0 && value <= most) {
      if (value.get<int>() % multiple == 0) return value.get<int>();
    }
    tensor::throw_bad_file(path, fmt::format("'{}' must be a multiple of {}, up to {}", key, multiple, most));
  };
  return ClipDefaults{{number("width", canvas_multiple, 1344), number("height", canvas_multiple, 768)},
                      number("steps", 1, 200)};
}

bool Checkpoint::has_gates(std::int64_t layers) const {
  tensor::SafetensorsShards shards{dit_weights()};
  return has_all_gates(dit_weights().parent_path(), layers, [&](const std::string& name) {
    return shards.contains(layout == Layout::diffusers ? name : original_dit_name(name));
  });
}

fs::path Checkpoint::text_weights() const { return root / "text_encoder/model"; }

fs::path Checkpoint::dit_weights() const {
  return root / (layout == Layout::diffusers ? "transformer/diffusion_pytorch_model" : "transformer/model");
}

fs::path Checkpoint::video_weights() const {
  return root / (layout == Layout::diffusers ? "vae/diffusion_pytorch_model" : "video_vae/source/model");
}

fs::path Checkpoint::audio_weights() const {
  return root / (layout == Layout::diffusers ? "audio_vae/diffusion_pytorch_model" : "audio_vae/model");
}

}  // namespace backlot::h3
