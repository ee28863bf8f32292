#include "workers/models/h3/checkpoint.hpp"

#include <array>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "scheduler/base/json.hpp"
#include "workers/engine/hub.hpp"
#include "workers/engine/safetensors.hpp"
#include "workers/models/h3/file_forms.hpp"
#include "workers/models/h3/names.hpp"
#include "workers/models/h3/transformer_file.hpp"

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

fs::path folder_of(const std::string& model, const std::string& revision) {
  std::error_code unreadable;
  if (!fs::is_regular_file(model, unreadable)) return tensor::find_model(model, revision);
  throw Failure{Blame::group, errc::model_not_found,
                fmt::format("the model '{}' is a file, and a checkpoint is a folder; if it is ComfyUI's transformer, "
                            "pass it as --transformer, with --model MiniMaxAI/MiniMax-H3 for the other parts",
                            model)};
}

Checkpoint in_diffusers_layout(const fs::path& root, const fs::path& reference_transformer = {}) {
  Checkpoint checkpoint{.root = root, .reference_transformer = reference_transformer};
  refuse_misplaced_file(checkpoint.dit_weights());
  return checkpoint;
}

Checkpoint in_original_layout(const fs::path& root, const fs::path& reference_transformer = {}) {
  Checkpoint checkpoint{.root = root, .layout = Layout::original, .reference_transformer = reference_transformer};
  refuse_misplaced_file(checkpoint.dit_weights());
  checkpoint.qkv_order = qkv_order_of(checkpoint.dit_weights());
  return checkpoint;
}

[[noreturn]] void refuse_folder(const fs::path& folder) {
  throw Failure{Blame::group, errc::model_not_found,
                fmt::format("{} is not a MiniMax-H3 checkpoint: it has neither modular_model_index.json nor "
                            "FL2VA/model_index.json; ops/pull-model fetches one",
                            folder.string())};
}

/// Where all but the DiT is. A download of one layout or partition often brings the others' small files along.
Checkpoint shared_parts(const fs::path& folder) {
  const fs::path parent = partition_of(folder).empty() ? folder : folder.parent_path();
  const std::array roots{folder, parent / "FL2VA", parent / "Ref2VA"};
  const auto* root =
      std::ranges::find_if(roots, [](const fs::path& one) { return holds_weights(one / "text_encoder"); });
  if (root == roots.end()) {
    root = std::ranges::find_if(roots, [](const fs::path& one) { return fs::exists(one / "text_encoder"); });
  }
  if (root != roots.end() && !partition_of(*root).empty()) return {*root, Layout::original};
  if (root == roots.end() || !fs::exists(*root / "audio_scheduler")) refuse_folder(folder);
  return {*root, Layout::diffusers};
}

}  // namespace

Checkpoint Checkpoint::find(const std::string& model, const std::string& revision) {
  const fs::path folder = folder_of(model, revision);
  const std::string partition = partition_of(folder);
  if (partition == "ref2va") {
    throw Failure{Blame::group, errc::unsupported_model,
                  fmt::format("{} is the Ref2VA partition, which only the profile h3-ref runs; pass --profile h3-ref, "
                              "or give the FL2VA folder or its parent",
                              folder.string())};
  }
  if (partition == "fl2va") return in_original_layout(folder);

  // A download of one layout often brings the other's small files along.
  if (holds_weights(folder / "transformer")) return in_diffusers_layout(folder);
  if (partition_of(folder / "FL2VA") == "fl2va") return in_original_layout(folder / "FL2VA");
  if (fs::exists(folder / "modular_model_index.json")) return in_diffusers_layout(folder);
  refuse_folder(folder);
}

Checkpoint Checkpoint::find_for_references(const std::string& model, const std::string& revision) {
  const fs::path folder = folder_of(model, revision);
  const std::string partition = partition_of(folder);
  if (partition.empty() && holds_weights(folder / "transformer_ref")) {
    return in_diffusers_layout(folder, folder / "transformer_ref");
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

Checkpoint Checkpoint::find_around(TransformerFile file, const std::string& model, const std::string& revision,
                                   bool for_references) {
  // Either transformer would run the other's sequence without a sign of trouble.
  if (file.takes_references.value_or(for_references) != for_references) {
    tensor::throw_bad_file(
        file.path, for_references ? "by its name or its header it is FL2VA's transformer, which takes no references; "
                                    "give this profile the ref2va file"
                                  : "by its name or its header it is Ref2VA's transformer, which only the profile "
                                    "h3-ref runs; pass --profile h3-ref, or give the fl2va file");
  }
  Checkpoint checkpoint = shared_parts(folder_of(model, revision));
  checkpoint.qkv_order = file.qkv_order;
  checkpoint.file = std::make_shared<TransformerFile>(std::move(file));
  if (!for_references) return checkpoint;

  // Only its config is read, and the two partitions have the same sizes.
  const fs::path own = checkpoint.root / "transformer_ref";
  checkpoint.reference_transformer = fs::exists(own / "config.json") ? own : checkpoint.root / "transformer";
  return checkpoint;
}

std::string Checkpoint::name() const {
  const std::string with = file ? " with " + file->name : "";
  if (const auto origin = tensor::hub_origin(root)) return origin->repository + "@" + origin->commit + with;
  return (root.filename() == "FL2VA" || root.filename() == "Ref2VA" ? root.parent_path() : root).filename() += with;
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
  if (file) return file->tensors.contains(original_dit_name(gate_name(0)));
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
