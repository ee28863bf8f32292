#pragma once

#include <functional>

#include "workers/media/ffmpeg.hpp"
#include "workers/media/recording/task.hpp"

namespace backlot::recording {

/// A client's file, which is all that FFmpeg may read: it has no way to open another, or a URL.
class Container {
public:
  explicit Container(const Task& task);
  Container(const Container&) = delete;
  Container& operator=(const Container&) = delete;
  ~Container();

  /// The one that a player would choose. Null if there is none: a song's cover is no video.
  AVStream* stream(AVMediaType type) const;
  double seconds() const;

  /// Goes to the last keyframe before that many seconds into the stream, if the file allows it.
  void seek(const AVStream& stream, double seconds);

  /// Hands over the stream's frames until `take` returns false, and returns whether it did. One pass uses it up.
  bool decode(AVStream& stream, const std::function<bool(const AVFrame&)>& take);

private:
  static int read(void* self, std::uint8_t* room, int size);
  static std::int64_t move(void* self, std::int64_t offset, int whence);
  [[noreturn]] void refuse_format(int status);

  std::int64_t offset_;
  std::int64_t bytes_;
  std::int64_t position_ = 0;
  ffmpeg::Owned<AVIOContext> io_;
  AVFormatContext* format_ = nullptr;
};

/// Of a timestamp, from the stream's start.
double seconds_into(const AVStream& stream, std::int64_t timestamp);

}  // namespace backlot::recording
