#include "workers/models/ltx2/video_vae.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include "scheduler/models/ltx2.hpp"

namespace backlot::ltx2 {
namespace {

using Input = RunningConvolution::Input;

constexpr std::int64_t patch = 4;
constexpr std::int64_t patch_values = 3 * patch * patch;

/// That a level takes at once. More would need more memory, and fewer would copy the waiting ones more often.
constexpr std::int64_t run_frames = 8;

/// A mirror needs two columns.
const tensor::Group* sharing(const tensor::Group& group, std::int64_t columns) {
  return group.size() > 1 && columns >= std::int64_t{2} * group.size() ? &group : nullptr;
}

/// `unit` is how many of its columns make one of the latents'.
Tensor own_columns(const Tensor& video, const tensor::Group* group, std::int64_t unit) {
  if (!group) return video.contiguous();
  const tensor::Range mine = group->share(video.size(2) / unit);
  return video.narrow(2, mine.first * unit, mine.count * unit).contiguous();
}

/// Each cell of the stride becomes one voxel, whose channels are [channel, frame, y, x].
Tensor folded(const Tensor& x, VideoConfig::Stride stride) {
  return x.unflatten(2, {-1, stride.space})
      .unflatten(1, {-1, stride.space})
      .unflatten(0, {-1, stride.time})
      .permute({0, 2, 4, 6, 1, 3, 5})
      .flatten(3);
}

/// Channels along `axis` from the checkpoint's order, in which the cell runs fastest, to that of unfold_voxels.
Tensor for_unfolding(const Tensor& x, int axis, VideoConfig::Stride stride) {
  return x.unflatten(axis, {x.size(axis) / stride.volume(), stride.volume()})
      .transpose(axis, axis + 1)
      .flatten(axis, axis + 1);
}

Tensor settled(const tensor::VoxelSum& sum) {
  Tensor total = at::empty(sum.shape(), sum.options());
  settle_voxels(sum, {}, {}, total);
  return total;
}

}  // namespace

LatentScale LatentScale::load(const tensor::Weights& weights, std::int64_t channels) {
  return {weights.as(at::kFloat).load("latents_mean", {channels}),
          weights.as(at::kFloat).load("latents_std", {channels})};
}

VideoEncoder::VideoEncoder(const tensor::Weights& weights, const VideoConfig& config)
    : config_{config},
      type_{weights.type()},
      first_{VoxelLayer::load(weights / "encoder.conv_in", patch_values, config.encoder.front().width)} {
  const tensor::Weights encoder = weights / "encoder";
  for (std::size_t index = 0; index + 1 < config.encoder.size(); ++index) {
    const VideoConfig::Level& level = config.encoder[index];
    const VideoConfig::Level& next = config.encoder[index + 1];
    const tensor::Weights block = encoder / "down_blocks" / std::ssize(levels_);
    levels_.push_back(
        {Resnet::load(block, level.resnets, level.width),
         VoxelLayer::load(block / "downsamplers.0.conv", level.width, next.width / next.from_before.volume())});
  }
  // The last output is a variance, and nothing is drawn.
  const VideoConfig::Level& middle = config.encoder.back();
  levels_.push_back({Resnet::load(encoder / "mid_block", middle.resnets, middle.width),
                     VoxelLayer::load(encoder / "conv_out", middle.width, config.channels + 1,
                                      [](const Tensor& all) { return all.slice(0, 0, -1); })});
}

Tensor VideoEncoder::operator()(const Tensor& frames, const tensor::Group& group) const {
  const std::int64_t columns = frames.size(2) / cell_pixels;
  const Surroundings surroundings{.causal = true, .mirrors = config_.encoder_mirrors, .group = sharing(group, columns)};
  const auto convolved = [&](const VoxelLayer& layer, Input input, const tensor::VoxelSum& x) {
    return RunningConvolution{layer, input, surroundings}.push(x, /*last=*/true);
  };
  // A patch has x before y.
  const Tensor patches =
      folded(own_columns(frames, surroundings.group, cell_pixels).transpose(1, 2), {1, patch}).transpose(1, 2);
  tensor::VoxelSum x = convolved(first_, Input::as_it_is, {patches.to(type_).contiguous()});
  for (std::size_t index = 0;; ++index) {
    x = RunningResnets{levels_[index].resnets, surroundings}.push(x, /*last=*/true);
    if (index + 1 == levels_.size()) break;
    const auto& [width, resnets, stride, adds_input] = config_.encoder[index + 1];
    Tensor wide = settled(x);
    if (stride.time == 2) wide = at::cat({wide.narrow(0, 0, 1), wide});
    x = {.values = folded(settled(convolved(levels_[index].onward, Input::as_it_is, {wide})), stride).contiguous(),
         .skip = folded(wide, stride).unflatten(3, {width, -1}).mean(4).contiguous()};
  }
  const tensor::VoxelSum last = convolved(levels_.back().onward, Input::activated, x);
  Tensor mine = last.values + last.bias;
  if (!surroundings.group) return mine;
  return group.all_gather(mine.transpose(0, 2), [&](int rank) { return group.share(columns, rank).count; })
      .transpose(0, 2)
      .contiguous();
}

VideoDecoder::VideoDecoder(const tensor::Weights& weights, const VideoConfig& sizes)
    : config{sizes},
      type{weights.type()},
      first{VoxelLayer::load(weights / "decoder.conv_in", sizes.channels, sizes.decoder.front().width)} {
  const tensor::Weights decoder = weights / "decoder";
  const auto count = std::ssize(sizes.decoder);
  for (std::int64_t index = 0; index < count; ++index) {
    const VideoConfig::Level& level = sizes.decoder[index];
    VaeLevel& loaded = levels.emplace_back();
    loaded.resnets = Resnet::load(index == 0 ? decoder / "mid_block" : decoder / "up_blocks" / (index - 1),
                                  level.resnets, level.width);
    if (index + 1 == count) {
      // A stored patch has x before y.
      loaded.onward = VoxelLayer::load(decoder / "conv_out", level.width, patch_values, [](const Tensor& all) {
        return all.unflatten(0, {3, patch, patch}).transpose(1, 2).flatten(0, 2);
      });
    } else {
      const VideoConfig::Level& next = sizes.decoder[index + 1];
      loaded.onward = VoxelLayer::load(decoder / "up_blocks" / index / "upsamplers.0.conv", level.width,
                                       next.width * next.from_before.volume(),
                                       [&](const Tensor& all) { return for_unfolding(all, 0, next.from_before); });
    }
  }
}

ClipDecoder::ClipDecoder(const VideoDecoder& decoder, const tensor::Group& group, const Tensor& raw_latents)
    : decoder_{&decoder},
      group_{&group},
      columns_{raw_latents.size(2)},
      surroundings_{.mirrors = decoder.config.decoder_mirrors, .group = sharing(group, columns_)} {
  for (const VaeLevel& level : decoder.levels) {
    const Input input = &level == &decoder.levels.back() ? Input::activated : Input::as_it_is;
    levels_.push_back({.resnets = {level.resnets, surroundings_}, .onward = {level.onward, input, surroundings_}});
  }
  const Tensor mine = own_columns(raw_latents.to(decoder.type), surroundings_.group, 1);
  const auto runs =
      settled(RunningConvolution{decoder.first, Input::as_it_is, surroundings_}.push({mine}, /*last=*/true))
          .split(run_frames);
  levels_.front().waiting.assign(runs.begin(), runs.end());
}

bool ClipDecoder::finished() const {
  return std::ranges::all_of(levels_, [](const Level& level) { return level.waiting.empty(); });
}

Tensor ClipDecoder::advance() {
  std::size_t index = levels_.size() - 1;
  while (levels_[index].waiting.empty()) --index;
  Level& level = levels_[index];
  tensor::VoxelSum frames{std::move(level.waiting.front())};
  level.waiting.pop_front();
  const bool last = finished();
  frames = level.resnets.push(std::move(frames), last);
  if (index + 1 == levels_.size()) {
    frames = level.onward.push(frames, last);
    return frames.values.size(0) > 0 ? frames.values.add_(frames.bias) : Tensor{};
  }
  if (const Tensor larger = enlarge(index, frames, last); larger.size(0) > 0) {
    const auto runs = larger.tensor_split((larger.size(0) + run_frames - 1) / run_frames);
    levels_[index + 1].waiting.assign(runs.begin(), runs.end());
  }
  return {};
}

Tensor ClipDecoder::enlarge(std::size_t index, const tensor::VoxelSum& frames, bool last) {
  Level& level = levels_[index];
  const auto& [width, resnets, stride, adds_input] = decoder_->config.decoder[index + 1];
  const auto [values, bias, skip, band_scales] = level.onward.push(frames, last, adds_input ? &level.inputs : nullptr);
  if (adds_input) {
    const Tensor inputs = level.inputs.take(values.size(0));
    values.add_(for_unfolding(inputs.repeat({1, 1, 1, values.size(3) / inputs.size(3)}), 3, stride));
  }
  // The first latent frame stands for one picture alone.
  const bool first = values.size(0) > 0 && !std::exchange(level.started, true);
  return tensor::unfold_voxels(values, bias, stride.time, stride.space).slice(0, first ? stride.time - 1 : 0);
}

std::vector<tensor::Blend> ClipDecoder::next() {
  Tensor patches;
  while (!patches.defined()) patches = advance();
  if (surroundings_.group) {
    std::vector<Tensor> sent(group_->size());
    std::vector<Tensor> parts(group_->size());
    sent.front() = patches;
    for (int rank = 0; group_->rank() == 0 && rank < group_->size(); ++rank) {
      parts[rank] = patches.new_empty(
          {patches.size(0), patches.size(1), group_->share(columns_, rank).count * cell_pixels / patch, patch_values});
    }
    group_->exchange(std::move(sent), parts).finish();
    if (group_->rank() == 0) patches = at::cat(parts, 2);
  }
  if (group_->rank() != 0) return {};

  const auto whole = [&](int axis) { return tensor::Tiling{{0}, static_cast<int>(patches.size(axis) * patch)}; };
  return {{.rows = whole(1),
           .columns = whole(2),
           .source = {patches.unflatten(3, {3, 1, patch, patch}).unsqueeze(0), {0, patches.size(0)}},
           .mean = {0.5F, 0.5F, 0.5F},
           .deviation = {0.5F, 0.5F, 0.5F}}};
}

}  // namespace backlot::ltx2
