#include "workers/media/rate_converter.hpp"

extern "C" {
#include <libavutil/opt.h>
#include <libswresample/swresample.h>
}

#include "workers/media/ffmpeg.hpp"

namespace backlot {

void RateConverter::Free::operator()(SwrContext* context) const { swr_free(&context); }

RateConverter::RateConverter(int from, int to, int channels) : channels_{channels} {
  if (from == to) return;
  constexpr int taps = 64;  // Twice the default, which dulls the top octave.
  AVChannelLayout layout{};
  av_channel_layout_default(&layout, channels);
  SwrContext* context = nullptr;
  ffmpeg::check_encoding(
      swr_alloc_set_opts2(&context, &layout, AV_SAMPLE_FMT_FLT, to, &layout, AV_SAMPLE_FMT_FLT, from, 0, nullptr),
      "starting a resampler");
  context_.reset(context);
  av_opt_set_int(context, "filter_size", taps, 0);
  ffmpeg::check_encoding(swr_init(context), "starting a resampler");
}

std::vector<float> RateConverter::convert(std::span<const float> samples) {
  if (!context_ || samples.empty()) return {samples.begin(), samples.end()};
  return run(samples.data(), static_cast<int>(samples.size()) / channels_);
}

std::vector<float> RateConverter::finish() { return context_ ? run(nullptr, 0) : std::vector<float>{}; }

std::vector<float> RateConverter::run(const float* samples, int count) {
  const int room = swr_get_out_samples(context_.get(), count);
  ffmpeg::check_encoding(room, "resampling");
  std::vector<float> converted(static_cast<std::size_t>(room + 1) * channels_);
  const auto* in = reinterpret_cast<const std::uint8_t*>(samples);
  auto* out = reinterpret_cast<std::uint8_t*>(converted.data());
  const int made = swr_convert(context_.get(), &out, room + 1, samples ? &in : nullptr, count);
  ffmpeg::check_encoding(made, "resampling");
  converted.resize(static_cast<std::size_t>(made) * channels_);
  return converted;
}

}  // namespace backlot
