#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include <fmt/core.h>

extern "C" {
#include <libswresample/swresample.h>
}

#include "workers/media/recording/decoder/container.hpp"

/// What is done to any sound that has been decoded.
namespace backlot::recording {

/// To planar floats at the frame's own rate. Mono stays mono, since libswresample would copy it at 0.707.
class Mixer {
public:
  explicit Mixer(int most_channels) : most_channels_{most_channels} {}
  Mixer(const Mixer&) = delete;
  Mixer& operator=(const Mixer&) = delete;
  ~Mixer() { swr_free(&context_); }

  ffmpeg::Owned<AVFrame> operator()(const AVFrame& frame) {
    const auto in = ffmpeg::own(av_frame_clone(&frame));
    if (in->ch_layout.order == AV_CHANNEL_ORDER_UNSPEC)
      av_channel_layout_default(&in->ch_layout, in->ch_layout.nb_channels);
    auto out = ffmpeg::own(av_frame_alloc());
    out->format = AV_SAMPLE_FMT_FLTP;
    out->sample_rate = in->sample_rate;
    av_channel_layout_default(&out->ch_layout, std::min(in->ch_layout.nb_channels, most_channels_));
    if (swr_convert_frame(context_, out.get(), in.get()) >= 0) return out;
    swr_close(context_);  // The layout may have changed.
    if (swr_convert_frame(context_, out.get(), in.get()) >= 0) return out;
    refuse(fmt::format("the sound's {} channels cannot be mixed down; export it in stereo", in->ch_layout.nb_channels));
  }

private:
  int most_channels_;
  SwrContext* context_ = swr_alloc();
};

inline void check_rate(int rate, int earlier) {
  constexpr int lowest_rate = 1000;
  constexpr int highest_rate = 768'000;
  if (earlier != 0 && rate != earlier) refuse("the sound changes its sample rate midway; export it again at one rate");
  if (rate >= lowest_rate && rate <= highest_rate) return;
  refuse(fmt::format("the sound has {} samples a second; export it with {} to {}", rate, lowest_rate, highest_rate));
}

inline void check_finite(std::span<const float> samples) {
  if (std::ranges::all_of(samples, [](float sample) { return std::isfinite(sample); })) return;
  refuse("the sound holds samples that are not numbers; export it again");
}

}  // namespace backlot::recording
