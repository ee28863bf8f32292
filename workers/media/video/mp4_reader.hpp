#pragma once

#include <filesystem>
#include <string_view>

#include "workers/media/ffmpeg.hpp"
#include "workers/media/video/tags.hpp"

namespace backlot {

/// Reads the packets of one of our own MP4 files, without decoding them. Stream 0 is the picture and 1 the sound.
/// Throws the request's "unreadable_clip".
class Mp4Reader {
public:
  explicit Mp4Reader(const std::filesystem::path& file);
  /// For a fragmented file in memory, which must outlive the reader.
  explicit Mp4Reader(std::string_view bytes);
  Mp4Reader(const Mp4Reader&) = delete;

  const AVStream& picture() const { return *input_->streams[0]; }
  const AVStream& sound() const { return *input_->streams[1]; }
  Tags tags() const;

  /// False at the end.
  bool read(AVPacket& packet);

private:
  struct Close {
    void operator()(AVFormatContext* input) const { avformat_close_input(&input); }
  };

  void open(const std::string& url);

  std::string_view unread_;
  ffmpeg::Owned<AVIOContext> io_;
  std::unique_ptr<AVFormatContext, Close> input_;
};

[[noreturn]] void throw_damaged(std::string_view how);

}  // namespace backlot
