#include "workers/models/ltx2/connectors.hpp"

#include <cmath>

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>

#include "workers/models/ltx2/positions.hpp"

namespace backlot::ltx2 {

Connectors::Connectors(const tensor::Weights& weights, const ConnectorsConfig& config, const GemmaConfig& text)
    : config_{config}, type_{weights.type()} {
  const auto projection = [&](const std::string& name, std::int64_t width) {
    return tensor::Linear::load(weights / name, text.width * (text.layers() + 1), width,
                                config.projection_bias ? tensor::Bias::yes : tensor::Bias::no);
  };
  const tensor::Linear common =
      config.projects_each_stream ? tensor::Linear{} : projection("text_proj_in", config.video.heads.width());
  const auto load = [&](const std::string& name, const ConnectorsConfig::Stream& sizes) {
    const std::int64_t width = sizes.heads.width();
    const tensor::LayerStore store = tensor::LayerStore{weights} / (name + "_connector");
    Connector connector{.projection = common,
                        .registers = store.values("learnable_registers", {sizes.registers, width})};
    if (config.projects_each_stream) {
      connector.projection = projection(name + "_text_proj_in", width);
      connector.gain = std::sqrt(static_cast<double>(width) / static_cast<double>(text.width));
    }
    for (std::int64_t index = 0; index < sizes.layers; ++index) {
      const tensor::LayerStore block = store / "transformer_blocks" / index;
      connector.blocks.push_back({{block / "attn1", sizes.heads, {width}}, feed_forward_in(block / "ff", {width})});
    }
    return connector;
  };
  video_ = load("video", config.video);
  audio_ = load("audio", config.audio);
}

Streams Connectors::operator()(const Tensor& states) const {
  const Tensor features = features_of(states).transpose(1, 2).flatten(1);  // The state runs fastest.
  return {connect(video_, features), connect(audio_, features)};
}

Tensor Connectors::features_of(const Tensor& states) const {
  if (config_.projects_each_stream)
    return tensor::plain::norm_modulate(states, {}, {{}, fixed_epsilon}, {}, {}, at::kFloat);
  const Tensor range = states.amax({0, 2}, /*keepdim=*/true) - states.amin({0, 2}, /*keepdim=*/true);
  return 8 * (states - states.mean(at::IntArrayRef{0, 2}, /*keepdim=*/true)) / (range + fixed_epsilon);
}

Tensor Connectors::connect(const Connector& connector, const Tensor& features) const {
  const at::Device device = features.device();
  const Tensor prompt = connector.projection((features * connector.gain).to(type_));
  const Tensor rest = at::arange(prompt.size(0), text_rows, device).remainder(connector.registers.size(0));
  tensor::Residual x{at::cat({prompt, connector.registers.index_select(0, rest)}), type_};

  const Tensor positions = at::arange(text_rows, at::kFloat).unsqueeze(1);
  const Tensor angles = angles_at(positions, {config_.rope_span}, prompt.size(1), config_.rope_theta, device);
  const tensor::RmsNorm norm{{}, fixed_epsilon};
  for (const auto& [attention, feed_forward] : connector.blocks) {
    x.add(attention(x.operand(norm), angles, {}));
    x.add(feed_forward(x.operand(norm)));
  }
  return x.norm(norm);
}

}  // namespace backlot::ltx2
