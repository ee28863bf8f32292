#include "workers/models/h3/adapter.hpp"

#include "workers/models/h3/names.hpp"
#include "workers/models/h3/pruned_adapter.hpp"

namespace backlot::h3 {

tensor::Adapter read_adapter(const AdapterFile& file, tensor::AdapterScale& scale, double strength,
                             const DitConfig& config, bool base_has_gates, const TransformerFile* transformer) {
  // DiffSynth alone keeps qkv_proj interleaved.
  const auto own_rows = [&](const std::string& parameter, const Tensor& rows, bool diffsynth) {
    const bool by_head = file.qkv_order ? file.qkv_order == QkvOrder::by_head : diffsynth;
    return diffusers_rows(parameter, rows, by_head ? config.heads : 1);
  };
  const auto objection = [&](const std::string& key) -> std::string_view {
    if (!config.takes_references && key.starts_with("transformer_ref.")) {
      return "is for the Ref2VA transformer, which only the profile h3-ref runs";
    }
    const bool changes_gate = key.find("to_gate_compress") != std::string::npos && !key.ends_with(".set_weight");
    return changes_gate && !base_has_gates ? tensor::matches_no_parameter : "";
  };
  DitConfig made_for = config;
  if (transformer && transformer->is_pruned()) made_for.time_width = time_width_of(file, *transformer);
  tensor::Adapter adapter = tensor::read_adapter(
      file, scale, strength, {dit_parameters(made_for), original_dit_name, original_shape, own_rows, objection});
  if (made_for.time_width != config.time_width) project_onto_curve(adapter, *transformer);
  adapter.always_merged = file.is_fast_h3;
  return adapter;
}

}  // namespace backlot::h3
