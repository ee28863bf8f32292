#include "workers/media/recording/decoder/container.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include <fmt/core.h>

#include "scheduler/base/cores.hpp"

namespace backlot::recording {
namespace {

constexpr const char* allowed_formats = "mov,matroska,avi,wav,aiff,mp3,aac,flac,ogg";
constexpr const char* allowed_codecs =
    "h264,hevc,vp8,vp9,libdav1d,libaom-av1,mpeg4,mjpeg,prores,dnxhd,ffv1,theora,png,qtrle,rawvideo,"
    "aac,mp3,mp3float,mp2,mp2float,flac,alac,vorbis,opus,ac3,eac3,amrnb,amrwb,adpcm_ms,adpcm_ima_wav,pcm_u8,pcm_s8,"
    "pcm_s16le,pcm_s16be,pcm_s24le,pcm_s24be,pcm_s32le,pcm_s32be,pcm_f32le,pcm_f32be,pcm_f64le,pcm_alaw,pcm_mulaw";
constexpr const char* usual_formats = "send an MP4, MOV, WebM, Matroska, AVI, WAV, AIFF, MP3, M4A, AAC, FLAC or Ogg";

int open_nothing(AVFormatContext*, AVIOContext**, const char*, int, AVDictionary**) { return AVERROR(EPERM); }

const char* track_name(const AVStream& stream) {
  return stream.codecpar->codec_type == AVMEDIA_TYPE_VIDEO ? "picture" : "sound";
}

[[noreturn]] void refuse_damaged(const AVStream& stream, std::string_view reason) {
  refuse(fmt::format("the file's {} is damaged or cut short ({}); export it again", track_name(stream), reason));
}

ffmpeg::Owned<AVCodecContext> open_decoder(const AVStream& stream) {
  const int threads = std::min(4, Cores::here().usable());
  const AVCodecParameters& coded = *stream.codecpar;
  if (std::int64_t{coded.width} * coded.height > max_recording_pixels) {
    refuse(fmt::format("the video is {}x{}, and the limit is {} pixels, which is 8K; export it smaller", coded.width,
                       coded.height, max_recording_pixels));
  }
  const AVCodec* const codec = avcodec_find_decoder(coded.codec_id);
  auto decoder = ffmpeg::own(avcodec_alloc_context3(codec));
  const int copied = avcodec_parameters_to_context(decoder.get(), &coded);
  decoder->codec_whitelist = av_strdup(allowed_codecs);
  decoder->pkt_timebase = stream.time_base;
  decoder->max_pixels = 2L * max_recording_pixels;  // FFmpeg counts its padding.
  decoder->thread_count = threads;
  if (copied >= 0 && avcodec_open2(decoder.get(), codec, nullptr) >= 0) return decoder;
  refuse(fmt::format("the file's {} is in {}, which is not read here; export it with H.264 and AAC", track_name(stream),
                     avcodec_get_name(coded.codec_id)));
}

/// One pass of a decoder over a stream.
class Pass {
public:
  Pass(const AVStream& stream, const std::function<bool(const AVFrame&)>& take)
      : stream_{stream}, take_{take}, decoder_{open_decoder(stream)} {}

  /// No packet means that the file has ended. False once `take` has had enough.
  bool feed(const AVPacket* packet) {
    if (packet && is_video() && (packet->flags & AV_PKT_FLAG_CORRUPT) != 0)
      refuse_damaged(stream_, "a frame is incomplete");
    if (packet && packet->pts != AV_NOPTS_VALUE) {
      reached_ = std::max(reached_, seconds_into(stream_, packet->pts + packet->duration));
    }
    note(avcodec_send_packet(decoder_.get(), packet));
    for (int status = 0; (status = avcodec_receive_frame(decoder_.get(), frame_.get())) != AVERROR(EAGAIN);) {
      if (status == AVERROR_EOF) break;
      note(status);
      if (status < 0) continue;
      if (is_video() && frame_->decode_error_flags != 0) refuse_damaged(stream_, "a frame does not decode");
      has_frames_ = true;
      if (!take_(*frame_)) return false;
    }
    return true;
  }

  bool has_frames() const { return has_frames_; }
  double reached() const { return reached_; }

private:
  bool is_video() const { return stream_.codecpar->codec_type == AVMEDIA_TYPE_VIDEO; }

  /// Ordinary sound files have tags or padding that look like a bad packet or two.
  void note(int status) {
    constexpr int stray_packets = 3;
    if (status == AVERROR(ENOMEM)) throw std::bad_alloc{};
    if (status < 0 && (is_video() || ++bad_packets_ > stray_packets)) refuse_damaged(stream_, ffmpeg::explain(status));
  }

