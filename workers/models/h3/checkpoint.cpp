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

Checkpoint in_original_layout(const fs::path& root, const fs::path& reference_transformer = {}) {
  Checkpoint checkpoint{.root = root, .layout = Layout::original, .reference_transformer = reference_transformer};
  checkpoint.qkv_order = qkv_order_of(checkpoint.dit_weights());
  return checkpoint;
}

}  // namespace

Checkpoint Checkpoint::find(const std::string& model, const std::string& revision) {
  const fs::path folder = tensor::find_model(model, revision);
  const std::string partition = partition_of(folder);
  if (partition == "ref2va") {
    throw Failure{Blame::group, errc::unsupported_model,
                  fmt::format("{} is the Ref2VA partition, which only the profile h3-ref runs; pass --profile h3-ref, "
                              "or give the FL2VA folder or its parent",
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

Checkpoint Checkpoint::find_for_references(const std::string& model, const std::string& revision) {
  const fs::path folder = tensor::find_model(model, revision);
  const std::string partition = partition_of(folder);
  if (partition.empty() && holds_weights(folder / "transformer_ref")) {
    return {.root = folder, .reference_transformer = folder / "transformer_ref"};
  }
  const fs::path parent = partition.empty() ? folder : folder.parent_path();
  const fs::path own = partition == "ref2va" ? folder : parent / "Ref2VA";
  if (!holds_weights(own / "transformer")) {
    throw Failure{Blame::group, errc::model_not_found,
                  fmt::format("{} has no transformer for references, in transformer_ref/ or Ref2VA/transformer/; "
                              "ops/pull-model --profile h3-ref fetches it",
                              folder.string())};
  }
  if (tensor::read_json(own / "model_index.json").value("/_minimax_h3/partition"_json_pointer, "") != "ref2va") {
    tensor::throw_bad_file(own / "model_index.json",
                           "'_minimax_h3/partition' must be \"ref2va\"; fetch the folder again");
  }
  // A download of both partitions need not have the shared parts twice.
  const bool borrows = !holds_weights(own / "text_encoder") && holds_weights(parent / "FL2VA/text_encoder");
  return in_original_layout(borrows ? parent / "FL2VA" : own, own / "transformer");
}

std::string Checkpoint::name() const {
  if (const auto origin = tensor::hub_origin(root)) return origin->repository + "@" + origin->commit;
  return (root.filename() == "FL2VA" || root.filename() == "Ref2VA" ? root.parent_path() : root).filename();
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
  return transformer() / (layout == Layout::diffusers ? "diffusion_pytorch_model" : "model");
}

fs::path Checkpoint::video_weights() const {
  return root / (layout == Layout::diffusers ? "vae/diffusion_pytorch_model" : "video_vae/source/model");
}

fs::path Checkpoint::audio_weights() const {
  return root / (layout == Layout::diffusers ? "audio_vae/diffusion_pytorch_model" : "audio_vae/model");
}

}  // namespace backlot::h3
