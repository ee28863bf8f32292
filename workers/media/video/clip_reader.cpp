#include "workers/media/video/clip_reader.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include <fmt/core.h>

extern "C" {
#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>
#include <libswresample/swresample.h>
#include <libswscale/swscale.h>
}

#include "scheduler/base/error.hpp"
#include "workers/media/ffmpeg.hpp"

namespace backlot {
namespace {

using ffmpeg::own;
using ffmpeg::Owned;

struct Close {
  void operator()(AVFormatContext* input) const { avformat_close_input(&input); }
  void operator()(SwsContext* scaler) const { sws_freeContext(scaler); }
  void operator()(SwrContext* resampler) const { swr_free(&resampler); }
};

void check(int status, std::string_view doing) {
  if (status >= 0) return;
  throw Failure{Blame::request, errc::unreadable_clip, fmt::format("{}: {}", doing, ffmpeg::explain(status))};
}

std::unique_ptr<AVFormatContext, Close> open_input(const std::filesystem::path& path) {
  AVDictionary* options = nullptr;
  av_dict_set(&options, "protocol_whitelist", "file", 0);
  AVFormatContext* opened = nullptr;
  // Without the prefix, a name with a colon in it would be taken for a URL.
  const int status = avformat_open_input(&opened, ("file:" + path.string()).c_str(), nullptr, &options);
  av_dict_free(&options);
  check(status, "opening " + path.string());
  std::unique_ptr<AVFormatContext, Close> input{opened};
  check(avformat_find_stream_info(opened, nullptr), "reading " + path.string());
  return input;
}

std::string tag(const AVFormatContext& input, const char* name) {
  const AVDictionaryEntry* const entry = av_dict_get(input.metadata, name, nullptr, 0);
  return entry ? entry->value : "";
}

std::string container_of(const AVFormatContext& input) {
  const std::string names = input.iformat->name;
  const std::string first = names.substr(0, names.find(','));
  // One demuxer reads both MP4 and QuickTime.
  const std::string brand = tag(input, "major_brand");
  return first == "mov" && !brand.empty() && !brand.starts_with("qt") ? "mp4" : first;
}

class TrackReader {
public:
  explicit TrackReader(const AVStream& stream) : stream_{stream} {}
  virtual ~TrackReader() = default;

  int index() const { return stream_.index; }

  /// No packet means that the file has ended.
  void decode(const AVPacket* packet) {
    if (!decoder_) open();
    check(avcodec_send_packet(decoder_.get(), packet), doing());
    packets_ += packet != nullptr;
    for (;;) {
      const int status = avcodec_receive_frame(decoder_.get(), frame_.get());
      if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) break;
      check(status, doing());
      if (frame_->decode_error_flags != 0) check(AVERROR_INVALIDDATA, doing());
      const std::int64_t time = frame_->best_effort_timestamp;
      take(*frame_, time == AV_NOPTS_VALUE ? 0 : seconds(time));
    }
    if (const int indexed = avformat_index_get_entries_count(&stream_); !packet && packets_ < indexed) {
      throw Failure{Blame::request, errc::unreadable_clip,
                    fmt::format("the file ends after {} of its {} {} packets", packets_, indexed, kind())};
    }
  }

protected:
  virtual void take(const AVFrame& frame, double time) = 0;

  const AVStream& stream() const { return stream_; }
  double seconds(std::int64_t ticks) const { return static_cast<double>(ticks) * av_q2d(stream_.time_base); }
  std::string doing() const { return fmt::format("decoding the {}", kind()); }

private:
  const char* kind() const { return av_get_media_type_string(stream_.codecpar->codec_type); }

  void open() {
    const AVCodec* const codec = avcodec_find_decoder(stream_.codecpar->codec_id);
    check(codec ? 0 : AVERROR_DECODER_NOT_FOUND, doing());
    auto decoder = own(avcodec_alloc_context3(codec));
    check(avcodec_parameters_to_context(decoder.get(), stream_.codecpar), doing());
    decoder->pkt_timebase = stream_.time_base;
    decoder->err_recognition = AV_EF_EXPLODE;  // Report damage rather than conceal it.
    check(avcodec_open2(decoder.get(), nullptr, nullptr), doing());
    decoder_ = std::move(decoder);
  }

