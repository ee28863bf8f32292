#pragma once

#include <exception>
#include <memory>

#include "workers/media/ffmpeg.hpp"
#include "workers/media/video/output.hpp"
#include "workers/media/video/tags.hpp"

namespace backlot {

/// Interleaves the packets of a video and an audio encoder into one file.
class Muxer {
public:
  enum class Layout {
    mp4,            ///< With its index at the front.
    mp4_fragments,  ///< An empty index, and then what each end_fragment() writes.
    quicktime,      ///< With its index at the end: it is for editors, and too large to move along.
    matroska,
    webm,
    wav,
  };

  /// Only a WAV has no `video`.
  Muxer(std::unique_ptr<MediaOutput> output, const AVCodecContext* video, const AVCodecContext& audio, const Tags& tags,
        Layout layout = Layout::mp4);
  Muxer(const Muxer&) = delete;
  Muxer& operator=(const Muxer&) = delete;

  /// Takes the content of `packet`, which came from `encoder`.
  void write(const AVCodecContext& encoder, AVPacket& packet);

  void end_fragment();

  /// Replaces an MP4's tags, which are written with the index.
  void set_tags(const Tags& tags);

  /// Writes the index and commits the output.
  void finish();

private:
  /// One of FFmpeg's views of the output, with its own position.
  struct Cursor {
    Cursor(Muxer& muxer, bool writes);

    template <class Action>
    int guarded(Action action) noexcept;

    Muxer& muxer;
    std::int64_t position = 0;
    ffmpeg::Owned<AVIOContext> io;
  };

  void set_movie_options(int time_scale);
  void add_stream(const AVCodecContext& encoder);
  void check(int status, std::string_view doing) const;

  Layout layout_;
  std::unique_ptr<MediaOutput> output_;
  /// The output's first error. It cannot be thrown through FFmpeg, which also overlooks some.
  std::exception_ptr output_error_;
  Cursor writer_{*this, true};
  Cursor reader_{*this, false};
  ffmpeg::Owned<AVFormatContext> format_;
};

}  // namespace backlot
