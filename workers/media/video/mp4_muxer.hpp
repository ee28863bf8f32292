#pragma once

#include <exception>
#include <memory>

#include "workers/media/ffmpeg.hpp"
#include "workers/media/video/output.hpp"
#include "workers/media/video/tags.hpp"

namespace backlot {

/// Interleaves the packets of a video and an audio encoder into an MP4.
class Mp4Muxer {
public:
  enum class Layout {
    index_first,
    fragments,  ///< An empty index, and then what each end_fragment() writes.
  };

  Mp4Muxer(std::unique_ptr<MediaOutput> output, const AVCodecContext& video, const AVCodecContext& audio,
           const Tags& tags, Layout layout = Layout::index_first);
  Mp4Muxer(const Mp4Muxer&) = delete;
  Mp4Muxer& operator=(const Mp4Muxer&) = delete;

  /// Takes the content of `packet`, which came from `encoder`.
  void write(const AVCodecContext& encoder, AVPacket& packet);

  void end_fragment();

  /// Replaces the tags, which are written with the index.
  void set_tags(const Tags& tags);

  /// Writes the index and commits the output.
  void finish();

private:
  /// One of FFmpeg's views of the output, with its own position.
  struct Cursor {
    Cursor(Mp4Muxer& muxer, bool writes);

    template <class Action>
    int guarded(Action action) noexcept;

    Mp4Muxer& muxer;
    std::int64_t position = 0;
    ffmpeg::Owned<AVIOContext> io;
  };

  void add_stream(const AVCodecContext& encoder);
  void check(int status, std::string_view doing) const;

  std::unique_ptr<MediaOutput> output_;
  /// The output's first error. It cannot be thrown through FFmpeg, which also overlooks some.
  std::exception_ptr output_error_;
  Cursor writer_{*this, true};
  Cursor reader_{*this, false};
  ffmpeg::Owned<AVFormatContext> format_;
};

}  // namespace backlot
