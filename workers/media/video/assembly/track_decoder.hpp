#pragma once

#include <exception>

#include "scheduler/base/content.hpp"
#include "workers/media/ffmpeg.hpp"

namespace backlot {

/// Decodes one track of a master, or of one of our own MP4s. Two of them may read the same file, each at its own pace.
/// Throws the request's "unreadable_clip", or what reading the file throws.
class TrackDecoder {
public:
  TrackDecoder(Content file, AVMediaType type);
  TrackDecoder(const TrackDecoder&) = delete;
  TrackDecoder& operator=(const TrackDecoder&) = delete;

  const AVStream& stream() const { return *stream_; }

  /// Null at the end. It is valid until the next call.
  const AVFrame* next();
  /// In place of next(): passes over a packet without decoding it. False at the end.
  bool skip();

private:
  struct Close {
    void operator()(AVFormatContext* input) const { avformat_close_input(&input); }
  };

  static int read(void* self, std::uint8_t* room, int size);
  static std::int64_t seek(void* self, std::int64_t offset, int whence);
  void open_decoder();
  void check(int status) const;

  Content file_;
  std::int64_t position_ = 0;
  std::exception_ptr read_error_;  ///< It cannot be thrown through FFmpeg.
  ffmpeg::Owned<AVIOContext> io_;
  std::unique_ptr<AVFormatContext, Close> input_;
  AVStream* stream_ = nullptr;
  ffmpeg::Owned<AVCodecContext> decoder_;
  ffmpeg::Owned<AVPacket> packet_ = ffmpeg::own(av_packet_alloc());
  ffmpeg::Owned<AVFrame> frame_ = ffmpeg::own(av_frame_alloc());
};

}  // namespace backlot
