#include "workers/media/video/assembly/splicer.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "workers/media/video/assembly/continuation.hpp"
#include "workers/media/video/assembly/ramp.hpp"
#include "workers/media/video/mp4_reader.hpp"

namespace backlot {

void Splicer::begin_piece(const Content& file, std::int64_t length, bool is_last) {
  const AVStream& stream = track_.emplace(file, AVMEDIA_TYPE_AUDIO).stream();
  rate_ = stream.codecpar->sample_rate;
  if (rate_ <= 0) throw_damaged("its sound has no rate");
  converter_.emplace(rate_, format_.sample_rate, format_.channels);
  usable_ = length;
  if (stream.codecpar->codec_id == AV_CODEC_ID_AAC) {
    if (stream.duration > 0)
      usable_ = std::min(usable_, av_rescale_q(stream.duration, stream.time_base, {1, format_.sample_rate}));
    // An MP4's sound may stop dead up to 12.5 ms early, and be filled with silence: a click and a hole before the join.
    if (!is_last) usable_ -= std::min<std::int64_t>(format_.sample_rate / 64, usable_ / 2);
  }
  taken_ = 0;
  for (std::vector<float>& channel : past_) channel.clear();
}

std::vector<float> Splicer::interleaved(const AVFrame& frame) const {
  const int channels = format_.channels;
  if (frame.sample_rate != rate_ || frame.ch_layout.nb_channels != channels) {
    throw_damaged(fmt::format("its sound has {} channels at {} Hz, and should have {} at {} Hz",
                              frame.ch_layout.nb_channels, frame.sample_rate, channels, rate_));
  }
  const bool is_planar = frame.format == AV_SAMPLE_FMT_FLTP;
  if (!is_planar && frame.format != AV_SAMPLE_FMT_FLT) throw_damaged("its sound is not in floats");
  std::vector<float> samples;
  for (int i = 0; i < frame.nb_samples; ++i) {
    for (int channel = 0; channel < channels; ++channel) {
      const auto* const plane = reinterpret_cast<const float*>(frame.extended_data[is_planar ? channel : 0]);
      samples.push_back(plane[is_planar ? i : i * channels + channel]);
      if (!std::isfinite(samples.back())) throw_damaged("its sound holds NaN or Inf");
    }
  }
  return samples;
}

void Splicer::decode(std::int64_t count) {
  const int channels = format_.channels;
  while (track_ && std::ssize(waiting_) < count * channels) {
    const AVFrame* const frame = usable_ > 0 ? track_->next() : nullptr;
    if (!frame) {
      track_.reset();
      const Channels rest = continuations();
      for (std::size_t i = 0; i < rest.front().size() * channels; ++i)
        waiting_.push_back(rest[i % channels][i / channels]);
      return;
    }
    // The few samples that the converter holds back at the end are continued, like any that are missing.
    const std::vector<float> samples = converter_.value().convert(interleaved(*frame));
    const std::int64_t length = std::min(std::ssize(samples) / channels, usable_);
    usable_ -= length;
    for (std::int64_t i = 0; i < length * channels; ++i) {
      waiting_.push_back(samples[i]);
      past_[i % channels].push_back(samples[i]);
    }
    for (std::vector<float>& channel : past_) {
      channel.erase(channel.begin(),
                    channel.end() - std::min<std::int64_t>(std::ssize(channel), format_.sample_rate / 20));
    }
  }
}

Splicer::Channels Splicer::continuations() const {
  Channels rest;
  for (const std::vector<float>& channel : past_) rest.push_back(continuation_of(channel, format_.sample_rate));
  return rest;
}

std::vector<float> Splicer::take(std::int64_t count) {
  const int channels = format_.channels;
  decode(count);
  waiting_.resize(std::max(std::ssize(waiting_), count * channels));
  std::vector<float> samples(waiting_.begin(), waiting_.begin() + count * channels);
  waiting_.erase(waiting_.begin(), waiting_.begin() + count * channels);

  const std::int64_t overlap = overhang_.empty() ? 0 : std::ssize(overhang_.front());
  for (std::int64_t i = 0; i < std::min(count, overlap - taken_); ++i) {
    for (int channel = 0; channel < channels; ++channel) {
      float& sample = samples[i * channels + channel];
      sample = std::lerp(overhang_[channel][taken_ + i], sample, ramp(taken_ + i, overlap));
    }
  }
  taken_ += count;
  return samples;
}

void Splicer::end_piece() {
  const std::vector<float> beyond = take(format_.sample_rate / 100);
  overhang_.assign(format_.channels, {});
  for (std::size_t i = 0; i < beyond.size(); ++i) overhang_[i % overhang_.size()].push_back(beyond[i]);
  track_.reset();
  waiting_.clear();
}

}  // namespace backlot