  const AVStream& stream_;
  Owned<AVCodecContext> decoder_;
  Owned<AVFrame> frame_ = own(av_frame_alloc());
  int packets_ = 0;
};

class VideoReader final : public TrackReader {
public:
  VideoReader(const AVStream& stream, VideoTrack& track, const ClipListener& listener)
      : TrackReader{stream}, track_{track}, listener_{listener} {
    const AVCodecParameters& stated = *stream.codecpar;
    track.codec = avcodec_get_name(stated.codec_id);
    track.size = {stated.width, stated.height};
    const char* const pixel_format = av_get_pix_fmt_name(static_cast<AVPixelFormat>(stated.format));
    track.pixel_format = pixel_format ? pixel_format : "unknown";
    track.bt709 = stated.color_space == AVCOL_SPC_BT709 && stated.color_primaries == AVCOL_PRI_BT709 &&
                  stated.color_trc == AVCOL_TRC_BT709 && stated.color_range == AVCOL_RANGE_MPEG;
  }

private:
  void take(const AVFrame& frame, double time) override {
    if (track_.frames++ == 0) {
      track_.start = track_.end = time;
      track_.size = {frame.width, frame.height};
    } else {
      track_.longest_frame = std::max(track_.longest_frame, time - last_time_);
      track_.rate = (track_.frames - 1) / (time - track_.start);
      track_.end = time + 1 / track_.rate;
    }
    last_time_ = time;

    const auto [width, height] = track_.size;
    scaler_.reset(sws_getCachedContext(scaler_.release(), frame.width, frame.height,
                                       static_cast<AVPixelFormat>(frame.format), width, height, AV_PIX_FMT_YUV420P,
                                       SWS_BILINEAR, nullptr, nullptr, nullptr));
    check(scaler_ ? 0 : AVERROR(EINVAL), doing());
    const auto converted = own(av_frame_alloc());
    converted->format = AV_PIX_FMT_YUV420P;
    converted->width = width;
    converted->height = height;
    check(av_frame_get_buffer(converted.get(), 0), doing());
    check(sws_scale(scaler_.get(), frame.data, frame.linesize, 0, frame.height, converted->data, converted->linesize),
          doing());
    pixels_.resize(av_image_get_buffer_size(AV_PIX_FMT_YUV420P, width, height, 1));
    av_image_copy_to_buffer(pixels_.data(), static_cast<int>(pixels_.size()), converted->data, converted->linesize,
                            AV_PIX_FMT_YUV420P, width, height, 1);
    listener_.frame(track_.size, pixels_);
  }

  VideoTrack& track_;
  const ClipListener& listener_;
  double last_time_ = 0;
  std::unique_ptr<SwsContext, Close> scaler_;
  std::vector<std::uint8_t> pixels_;
};

class AudioReader final : public TrackReader {
public:
  AudioReader(const AVStream& stream, AudioTrack& track, const ClipListener& listener)
      : TrackReader{stream}, track_{track}, listener_{listener} {
    track.codec = avcodec_get_name(stream.codecpar->codec_id);
    track.sample_rate = stream.codecpar->sample_rate;
    track.channels = stream.codecpar->ch_layout.nb_channels;
  }

private:
  void take(const AVFrame& frame, double time) override {
    if (!resampler_) {
      track_.start = time;
      resampler_.reset(swr_alloc());
    }
    const auto converted = own(av_frame_alloc());
    converted->format = AV_SAMPLE_FMT_FLT;
    converted->sample_rate = frame.sample_rate;
    // Matroska counts its channels without naming them, which the resampler would take for a change.
    const auto named = own(av_frame_clone(&frame));
    if (named->ch_layout.order == AV_CHANNEL_ORDER_UNSPEC) {
      av_channel_layout_default(&named->ch_layout, frame.ch_layout.nb_channels);
    }
    check(av_channel_layout_copy(&converted->ch_layout, &named->ch_layout), doing());
    check(swr_convert_frame(resampler_.get(), converted.get(), named.get()), doing());

    // FFmpeg 5 drops the lead-in of an AAC track, but not the padding of its last packet.
    std::int64_t count = converted->nb_samples;
    if (stream().nb_frames > 0 && stream().duration > 0) {
      const double left = track_.start + seconds(stream().duration) - time;
      count = std::clamp<std::int64_t>(std::llround(left * frame.sample_rate), 0, count);
    }
    if (count == 0) return;
    track_.end = time + static_cast<double>(count) / frame.sample_rate;
    const auto* const samples = reinterpret_cast<const float*>(converted->data[0]);
    listener_.samples({samples, samples + count * frame.ch_layout.nb_channels});
  }

  AudioTrack& track_;
  const ClipListener& listener_;
  std::unique_ptr<SwrContext, Close> resampler_;
};

}  // namespace

ClipContents read_clip(const std::filesystem::path& path, const ClipListener& listener) {
  ffmpeg::capture_log();
  const auto input = open_input(path);
  ClipContents clip{.container = container_of(*input),
                    .comment = tag(*input, "comment"),
                    .duration = static_cast<double>(std::max<std::int64_t>(input->duration, 0)) / AV_TIME_BASE};

  std::vector<std::unique_ptr<TrackReader>> readers;
  for (const AVStream* stream : std::span{input->streams, input->nb_streams}) {
    if (stream->disposition & AV_DISPOSITION_ATTACHED_PIC) continue;
    if (stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO && !clip.video) {
      readers.push_back(std::make_unique<VideoReader>(*stream, clip.video.emplace(), listener));
    } else if (stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO && !clip.audio) {
      readers.push_back(std::make_unique<AudioReader>(*stream, clip.audio.emplace(), listener));
    }
  }

  if (listener.skip_to > 0) {
    check(av_seek_frame(input.get(), -1, std::llround(listener.skip_to * AV_TIME_BASE), AVSEEK_FLAG_BACKWARD),
          "seeking");
  }

  // Damage does not end the reading: the rest of the file still has something to tell.
  const auto noting_damage = [&](auto action) {
    try {
      action();
    } catch (const Failure& failure) {
      if (clip.damage.empty()) clip.damage = failure.what();
    }
  };
  const auto packet = own(av_packet_alloc());
  int status = 0;
  while ((status = av_read_frame(input.get(), packet.get())) >= 0) {
    for (const auto& reader : readers) {
      if (reader->index() == packet->stream_index) noting_damage([&] { reader->decode(packet.get()); });
    }
    av_packet_unref(packet.get());
    if (listener.has_enough && listener.has_enough()) return clip;
  }
  if (status != AVERROR_EOF) noting_damage([&] { check(status, "reading the file"); });
  for (const auto& reader : readers) noting_damage([&] { reader->decode(nullptr); });
  return clip;
}

}  // namespace backlot
