#include "workers/media/video/encoders.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

extern "C" {
#include <libavutil/imgutils.h>
#include <libavutil/opt.h>
}

namespace backlot {
namespace {

using ffmpeg::check_encoding;
using ffmpeg::own;
using ffmpeg::Owned;

constexpr int audio_bit_rate = 192'000;
constexpr int max_crf = 51;

Owned<AVCodecContext> new_encoder(const std::string& name, AVMediaType type) {
  const AVCodec* const codec = avcodec_find_encoder_by_name(name.c_str());
  if (!codec || codec->type != type) {
    refuse_encoding(fmt::format("this FFmpeg has no {} encoder '{}'; `ffmpeg -encoders` lists those that it has",
                                av_get_media_type_string(type), name));
  }
  auto encoder = own(avcodec_alloc_context3(codec));
  encoder->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  return encoder;
}

void set_option(AVCodecContext& encoder, const char* name, const std::string& value) {
  check_encoding(av_opt_set(&encoder, name, value.c_str(), AV_OPT_SEARCH_CHILDREN),
                 fmt::format("setting {}={} for {}", name, value, encoder.codec->name));
}

/// The codec's options, and how many threads it may start unless they say so. No codec sees a quota by itself.
std::map<std::string, std::string> with_threads(const PictureCodec& codec, Size size, const Cores& cores) {
  std::map<std::string, std::string> options = codec.options;
  int threads = 0;  // As many as suit the machine.
  if (cores.is_rationed() && codec.name == "libx265") {
    // Its "threads" are the frames under way, which it derives from this.
    std::string& parameters = options["x265-params"];
    parameters = fmt::format("pools={}{}{}", cores.usable(), parameters.empty() ? "" : ":", parameters);
  } else if (cores.is_rationed()) {
    constexpr int rows_for_a_thread = 32;  // More threads would only wait for each other.
    constexpr int most_in_ffmpeg = 64;
    threads = std::min({cores.usable(), std::max(1, size.height / rows_for_a_thread), most_in_ffmpeg});
  }
  options.emplace("threads", std::to_string(threads));
  return options;
}

std::int32_t top_24_bits(float sample) {
  constexpr long full_scale = 1 << 23;
  return static_cast<std::int32_t>(std::min(std::lround(sample * full_scale), full_scale - 1) * 256);
}

/// No frame means that the stream has ended.
void send(AVCodecContext& encoder, const AVFrame* frame, const PacketSink& sink) {
  const char* const doing = encoder.codec_type == AVMEDIA_TYPE_VIDEO ? "encoding the picture" : "encoding the sound";
  check_encoding(avcodec_send_frame(&encoder, frame), doing);
  for (const auto packet = own(av_packet_alloc());;) {
    const int status = avcodec_receive_packet(&encoder, packet.get());
    if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) return;
    check_encoding(status, doing);
    sink(*packet);
  }
}

}  // namespace

void refuse_encoding(std::string message) { throw Failure{Blame::group, errc::encoder_failed, std::move(message)}; }

PictureCodec PictureCodec::of(const EncoderSettings& settings) {
  if (settings.crf < 0 || settings.crf > max_crf) {
    refuse_encoding(fmt::format("the crf must be from 0 to {}, not {}", max_crf, settings.crf));
  }
  PictureCodec codec{.name = settings.codec, .options = settings.options};
  codec.options.emplace("crf", std::to_string(settings.crf));
  codec.options.emplace("preset", settings.preset);
  // With a thread for its lookahead, x264 leaks a frame in about one clip in a thousand.
  if (settings.codec == "libx264") codec.options.emplace("x264-params", "sync-lookahead=0");
  return codec;
}

PictureEncoder::PictureEncoder(Size size, int fps, const PictureCodec& codec, const Cores& cores) {
  if (size.width <= 0 || size.height <= 0 || size.width % 2 != 0 || size.height % 2 != 0) {
    refuse_encoding(fmt::format("cannot encode {}x{}: both sides must be even and positive", size.width, size.height));
  }
  codec_ = new_encoder(codec.name, AVMEDIA_TYPE_VIDEO);
  codec_->codec_tag = codec.tag;
  codec_->width = size.width;
  codec_->height = size.height;
  codec_->sample_aspect_ratio = {1, 1};
  codec_->time_base = {1, fps};
  codec_->framerate = {fps, 1};
  codec_->pix_fmt = codec.pixel_format;
  codec_->color_range = AVCOL_RANGE_MPEG;
  codec_->colorspace = AVCOL_SPC_BT709;
  codec_->color_primaries = AVCOL_PRI_BT709;
  codec_->color_trc = AVCOL_TRC_BT709;
  codec_->chroma_sample_location = codec.chroma_location;
  for (const auto& [name, value] : with_threads(codec, size, cores)) set_option(*codec_, name.c_str(), value);
  check_encoding(avcodec_open2(codec_.get(), nullptr, nullptr),
                 fmt::format("opening {} for {}x{}", codec.name, size.width, size.height));
}

void PictureEncoder::encode(std::span<const std::uint8_t> pixels, const PacketSink& sink) {
  const std::size_t frame_bytes = av_image_get_buffer_size(codec_->pix_fmt, codec_->width, codec_->height, 1);
  if (pixels.size() % frame_bytes != 0) {
    refuse_encoding(
        fmt::format("{} bytes are not whole frames of {}x{}", pixels.size(), codec_->width, codec_->height));
  }
  const auto picture = own(av_frame_alloc());
  for (; !pixels.empty(); pixels = pixels.subspan(frame_bytes)) {
    av_image_fill_arrays(picture->data, picture->linesize, pixels.data(), codec_->pix_fmt, codec_->width,
                         codec_->height, 1);
    encode(*picture, sink);
  }
}

