#include "workers/models/ltx2/dit.hpp"

#include <ATen/ops/addcmul.h>
#include <ATen/ops/arange.h>

#include "workers/models/ltx2/positions.hpp"

namespace backlot::ltx2 {

/// One stream on its way through the blocks.
class Dit::Flow {
public:
  Flow(const Dit& dit, const Stream& stream, const Layout::Stream& layout, const Tensor& latents, float sigma)
      : stream_{&stream},
        layout_{&layout},
        type_{dit.precisions_.type()},
        norm_{{}, dit.config_.epsilon},
        step_{stream.modulator.at(sigma, layout.held > 0, dit.precisions_.stream_type())},
        x_{stream.in(latents.narrow(0, layout.rows.first, layout.rows.count).to(type_))
               .to(dit.precisions_.stream_type()),
           type_, layout.is_held} {}

  /// The first two lines of a block.
  void attend(std::int64_t block, const Tensor& context, const SelfAttention::Way& way) {
    half_ = &stream_->blocks[block];
    vectors_ = step_.of_block(block);
    x_.add(half_->self(normed(vectors_.self.modulation), layout_->own_angles, way), vectors_.self.gate);
    const auto& [shift, scale] = vectors_.context;
    const Tensor keys = shift.defined() ? at::addcmul(shift, context, scale) : context;
    x_.add(half_->text({normed(vectors_.text.modulation)}, {{keys}}), vectors_.text.gate);
  }

  /// Each stream attends to the other as it was before either did.
  static void exchange(Flow& video, Flow& audio, const tensor::Group* group) {
    Tensor heard = video.half_->other_stream(video.shown(&Vectors::to_video), audio.shown(&Vectors::to_video));
    Tensor seen = audio.half_->other_stream.of_shared_keys(audio.shown(&Vectors::to_audio),
                                                           video.shown(&Vectors::to_audio), group);
    video.x_.add(std::move(heard), video.vectors_.across_gate);
    audio.x_.add(std::move(seen), audio.vectors_.across_gate);
  }

  void feed_forward() {
    x_.add(half_->feed_forward(normed(vectors_.feed_forward.modulation)), vectors_.feed_forward.gate);
  }

  /// The last norm also takes the mean out.
  Tensor velocity() {
    const Tensor x = x_.value().to(at::kFloat);
    x.sub_(x.mean(1, /*keepdim=*/true));
    return stream_->out(norm_modulate(x, {}, {{}, fixed_epsilon}, step_.last, layout_->is_held, type_)).to(at::kFloat);
  }

private:
  tensor::Operand normed(const tensor::Modulation& modulation) {
    return x_.operand(norm_, modulation, stream_->rounding);
  }
  CrossAttention::Rows shown(tensor::Modulation Vectors::*modulation) {
    return {normed(vectors_.*modulation), layout_->across_angles};
  }

