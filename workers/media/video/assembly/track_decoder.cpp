#include "workers/media/video/assembly/track_decoder.hpp"

#include <algorithm>
#include <span>

#include "scheduler/base/cores.hpp"
#include "workers/media/video/mp4_reader.hpp"

namespace backlot {

TrackDecoder::TrackDecoder(Content file, AVMediaType type) : file_{std::move(file)} {
  constexpr int buffer_bytes = 64 * 1024;
  ffmpeg::capture_log();
  auto* const buffer = static_cast<std::uint8_t*>(av_malloc(buffer_bytes));
  if (!buffer) throw std::bad_alloc{};
  io_ = ffmpeg::own(avio_alloc_context(buffer, buffer_bytes, 0, this, read, nullptr, seek));
  const bool is_master = file_.read(0, 4) == "\x1a\x45\xdf\xa3";
  AVFormatContext* input = ffmpeg::own(avformat_alloc_context()).release();
  input->pb = io_.get();
  const int status = avformat_open_input(&input, "", av_find_input_format(is_master ? "matroska" : "mp4"), nullptr);
  input_.reset(input);
  check(status);

  for (AVStream* each : std::span{input->streams, input->nb_streams}) {
    if (!stream_ && each->codecpar->codec_type == type) stream_ = each;
    if (each != stream_) each->discard = AVDISCARD_ALL;
  }
  const AVCodecID sound = is_master ? AV_CODEC_ID_PCM_F32LE : AV_CODEC_ID_AAC;
  if (!stream_ || stream_->codecpar->codec_id != (type == AVMEDIA_TYPE_VIDEO ? AV_CODEC_ID_H264 : sound)) {
    throw_damaged("it does not have the picture and the sound that this server writes");
  }
}

int TrackDecoder::read(void* self, std::uint8_t* room, int size) {
  TrackDecoder& track = *static_cast<TrackDecoder*>(self);
  try {
    const auto count =
        static_cast<int>(track.file_.read(track.position_, size).copy(reinterpret_cast<char*>(room), size));
    track.position_ += count;
    return count > 0 ? count : AVERROR_EOF;
  } catch (...) {
    track.read_error_ = std::current_exception();
    return AVERROR(EIO);
  }
}

std::int64_t TrackDecoder::seek(void* self, std::int64_t offset, int whence) {
  TrackDecoder& track = *static_cast<TrackDecoder*>(self);
  if (whence == AVSEEK_SIZE) return track.file_.size();
  if (whence != SEEK_SET || offset < 0) return AVERROR(EINVAL);
  return track.position_ = offset;
}

void TrackDecoder::open_decoder() {
  const int threads = std::min(4, Cores::here().usable());
  decoder_ = ffmpeg::own(avcodec_alloc_context3(avcodec_find_decoder(stream_->codecpar->codec_id)));
  check(avcodec_parameters_to_context(decoder_.get(), stream_->codecpar));
  decoder_->pkt_timebase = stream_->time_base;
  decoder_->err_recognition = AV_EF_EXPLODE;  // Report damage rather than conceal it.
  decoder_->thread_count = threads;
  ffmpeg::check_encoding(avcodec_open2(decoder_.get(), nullptr, nullptr), "opening a decoder");
}

bool TrackDecoder::skip() {
  do {
    av_packet_unref(packet_.get());
    const int status = av_read_frame(input_.get(), packet_.get());
    if (status == AVERROR_EOF && !read_error_) return false;
    check(status);
  } while (packet_->stream_index != stream_->index);
  if ((packet_->flags & AV_PKT_FLAG_CORRUPT) != 0) throw_damaged("a packet is incomplete");
  return true;
}

const AVFrame* TrackDecoder::next() {
  if (!decoder_) open_decoder();
  int status = 0;
  while ((status = avcodec_receive_frame(decoder_.get(), frame_.get())) == AVERROR(EAGAIN)) {
    check(avcodec_send_packet(decoder_.get(), skip() ? packet_.get() : nullptr));
  }
  if (status == AVERROR_EOF) return nullptr;
  check(status);
  if (frame_->decode_error_flags != 0) throw_damaged("a frame does not decode");
  return frame_.get();
}

void TrackDecoder::check(int status) const {
  if (read_error_) std::rethrow_exception(read_error_);
  if (status == AVERROR(ENOMEM)) throw std::bad_alloc{};
  if (status < 0) throw_damaged(ffmpeg::explain(status));
}

}  // namespace backlot
