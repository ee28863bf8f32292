#include "workers/models/h3/pruned_adapter.hpp"

#include <regex>

#include <fmt/core.h>

namespace backlot::h3 {
namespace {

/// For a parameter's name, or an adapter's key in any form.
bool is_of_adaln(const std::string& name) {
  static const std::regex layer{"(adaln_proj|norm_out)[._]linear"};
  return std::regex_search(name, layer);
}

}  // namespace

std::int64_t time_width_of(const AdapterFile& file, const TransformerFile& pruned) {
  const auto refuse = [&](const std::string& key, const char* why) {
    tensor::throw_bad_file(file.path, fmt::format("tensor '{}' {}, and the transformer {} is pruned; use a transformer "
                                                  "that is not pruned, or an adapter that was made for this one",
                                                  key, why, pruned.name));
  };
  for (const auto& [key, stored] : file.contents.tensors()) {
    if (key.find("time_embedder") != std::string::npos) refuse(key, "changes the time embedder");
  }
  const std::int64_t rank = pruned.at(curve_table).shape.back();
  std::int64_t width = rank;
  for (const auto& [key, stored] : file.contents.tensors()) {
    const bool is_up = key.find(".lora_B.") != std::string::npos || key.find(".lora_up.") != std::string::npos;
    if (!is_of_adaln(key) || is_up || stored.shape.size() != 2 || stored.shape[1] == rank) continue;
    if (key.ends_with(".set_weight")) refuse(key, "replaces a full AdaLN layer");
    if (!pruned.has_basis())
      refuse(key, "is for a full AdaLN layer, which needs adaln_basis and adaln_mean to convert");
    width = pruned.at(curve_mean).shape.back();
  }
  return width;
}

void project_onto_curve(tensor::Adapter& adapter, const TransformerFile& pruned) {
  const Tensor basis = tensor::view_of(pruned.at(curve_basis), curve_basis).to(at::kFloat);
  const Tensor mean = tensor::view_of(pruned.at(curve_mean), curve_mean).to(at::kFloat);
  for (auto& [parameter, change] : adapter.changes) {
    if (!is_of_adaln(parameter) || !parameter.ends_with(".weight")) continue;
    Tensor& bias = adapter.changes[parameter.substr(0, parameter.rfind('.')) + ".bias"].delta;
    const auto add_to_bias = [&](const Tensor& gain) { bias = bias.defined() ? gain + bias : gain; };
    if (change.down.defined()) {
      const Tensor down = change.down.to(at::kFloat);
      add_to_bias(change.up.to(at::kFloat).mv(down.mv(mean)).mul_(change.scale));
      change.down = down.mm(basis.t());
    }
    if (change.delta.defined()) {
      const Tensor delta = change.delta.to(at::kFloat);
      add_to_bias(delta.mv(mean));
      change.delta = delta.mm(basis.t());
    }
  }
}

}  // namespace backlot::h3