  const AVStream& stream_;
  const std::function<bool(const AVFrame&)>& take_;
  ffmpeg::Owned<AVCodecContext> decoder_;
  ffmpeg::Owned<AVFrame> frame_ = ffmpeg::own(av_frame_alloc());
  int bad_packets_ = 0;
  bool has_frames_ = false;
  double reached_ = 0;
};

}  // namespace

Container::Container(const Task& task) : offset_{task.offset}, bytes_{task.bytes} {
  constexpr int buffer_bytes = 1 << 16;
  ffmpeg::capture_log();
  io_ = ffmpeg::own(avio_alloc_context(static_cast<std::uint8_t*>(av_malloc(buffer_bytes)), buffer_bytes, 0, this, read,
                                       nullptr, move));
  format_ = ffmpeg::own(avformat_alloc_context()).release();
  format_->pb = io_.get();
  format_->io_open = open_nothing;
  format_->protocol_whitelist = av_strdup("none");
  format_->format_whitelist = av_strdup(allowed_formats);
  format_->codec_whitelist = av_strdup(allowed_codecs);
  if (const int status = avformat_open_input(&format_, "", nullptr, nullptr); status < 0) refuse_format(status);

  std::vector<AVDictionary*> options(format_->nb_streams);
  for (AVDictionary*& each : options) av_dict_set_int(&each, "max_pixels", 2L * max_recording_pixels, 0);
  avformat_find_stream_info(format_, options.data());  // What it cannot find out shows when a stream is decoded.
  for (AVDictionary*& each : options) av_dict_free(&each);
}

Container::~Container() { avformat_close_input(&format_); }

void Container::refuse_format(int status) {
  std::array<char, 1024> room{};
  position_ = 0;
  const std::string_view start{
      room.data(),
      static_cast<std::size_t>(std::max(0, read(this, reinterpret_cast<std::uint8_t*>(room.data()), room.size())))};
  for (const std::string_view mark : {"#EXTM3U", "ffconcat", "<MPD", "[playlist]", "<playlist", "<smil"}) {
    if (start.find(mark) == std::string_view::npos) continue;
    refuse("the file is a playlist, which only points to other files; send the video or the sound itself");
  }
  if (start.empty()) refuse("the file is empty");
  if (start.find("<html") != std::string_view::npos)
    refuse("the file is a web page; send the video or the sound itself");
  const std::string reason = ffmpeg::explain(status);
  if (reason.find("whitelist") != std::string::npos || status == AVERROR(EINVAL) ||
      reason.starts_with("Invalid data")) {
    refuse(fmt::format("the file is in no format that is read here; {}", usual_formats));
  }
  refuse(fmt::format("the file is damaged or cut short ({}); export it again", reason));
}

int Container::read(void* self, std::uint8_t* room, int size) {
  Container& file = *static_cast<Container*>(self);
  const std::int64_t wanted = std::min<std::int64_t>(size, file.bytes_ - file.position_);
  const ssize_t count = wanted > 0 ? ::pread(file_fd, room, wanted, file.offset_ + file.position_) : 0;
  if (count <= 0) return AVERROR_EOF;
  file.position_ += count;
  return static_cast<int>(count);
}

std::int64_t Container::move(void* self, std::int64_t offset, int whence) {
  Container& file = *static_cast<Container*>(self);
  if (whence == AVSEEK_SIZE) return file.bytes_;
  const std::int64_t from = whence == SEEK_CUR ? file.position_ : whence == SEEK_END ? file.bytes_ : 0;
  if (offset < -from || offset > INT64_MAX - from) return AVERROR(EINVAL);
  return file.position_ = from + offset;
}

AVStream* Container::stream(AVMediaType type) const {
  AVStream* chosen = nullptr;
  for (AVStream* each : std::span{format_->streams, format_->nb_streams}) {
    if (each->codecpar->codec_type != type || (each->disposition & AV_DISPOSITION_ATTACHED_PIC) != 0) continue;
    // A phone's spatial sound is a second track, in a codec of its own.
    const auto rank = [](const AVStream* stream) {
      return std::pair{stream->codecpar->codec_id != AV_CODEC_ID_NONE,
                       (stream->disposition & AV_DISPOSITION_DEFAULT) != 0};
    };
    if (!chosen || rank(each) > rank(chosen)) chosen = each;
  }
  return chosen;
}

double Container::seconds() const { return std::max(0.0, static_cast<double>(format_->duration) / AV_TIME_BASE); }

void Container::seek(const AVStream& stream, double seconds) {
  const double ticks = (seconds - seconds_into(stream, 0)) / av_q2d(stream.time_base);
  av_seek_frame(format_, stream.index, std::llround(ticks), AVSEEK_FLAG_BACKWARD);
}

bool Container::decode(AVStream& stream, const std::function<bool(const AVFrame&)>& take) {
  for (AVStream* each : std::span{format_->streams, format_->nb_streams}) {
    if (each != &stream) each->discard = AVDISCARD_ALL;
  }
  Pass pass{stream, take};
  const auto packet = ffmpeg::own(av_packet_alloc());
  int status = 0;
  for (; (status = av_read_frame(format_, packet.get())) >= 0; av_packet_unref(packet.get())) {
    if (packet->stream_index == stream.index && !pass.feed(packet.get())) return true;
  }
  if (!pass.feed(nullptr)) return true;
  if (!pass.has_frames()) {
    refuse(
        fmt::format("the file has a track for its {0}, but the {0} is not in it; if it points to other files, export "
                    "it as one that is self-contained",
                    track_name(stream)));
  }

  // Only Matroska gives no stream a length, and then the longest has the file's.
  const bool is_stated = format_->duration_estimation_method != AVFMT_DURATION_FROM_BITRATE;
  const double own = stream.duration > 0 ? static_cast<double>(stream.duration) * av_q2d(stream.time_base) : 0;
  const double stated = own == 0 && ffmpeg::has_logged_error() ? seconds() : own;
  constexpr double slack_seconds = 0.5;
  if (is_stated && pass.reached() > 0 && pass.reached() + slack_seconds < stated) {
    refuse_damaged(stream, fmt::format("it ends after {:.1f} of its {:.1f} s", pass.reached(), stated));
  }
  return false;
}

double seconds_into(const AVStream& stream, std::int64_t timestamp) {
  const std::int64_t start = stream.start_time == AV_NOPTS_VALUE ? 0 : stream.start_time;
  return (static_cast<double>(timestamp) - static_cast<double>(start)) * av_q2d(stream.time_base);
}

}  // namespace backlot::recording
