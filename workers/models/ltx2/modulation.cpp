#include "workers/models/ltx2/modulation.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

namespace backlot::ltx2 {
namespace {

constexpr std::int64_t time_features = 256;

}  // namespace

Modulator::Modulator(const tensor::LayerStore& store, const std::string& stream, const DitConfig::Stream& sizes,
                     const DitConfig& config)
    : type_{store.type()}, gate_time_factor_{config.gate_time_factor} {
  const std::int64_t width = sizes.heads.width();
  const std::string prefix = stream == "audio" ? "audio_" : "";
  const auto embedder = [&](const std::string& name, std::int64_t vectors) {
    const tensor::LayerStore own = store / name;
    return Embedder{own.linear({"emb.timestep_embedder.linear_1"}, time_features, width),
                    own.linear({"emb.timestep_embedder.linear_2"}, width, width),
                    own.linear({"linear"}, width, vectors * width)};
  };
  const auto tables = [&](const std::string& name, std::int64_t vectors) {
    std::vector<Tensor> all(config.layers);
    for (std::int64_t block = 0; block < config.layers; ++block)
      all[block] = (store / "transformer_blocks" / block).values(name, {vectors, width});
    return at::stack(all).unsqueeze(2);
  };

  const std::int64_t own_vectors = sizes.modulates_text ? 9 : 6;
  own_ = embedder(prefix + "time_embed", own_vectors);
  own_tables_ = tables(prefix + "scale_shift_table", own_vectors);
  if (sizes.modulates_text) {
    context_ = embedder(prefix + "prompt_adaln", 2);
    context_tables_ = tables(prefix + "prompt_scale_shift_table", 2);
  }
  across_ = embedder("av_cross_attn_" + stream + "_scale_shift", 4);
  across_gate_ = embedder("av_cross_attn_" + stream + (stream == "audio" ? "_v2a_gate" : "_a2v_gate"), 1);
  across_tables_ = tables(stream + "_a2v_cross_attn_scale_shift_table", 5);
  last_table_ = store.values(prefix + "scale_shift_table", {2, width});
}

std::pair<Tensor, Tensor> Modulator::embed(const Embedder& embedder, const Tensor& timesteps) const {
  const Tensor angles = tensor::angles(timesteps.unsqueeze(1), time_features / 2, 10000);
  const Tensor embedding =
      embedder.second(at::silu(embedder.first(at::cat({angles.cos(), angles.sin()}, 1).to(type_))));
  const Tensor vectors = embedder.vectors(at::silu(embedding)).unflatten(1, {-1, embedding.size(1)});
  return {embedding.to(at::kFloat), vectors.transpose(0, 1).to(at::kFloat)};
}

Modulator::Step Modulator::at(float sigma, bool holds_rows, at::ScalarType stream_type) const {
  const Tensor timesteps = last_table_.new_zeros({holds_rows ? 2 : 1});
  const Tensor moving = timesteps.narrow(0, 0, 1).fill_(1000 * sigma);
  const auto [embedding, own] = embed(own_, timesteps);
  // Held rows have the timestep 0 between the streams too, as in DreamVerse. Lightricks' code gives their gate the
  // others' timestep, and diffusers by default gives it to all five vectors.
  const Tensor across =
      at::cat({embed(across_, timesteps).second, embed(across_gate_, timesteps * gate_time_factor_).second});

  Step step{.own = (own_tables_ + own).to(stream_type).contiguous(),
            .across = (across_tables_ + across).to(stream_type).contiguous(),
            .last = {last_table_[0] + embedding, last_table_[1] + embedding}};
  if (context_tables_.defined()) {
    const Tensor context = context_tables_ + embed(context_, moving).second;
    context.select(1, 1).add_(1);
    step.context = context.to(type_);
  }
  return step;
}

// A shift comes before its scale, but not between the streams.
Vectors Modulator::Step::of_block(std::int64_t index) const {
  const auto mine = own[index].unbind();
  const auto between = across[index].unbind();
  Vectors vectors{.self = {{mine[0], mine[1]}, mine[2]},
                  .to_video = {between[1], between[0]},
                  .to_audio = {between[3], between[2]},
                  .across_gate = between[4],
                  .feed_forward = {{mine[3], mine[4]}, mine[5]}};
  if (context.defined()) {
    vectors.text = {{mine[6], mine[7]}, mine[8]};
    vectors.context = {context[index][0], context[index][1]};
  }
  return vectors;
}

}  // namespace backlot::ltx2