void PictureEncoder::encode(const AVFrame& picture, const PacketSink& sink) {
  // The frame owns no buffer, so FFmpeg copies what it needs to keep.
  const auto frame = own(av_frame_alloc());
  std::ranges::copy(picture.data, frame->data);
  std::ranges::copy(picture.linesize, frame->linesize);
  frame->format = codec_->pix_fmt;
  frame->width = codec_->width;
  frame->height = codec_->height;
  frame->sample_aspect_ratio = codec_->sample_aspect_ratio;
  // ProRes states these in every frame.
  frame->color_range = codec_->color_range;
  frame->colorspace = codec_->colorspace;
  frame->color_primaries = codec_->color_primaries;
  frame->color_trc = codec_->color_trc;
  frame->pts = frames_++;
  send(*codec_, frame.get(), sink);
}

void PictureEncoder::finish(const PacketSink& sink) {
  if (frames_ == 0) refuse_encoding("the clip has no frames");
  send(*codec_, nullptr, sink);
}

SoundEncoder::SoundEncoder(MediaFormat format, SoundCodec codec)
    : codec_{new_encoder(codec.name, AVMEDIA_TYPE_AUDIO)}, waiting_(format.channels) {
  codec_->sample_fmt = codec.sample_format;
  codec_->sample_rate = format.sample_rate;
  codec_->time_base = {1, format.sample_rate};
  codec_->bit_rate = audio_bit_rate;
  av_channel_layout_default(&codec_->ch_layout, format.channels);
  // The default coder's search only pays at low bit rates.
  if (codec_->codec_id == AV_CODEC_ID_AAC) set_option(*codec_, "aac_coder", "fast");
  check_encoding(avcodec_open2(codec_.get(), nullptr, nullptr), fmt::format("opening the {} encoder", codec.name));
}

void SoundEncoder::encode(std::span<const float> samples, const PacketSink& sink) {
  if (samples.empty() || samples.size() % waiting_.size() != 0) {
    refuse_encoding(fmt::format("{} samples are not {} channels of sound", samples.size(), waiting_.size()));
  }
  if (!std::ranges::all_of(samples, [](float sample) { return std::isfinite(sample); })) {
    throw Failure{Blame::group, errc::non_finite_output, "the sound holds NaN or Inf"};
  }
  const std::size_t length = samples.size() / waiting_.size();
  for (std::size_t channel = 0; channel < waiting_.size(); ++channel) {
    std::ranges::transform(samples.subspan(channel * length, length), std::back_inserter(waiting_[channel]),
                           [](float sample) { return std::clamp(sample, -1.0F, 1.0F); });
  }
  encode_waiting(packet_length(), sink);
}

void SoundEncoder::encode_interleaved(std::span<const float> samples, const PacketSink& sink) {
  if (samples.empty()) return;
  const std::size_t channels = waiting_.size();
  std::vector<float> planar(samples.size());
  for (std::size_t i = 0; i < samples.size(); ++i)
    planar[i % channels * (samples.size() / channels) + i / channels] = samples[i];
  encode(planar, sink);
}

void SoundEncoder::finish(const PacketSink& sink, std::int64_t least_samples) {
  for (std::vector<float>& channel : waiting_) channel.resize(std::max(std::ssize(channel), least_samples - encoded_));
  encode_waiting(1, sink);
  send(*codec_, nullptr, sink);
}

void SoundEncoder::fill(AVFrame& frame, std::int64_t start) const {
  const std::size_t channels = waiting_.size();
  for (std::size_t channel = 0; channel < channels; ++channel) {
    const auto samples = std::span{waiting_[channel]}.subspan(start, frame.nb_samples);
    if (frame.format == AV_SAMPLE_FMT_FLTP) {
      std::ranges::copy(samples, reinterpret_cast<float*>(frame.data[channel]));
    } else if (frame.format == AV_SAMPLE_FMT_FLT) {
      for (std::size_t i = 0; i < samples.size(); ++i)
        reinterpret_cast<float*>(frame.data[0])[i * channels + channel] = samples[i];
    } else {
      for (std::size_t i = 0; i < samples.size(); ++i)
        reinterpret_cast<std::int32_t*>(frame.data[0])[i * channels + channel] = top_24_bits(samples[i]);
    }
  }
}

void SoundEncoder::encode_waiting(std::int64_t least_samples, const PacketSink& sink) {
  const std::int64_t length = std::ssize(waiting_[0]);
  std::int64_t start = 0;
  while (length - start >= least_samples) {
    const auto frame = own(av_frame_alloc());
    frame->format = codec_->sample_fmt;
    frame->nb_samples = static_cast<int>(std::min(packet_length(), length - start));
    frame->pts = encoded_ + start;
    av_channel_layout_default(&frame->ch_layout, codec_->ch_layout.nb_channels);
    check_encoding(av_frame_get_buffer(frame.get(), 0), "allocating sound");
    fill(*frame, start);
    start += frame->nb_samples;
    send(*codec_, frame.get(), sink);
  }
  for (std::vector<float>& channel : waiting_) channel.erase(channel.begin(), channel.begin() + start);
  encoded_ += start;
}

}  // namespace backlot
