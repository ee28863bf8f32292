#include "workers/models/h3/sources.hpp"

#include <cmath>

#include <c10/util/accumulate.h>

#include "workers/engine/merge.hpp"
#include "workers/models/h3/names.hpp"
#include "workers/models/h3/transformer_weights.hpp"

namespace backlot::h3 {
namespace {

using tensor::Home;

bool has(const std::string& name, std::string_view piece) { return name.find(piece) != std::string::npos; }

/// Presents the original layout as the diffusers one.
class OriginalLayout final : public tensor::WeightSource {
public:
  using Rename = std::string (*)(const std::string&);

  OriginalLayout(Sources::Source stored, Rename rename, std::int64_t heads, QkvOrder order = QkvOrder::by_head)
      : stored_{std::move(stored)}, rename_{rename}, heads_{heads}, stacked_{order == QkvOrder::stacked} {}

  bool has(const std::string& name) override { return stored_->has(rename_(name)); }

  Tensor read(const std::string& name, at::IntArrayRef shape, Home home) override {
    return diffusers_rows(name, stored_->read(rename_(name), original_shape(name, shape.vec()), home), turns());
  }

  tensor::Fetch defer(const std::string& name, at::IntArrayRef shape) override {
    return [name, turns = turns(), original = stored_->defer(rename_(name), original_shape(name, shape.vec()))](
               at::Device device, at::ScalarType type) { return diffusers_rows(name, original(device, type), turns); };
  }

  std::optional<tensor::Int8Weight> in_int8(const std::string& name, at::IntArrayRef shape) override {
    const auto original = stored_->in_int8(rename_(name), original_shape(name, shape.vec()));
    if (!original) return std::nullopt;
    return {{diffusers_rows(name, original->values, turns()), diffusers_rows(name, original->scales, turns())}};
  }

  std::string fingerprint() const override { return stored_->fingerprint() + (stacked_ ? " stacked" : ""); }

private:
  std::int64_t turns() const { return stacked_ ? 1 : heads_; }

  Sources::Source stored_;
  Rename rename_;
  std::int64_t heads_;
  bool stacked_;
};

tensor::Normal plausible(const std::string& name, at::IntArrayRef shape) {
  if (name.starts_with("encoder.") && name.ends_with("alpha")) return {1, 0.1};
  if (name.ends_with("filter")) return {1.0 / shape.back(), 0.01};
  // Gains that leave the sound audible, and seldom clipped.
  if (name.ends_with("weight_g")) return {has(name, "resblocks") ? 0.3 : has(name, "conv_post") ? 0.6 : 1, 0.01};
  if (shape.size() > 1) return {0, 1 / std::sqrt(c10::multiply_integers(shape.slice(1)))};
  return {has(name, "norm") && name.ends_with("weight") ? 1.0 : 0.0, 0.1};
}

}  // namespace

Sources Sources::stored(const Checkpoint& checkpoint, const ModelConfig& config, const Opener& open,
                        at::Device device) {
  const bool original = checkpoint.layout == Layout::original;
  const auto open_video = [&]() -> Source {
    Source stored = open(checkpoint.video_weights());
    if (!original) return stored;
    return std::make_unique<OriginalLayout>(std::move(stored), original_video_name, config.video.heads);
  };
  Sources sources{open(checkpoint.text_weights()),
                  checkpoint.file ? transformer_weights(checkpoint.file, device) : open(checkpoint.dit_weights()),
                  open_video(), open(checkpoint.audio_weights())};
  if (original || checkpoint.file) {
    sources.dit = std::make_unique<OriginalLayout>(std::move(sources.dit), original_dit_name, config.dit.heads,
                                                   checkpoint.qkv_order);
  }
  if (checkpoint.takes_references()) {
    sources.reference_video = open_video();
    sources.reference_audio = open(checkpoint.audio_weights());
  }
  return sources;
}

Sources Sources::random(at::Device device, bool gates) {
  const auto source = [&] { return tensor::random_weights(device, plausible); };
  return {source(), tensor::random_weights(device, plausible, gates), source(), source(), source(), source()};
}

Sources Sources::of(const Plan& plan, at::Device device) {
  Sources sources = plan.synthetic ? random(device, plan.sparse)
                                   : stored(plan.checkpoint, plan.config, tensor::stored_weights, device);
  for (const auto& adapter : plan.adapters()) {
    sources.dit = tensor::merged_weights(std::move(sources.dit), adapter, device);
  }
  return sources;
}

}  // namespace backlot::h3
