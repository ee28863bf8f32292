#include "workers/models/h3/adapter_file.hpp"

#include <regex>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"

namespace backlot::h3 {
namespace {

namespace fs = std::filesystem;
using tensor::throw_bad_file;

constexpr double lightx2v_768p_shift = 6;

bool matches(const std::string& text, const char* pattern) {
  return std::regex_search(text, std::regex{pattern, std::regex::icase});
}

/// FastVideo also writes its format for other fine-tunes, and then names them.
bool holds_fast_h3(const AdapterFile& file, bool has_gates) {
  const std::string origin = file.stated("finetuned_model");
  return file.stated("format") == tensor::fastvideo_format &&
         (has_gates || origin.empty() || matches(origin, "fast.?h3"));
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
  AdapterFile file{tensor::AdapterFile::open(path)};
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
  const bool is_lightx2v = comes_from_lightx2v(file);
  if (is_lightx2v) {
    file.why_alpha_is_needed =
        "has the name or the form of LightX2V's Turbo, whose v0.1 needs 8 and would be 16 times too strong without";
  }
  file.is_distillation = file.is_fast_h3 || has_gates || is_lightx2v || looks_distilled(file);
  file.is_ambiguous = !file.is_distillation && is_named_with(file, "turbo|lightning");
  return file;
}

}  // namespace backlot::h3
