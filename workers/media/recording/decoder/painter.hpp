#pragma once

#include <optional>

#include "workers/media/image/image.hpp"
#include "workers/media/recording/decoder/grading.hpp"

struct SwsContext;

namespace backlot::recording {

/// Makes a stream's frames into what a player shows.
class Painter {
public:
  /// Refuses a stream whose colours it would get wrong.
  explicit Painter(const AVStream& stream);
  Painter(const Painter&) = delete;
  Painter& operator=(const Painter&) = delete;
  ~Painter();

  /// Upright, and with square pixels.
  Size shown_size(const AVFrame& frame) const;
  Image operator()(const AVFrame& frame, Size size);

private:
  Size turned(Size size) const;
  template <class Sample>
  std::vector<Sample> convert(const AVFrame& frame, Size size, AVPixelFormat format, int channels);

  int orientation_;  ///< As EXIF counts.
  AVRational pixel_shape_;
  SwsContext* scaler_ = nullptr;
  std::optional<Grading> grading_;
};

}  // namespace backlot::recording
