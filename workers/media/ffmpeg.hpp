#pragma once

// FFmpeg's headers, owners for its handles, and its errors. Only sources in this folder include this.

#include <memory>
#include <string>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
}

namespace backlot::ffmpeg {

struct Free {
  void operator()(AVCodecContext* codec) const { avcodec_free_context(&codec); }
  void operator()(AVFormatContext* format) const { avformat_free_context(format); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(AVIOContext* io) const {
    av_freep(static_cast<void*>(&io->buffer));
    avio_context_free(&io);
  }
};

template <class Handle>
using Owned = std::unique_ptr<Handle, Free>;

/// Takes what one of FFmpeg's allocators returned.
template <class Handle>
Owned<Handle> own(Handle* handle) {
  if (!handle) throw std::bad_alloc{};
  return Owned<Handle>{handle};
}

/// Keeps FFmpeg's log off stderr, for the whole process, and forgets what this thread has logged.
void capture_log();

bool has_logged_error();

/// The first error that FFmpeg has logged on this thread since capture_log(), or else the meaning of `status`.
std::string explain(int status);

/// Throws the group's "encoder_failed" if `status` is an error.
void check_encoding(int status, std::string_view doing);

}  // namespace backlot::ffmpeg
