#include "workers/models/h3/adapter_file.hpp"

#include <regex>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "workers/engine/hub.hpp"

namespace backlot::h3 {
namespace {

namespace fs = std::filesystem;
using tensor::throw_bad_file;

constexpr std::string_view fastvideo_format = "fastvideo-lora-v2";
constexpr double lightx2v_768p_shift = 6;

bool matches(const std::string& text, const char* pattern) {
  return std::regex_search(text, std::regex{pattern, std::regex::icase});
}

std::string name_of(const fs::path& file) {
  const fs::path path = fs::absolute(file).lexically_normal();
  if (const auto origin = tensor::hub_origin(path)) return origin->repository / origin->path;
  // Trainers give every adapter the same name, in a folder that has the telling one.
  const bool nameless = matches(path.stem(), "^(adapter|adapter_model|pytorch_lora_weights)$");
  return nameless ? path.parent_path().filename() / path.filename() : path.filename();
}

/// FastVideo also writes its format for other fine-tunes, and then names them.
bool holds_fast_h3(const AdapterFile& file, bool has_gates) {
  const std::string origin = file.stated("finetuned_model");
  return file.stated("format") == fastvideo_format && (has_gates || origin.empty() || matches(origin, "fast.?h3"));
}

bool is_named_with(const AdapterFile& file, std::string_view words) {
  const std::string pattern = fmt::format("(^|[^a-z0-9])({})([^a-z0-9]|$)", words);
  return matches(file.name, pattern.c_str()) || matches(file.stated("finetuned_model"), pattern.c_str());
}

/// Most distillations say so only in their names. A trainer's "epoch_10_step_3000" is not such a name.
bool looks_distilled(const AdapterFile& file) {
  return !file.sampling.ladder.empty() || !file.stated("sampler_steps").empty() ||
         is_named_with(file, R"(distill[a-z]*|dmd2?|flashgen|([1-9]|1[0-6])[-_]?(steps?|nfe)(?![-_]\d+(?![\dp])))");
}

/// By the name of the original, or by its tensors: six pairs of rank 128 in every block, the refiner's too, as PEFT
/// holds them in memory. Conversions for ComfyUI have their alphas applied or beside each pair.
bool comes_from_lightx2v(const AdapterFile& file) {
  if (matches(file.path.filename(), R"(^minimax_h3_(fl2v|ref2v)_turbo_\d+step_v\d(?!.*comfy))")) return true;
  const auto& tensors = file.contents.tensors();
  const auto has_rank_128 = [](const auto& entry) {
    const auto& shape = entry.second.shape;
    return shape.size() == 2 && shape[entry.first.ends_with(".lora_A.default.weight") ? 0 : 1] == 128;
  };
  return file.count_keys("refiner_blocks.") > 0 && file.count_keys(".default.weight") == std::ssize(tensors) &&
         6 * file.count_keys(".attn.to_q.") == std::ssize(tensors) && std::ranges::all_of(tensors, has_rank_128);
}

}  // namespace

AdapterFile AdapterFile::open(const fs::path& path) {
  AdapterFile file{.path = path, .contents = tensor::SafetensorsFile{path}, .name = name_of(path)};
  if (file.contents.tensors().empty()) throw_bad_file(path, "it holds no tensors");
  if (const std::string format = file.stated("format");
      format.starts_with("fastvideo-lora") && format != fastvideo_format) {
    throw_bad_file(path, fmt::format("its format is {}, and only {} is supported", format, fastvideo_format));
  }
  if (matches(file.name, "pika.h3.flex") && !matches(file.name, "turbo")) {
    throw_bad_file(path, "Pika H3 Flex needs stochastic_sampling, which backlot does not follow; use another adapter");
  }

  file.qkv_order = stated_qkv_order(path, file.contents);
  file.sampling = read_sampling(path, file.settings());
  if (!file.sampling.flow_shift && matches(path.filename(), R"(^minimax_h3_fl2v_turbo_\d+step_v[\d.]+_768p)")) {
    file.sampling.flow_shift = lightx2v_768p_shift;  // Only the name tells.
  }
  const bool has_gates = file.count_keys("to_gate_compress.set_weight") > 0;
  file.is_fast_h3 = holds_fast_h3(file, has_gates);
  file.is_lightx2v = comes_from_lightx2v(file);
  file.is_distillation = file.is_fast_h3 || has_gates || file.is_lightx2v || looks_distilled(file);
  file.is_ambiguous = !file.is_distillation && is_named_with(file, "turbo|lightning");
  return file;
}

std::string AdapterFile::stated(const std::string& key) const {
  const auto found = contents.metadata().find(key);
  return found == contents.metadata().end() ? "" : found->second;
}

Json AdapterFile::settings() const {
  Json settings = Json::object();
  for (const auto& [key, text] : contents.metadata()) {
    // Not objects, which may be large and deep: a trainer's tag counts, or a whole workflow.
    Json value = text.starts_with('{') ? Json(text) : Json::parse(text, nullptr, false);
    settings[key] = value.is_discarded() ? Json(text) : std::move(value);
  }
  return settings;
}

std::int64_t AdapterFile::count_keys(std::string_view piece) const {
  return std::ranges::count_if(contents.tensors(),
                               [&](const auto& entry) { return entry.first.find(piece) != std::string::npos; });
}

std::string_view without_prefix(std::string_view key) {
  for (const std::string_view prefix :
       {"base_model.model.", "transformer.", "transformer_ref.", "diffusion_model.", "lora_unet_"}) {
    if (key.starts_with(prefix)) key.remove_prefix(prefix.size());
  }
  return key;
}

}  // namespace backlot::h3