  const Stream* stream_;
  const Layout::Stream* layout_;
  at::ScalarType type_;
  tensor::RmsNorm norm_;
  Modulator::Step step_;
  tensor::Residual x_;
  const Half* half_ = nullptr;  ///< These two are the present block's.
  Vectors vectors_;
};

Dit::Dit(const tensor::LayerStore& store, const DitConfig& config, const tensor::Precisions& precisions)
    : config_{config},
      precisions_{precisions},
      video_{load_stream(store, "video")},
      audio_{load_stream(store, "audio")} {}

Dit::Stream Dit::load_stream(const tensor::LayerStore& store, const std::string& name) const {
  const bool is_video = name == "video";
  const std::string prefix = is_video ? "" : "audio_";
  const DitConfig::Stream& sizes = is_video ? config_.video : config_.audio;
  const Side video{config_.video.heads.width(), precisions_.dit_rounding()};
  const Side audio{config_.audio.heads.width()};
  const Side& own = is_video ? video : audio;
  const Heads between{config_.audio.heads.count, config_.audio.heads.size, sizes.heads.gated};

  Stream stream{.rounding = own.rounding,
                .in = store.linear({prefix + "proj_in"}, sizes.channels, own.width),
                .modulator = {store, name, sizes, config_},
                .out = store.linear({prefix + "proj_out"}, own.width, sizes.channels)};
  if (config_.caption_width > 0) {
    const tensor::LayerStore caption = store / (prefix + "caption_projection");
    stream.caption = {caption.linear({"linear_1"}, config_.caption_width, own.width),
                      caption.linear({"linear_2"}, own.width, own.width)};
  }
  for (std::int64_t index = 0; index < config_.layers; ++index) {
    const tensor::LayerStore block = store / "transformer_blocks" / index;
    stream.blocks.push_back(
        {{block / (prefix + "attn1"), sizes.heads, own},
         {block / (prefix + "attn2"), sizes.heads, own, {own.width}},
         {block / (is_video ? "audio_to_video_attn" : "video_to_audio_attn"), between, own, is_video ? audio : video},
         feed_forward_in(block / (prefix + "ff"), own)});
  }
  return stream;
}

Dit::Layout Dit::layout(const Tensor& video_positions, std::int64_t audio_rows, std::int64_t held_video,
                        std::int64_t held_audio, const tensor::Group& group) const {
  const at::Device device = group.device();
  const auto stream = [&](const Tensor& all, tensor::Range rows, std::int64_t held, const std::vector<double>& spans,
                          std::int64_t width) {
    const Tensor positions = all.narrow(0, rows.first, rows.count);
    const double common_span = std::max(config_.video.time_span, config_.audio.time_span);
    return Layout::Stream{
        rows, held, held > 0 ? (at::arange(rows.first, rows.end(), device) < held).to(at::kInt) : Tensor{},
        angles_at(positions, spans, width, config_.rope_theta, device),
        angles_at(positions.narrow(1, 0, 1), {common_span}, config_.audio.heads.width(), config_.rope_theta, device)};
  };
  const std::int64_t rows = video_positions.size(0);
  const bool shared = group.size() > 1 && rows >= group.size();
  return {stream(video_positions, shared ? group.share(rows) : tensor::Range{0, rows}, held_video,
                 {config_.video.time_span, config_.height_span, config_.width_span}, config_.video.heads.width()),
          stream(audio_positions(audio_rows), {0, audio_rows}, held_audio, {config_.audio.time_span},
                 config_.audio.heads.width()),
          shared ? &group : nullptr, rows,
          precisions_.int8_attention ? std::optional{tensor::Tiles::dense(rows, device)} : std::nullopt};
}

Streams Dit::prepare(const Streams& contexts) const {
  return video_.caption && audio_.caption
             ? Streams{(*video_.caption)({contexts.video}), (*audio_.caption)({contexts.audio})}
             : contexts;
}

Streams Dit::velocity(const Streams& latents, float sigma, const Streams& contexts, const Layout& layout,
                      const Weakening& weakening) const {
  const tensor::Group* const group = layout.group;
  Flow video{*this, video_, layout.video, latents.video, sigma};
  Flow audio{*this, audio_, layout.audio, latents.audio, sigma};
  for (std::int64_t block = 0; block < config_.layers; ++block) {
    const bool blind = block == weakening.blind_block;
    video.attend(block, contexts.video,
                 {group, layout.video_rows, layout.int8_tiles ? &*layout.int8_tiles : nullptr, blind});
    audio.attend(block, contexts.audio, {.blind = blind});
    if (!weakening.streams_apart) Flow::exchange(video, audio, group);
    video.feed_forward();
    audio.feed_forward();
  }
  const Tensor mine = video.velocity();
  return {group ? group->all_gather(mine, [&](int rank) { return group->share(layout.video_rows, rank).count; }) : mine,
          audio.velocity()};
}

}  // namespace backlot::ltx2
