#include "workers/models/h3/transformer_file.hpp"

#include <cmath>
#include <regex>

#include <fmt/ranges.h>

#include "workers/engine/weights.hpp"
#include "workers/models/h3/adapter_file.hpp"
#include "workers/models/h3/file_forms.hpp"
#include "workers/models/h3/names.hpp"

namespace backlot::h3 {
namespace {

using tensor::throw_bad_file;

constexpr const char* rope_buffer = "rope.inv_freq";
constexpr const char* pass_its_checkpoint =
    "pass the checkpoint that the file belongs to, such as --model MiniMaxAI/MiniMax-H3";

/// The first group of the match, if there is one.
std::optional<std::string> found_in(const std::string& text, const char* pattern) {
  std::smatch match;
  if (!std::regex_search(text, match, std::regex{pattern, std::regex::icase})) return std::nullopt;
  return match.str(1);
}

/// FastVideo's header names the folder that the weights came from, and DeepBeepMeep's the partition.
std::optional<bool> is_for_references(const AdapterFile& file) {
  if (file.stated("source") == "transformer_ref") return true;
  for (const std::string& evidence : {file.stated("partition"), file.path.filename().string()}) {
    const bool references = found_in(evidence, "ref2v|omniref").has_value();
    if (references != found_in(evidence, "fl2v").has_value()) return references;
  }
  return std::nullopt;
}

QkvOrder order_of(const AdapterFile& header, const TransformerFile& file) {
  if (header.qkv_order) return *header.qkv_order;
  const bool from_shards = !header.stated("repo_id").empty() && !header.stated("partition").empty();
  if (!from_shards) return QkvOrder::stacked;
  // That header is known to go with MiniMax's order only where nothing else was changed.
  if (!file.is_pruned() && file.int8_runs.empty() && header.stated("config").empty()) return QkvOrder::by_head;
  throw_bad_file(file.path,
                 R"(its header is DeepBeepMeep's and its form is ComfyUI's, which differ in how the rows of qkv_proj )"
                 R"(lie, and the wrong order gives noise; in --config, set the profile's qkv-layout to "stacked" if )"
                 R"(ComfyUI runs the file, and otherwise to "interleaved")");
}

std::int64_t size_of(const TransformerFile& file, const std::string& tensor, std::size_t axis) {
  const Shape& shape = file.at(tensor).shape;
  if (axis < shape.size() && shape[axis] > 0) return shape[axis];
  throw_bad_file(file.path, fmt::format("tensor '{}' has shape [{}], which no MiniMax-H3 has; fetch the file again",
                                        tensor, fmt::join(shape, ", ")));
}

std::int64_t count_blocks(const TransformerFile& file, const std::string& prefix) {
  std::int64_t count = 1;
  while (file.tensors.contains(fmt::format("{}{}.norm1.weight", prefix, count))) ++count;
  return count;
}

/// The base of the file's rotary frequencies. It is the config's if they agree as well as 16 bits can.
double rope_theta_of(const TransformerFile& file, const DitConfig& config) {
  const std::int64_t count = config.rope_frequencies;
  if (!file.tensors.contains(rope_buffer) || count < 2) return config.rope_theta;
  const auto slowest = tensor::view_of(file.at(rope_buffer), rope_buffer).min().item<double>();
  if (!(slowest > 0)) throw_bad_file(file.path, fmt::format("'{}' is damaged; fetch the file again", rope_buffer));
  const double theta = std::pow(slowest, -static_cast<double>(count) / static_cast<double>(count - 1));
  return std::abs(theta / config.rope_theta - 1) < 0.01 ? config.rope_theta : theta;
}

/// Every tensor that the file must hold.
std::map<std::string, Shape> expected_tensors(const TransformerFile& file, const DitConfig& config) {
  const bool gated = has_all_gates(file.path, config.layers, [&](const std::string& name) {
    return file.tensors.contains(original_dit_name(name));
  });
  std::map<std::string, Shape> expected;
  for (const auto& [name, shape] : dit_parameters(config)) {
    if (!gated && name.ends_with("to_gate_compress.weight")) continue;
    const std::string stored = original_dit_name(name);
    const std::int64_t rows = (expected[stored] = original_shape(name, shape)).front();
    if (file.int8_runs.contains(stored)) expected[stored + "_scale"] = {rows, 1};
  }
  if (file.is_pruned()) expected[curve_table] = {config.curve_points, config.time_width};
  if (file.is_pruned() && file.has_basis()) {
    expected[curve_mean] = {size_of(file, curve_mean, 0)};
    expected[curve_basis] = {config.time_width, size_of(file, curve_mean, 0)};
  }
  if (file.tensors.contains(rope_buffer)) expected[rope_buffer] = {config.rope_frequencies};
  return expected;
}

}  // namespace

TransformerFile TransformerFile::open(const std::filesystem::path& path, std::optional<QkvOrder> order) {
  TransformerFile file{.path = path, .tensors = dit_tensors_in(path)};
  // A header and a name say the same things of a merged file as of an adapter.
  const AdapterFile header = AdapterFile::open(path);
  file.int8_runs = take_int8_markers(header, file.tensors);
  file.name = header.name;
  file.qkv_order = order ? *order : order_of(header, file);
  file.takes_references = is_for_references(header);
  file.is_fast_h3 = header.count_keys("to_gate_compress") > 0 || found_in(path.filename(), "fast.?h3");
  file.is_distilled = file.is_fast_h3 || header.is_distillation;
  file.is_ambiguous = !file.is_distilled && header.is_ambiguous;
  // A trainer's "epoch_10_step_3000" or "h3_step1300" names no count, but "8step_768p" does.
  const char* const count = R"((?:^|\D)(\d\d?)[-_]?(?:step|nfe)(?!s?[-_]?\d+(?![\dp])))";
  file.named_steps = std::stoi(found_in(path.filename(), count).value_or("0"));
  file.sampling = header.sampling;
  if (!file.is_fast_h3) return file;

  if (file.takes_references.value_or(false)) {
    throw_bad_file(path,
                   "it is FastH3 for references (Omni), which is not supported; use a Ref2VA file of Comfy-Org's");
  }
  file.takes_references = false;
  return file;
}

const tensor::StoredTensor& TransformerFile::at(const std::string& tensor) const {
  if (const auto found = tensors.find(tensor); found != tensors.end()) return found->second;
  throw_bad_file(path, fmt::format("tensor '{}' is missing; give a whole transformer, not one of its shards", tensor));
}

DitConfig TransformerFile::sizes() const {
  DitConfig config{.layers = count_blocks(*this, "blocks."),
                   .refiner_layers = count_blocks(*this, "token_refiner.blocks."),
                   .width = size_of(*this, "blocks.0.norm1.weight", 0),
                   .ffn_width = size_of(*this, "blocks.0.mlp.fc2.weight", 1),
                   .head_size = size_of(*this, "blocks.0.attn.q_norm.weight", 0)};
  config.heads = std::max<std::int64_t>(1, size_of(*this, "blocks.0.attn.out_proj.weight", 1) / config.head_size);
  if (tensors.contains(rope_buffer)) config.rope_frequencies = size_of(*this, rope_buffer, 0);
  config.rope_theta = rope_theta_of(*this, config);
  if (6 * config.rope_frequencies > config.head_size) {
    throw_bad_file(path, "its heads are too small for their rotation; give a checkpoint that has its config.json");
  }
  if (is_pruned()) return config;
  config.time_features = size_of(*this, "time_embedder.proj_in.weight", 1);
  config.time_hidden_width = size_of(*this, "time_embedder.proj_in.weight", 0);
  config.time_width = size_of(*this, "time_embedder.proj_out.weight", 0);
  return config;
}

DitConfig TransformerFile::fitted(DitConfig config) const {
  if (is_pruned()) {
    config.curve_points = std::max<std::int64_t>(2, size_of(*this, curve_table, 0));
    config.time_width = size_of(*this, curve_table, 1);
  }
  const std::map<std::string, Shape> expected = expected_tensors(*this, config);
  for (const auto& [tensor, shape] : expected) {
    if (at(tensor).shape == shape) continue;
    throw_bad_file(path, fmt::format("tensor '{}' has shape [{}], but the checkpoint calls for [{}]; {}", tensor,
                                     fmt::join(at(tensor).shape, ", "), fmt::join(shape, ", "), pass_its_checkpoint));
  }
  for (const auto& [tensor, stored] : tensors) {
    if (expected.contains(tensor)) continue;
    throw_bad_file(path, fmt::format("tensor '{}' is no part of this model's transformer, and the file would not run "
                                     "as it was meant to without it; {}",
                                     tensor, use_a_known_form));
  }
  if (const double theta = rope_theta_of(*this, config); theta != config.rope_theta) {
    throw_bad_file(path, fmt::format("its '{}' has a base of {:g}, but the checkpoint's rope_theta is {:g}; {}",
                                     rope_buffer, theta, config.rope_theta, pass_its_checkpoint));
  }
  return config;
}

std::vector<std::string> TransformerFile::losses() const {
  std::vector<std::string> all;
  if (is_pruned()) all.emplace_back("pruned_transformer");
  if (!int8_runs.empty()) all.emplace_back("int8_transformer");
  return all;
}

}  // namespace backlot::h3
