#pragma once

#include "workers/media/video/encoders.hpp"

struct SwsContext;

namespace backlot {

/// Brings our frames to an encoder's size, pixel format and chroma siting, without distortion. A picture whose shape
/// is within 5% of the encoder's covers the frame and is cropped about its centre. Any other lies between black bars.
class Scaler {
public:
  Scaler(Size from, const AVCodecContext& encoder);

  /// `picture` itself if it needs nothing. Otherwise it is valid until the next call.
  const AVFrame* scale(const AVFrame& picture);

private:
  struct Free {
    void operator()(SwsContext* context) const;
  };

  std::unique_ptr<SwsContext, Free> context_;
  ffmpeg::Owned<AVFrame> scaled_;
  ffmpeg::Owned<AVFrame> canvas_;  ///< If the scaled picture has another shape than the encoder's.
};

}  // namespace backlot
