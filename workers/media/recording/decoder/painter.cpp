#include "workers/media/recording/decoder/painter.hpp"

#include <algorithm>
#include <cmath>

extern "C" {
#include <libavutil/dovi_meta.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
}

#include "workers/media/image/raster.hpp"
#include "workers/media/image/resize.hpp"
#include "workers/media/recording/task.hpp"

namespace backlot::recording {
namespace {

/// Up to 1080p, frames are resized exactly as the models' references do it. libswscale's Lanczos is far quicker.
constexpr int most_exact_pixels = 1920 * 1088;

template <class Data>
const Data* side_data(const AVStream& stream, AVPacketSideDataType type) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 30, 100)
  const auto* const found =
      av_packet_side_data_get(stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data, type);
  return found ? reinterpret_cast<const Data*>(found->data) : nullptr;
#else
  return reinterpret_cast<const Data*>(av_stream_get_side_data(&stream, type, nullptr));
#endif
}

/// The matrix shows (x, y) at (ax + cy, bx + dy).
int orientation_of(const AVStream& stream) {
  const auto* const matrix = side_data<std::int32_t>(stream, AV_PKT_DATA_DISPLAYMATRIX);
  if (!matrix) return 1;
  const double a = matrix[0], b = matrix[1], c = matrix[3], d = matrix[4];
  if (std::abs(a) >= std::abs(b)) return a >= 0 ? (d >= 0 ? 1 : 4) : (d >= 0 ? 2 : 3);
  return b > 0 ? (c > 0 ? 5 : 6) : (c > 0 ? 8 : 7);
}

/// Players take an untagged video by its size.
int yuv_matrix_of(const AVFrame& frame) {
  constexpr int tallest_sd = 576;
  if (frame.colorspace != AVCOL_SPC_UNSPECIFIED) return frame.colorspace;
  return std::min(frame.width, frame.height) > tallest_sd ? SWS_CS_ITU709 : SWS_CS_ITU601;
}

}  // namespace

Painter::Painter(const AVStream& stream)
    : orientation_{orientation_of(stream)},
      pixel_shape_{stream.sample_aspect_ratio.num > 0 ? stream.sample_aspect_ratio
                                                      : stream.codecpar->sample_aspect_ratio} {
  constexpr int without_base_layer = 5;
  const auto* const dolby = side_data<AVDOVIDecoderConfigurationRecord>(stream, AV_PKT_DATA_DOVI_CONF);
  if (dolby && dolby->dv_profile == without_base_layer) {
    refuse(
        "the video is in Dolby Vision's profile 5, whose colours cannot be read here; export it as HDR10, HLG or SDR");
  }
}

Painter::~Painter() { sws_freeContext(scaler_); }

Size Painter::turned(Size size) const { return orientation_ > 4 ? Size{size.height, size.width} : size; }

Size Painter::shown_size(const AVFrame& frame) const {
  const double widening = pixel_shape_.num > 0 && pixel_shape_.den > 0 ? av_q2d(pixel_shape_) : 1;
  return turned(
      {static_cast<int>(std::lround(std::clamp<double>(frame.width * widening, 1, max_image_side))), frame.height});
}

template <class Sample>
std::vector<Sample> Painter::convert(const AVFrame& frame, Size size, AVPixelFormat format, int channels) {
  constexpr int unchanged = 1 << 16;
  constexpr int overrun = 64;  // libswscale may write a little beyond a row.
  scaler_ = sws_getCachedContext(scaler_, frame.width, frame.height, static_cast<AVPixelFormat>(frame.format),
                                 size.width, size.height, format, SWS_LANCZOS | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT,
                                 nullptr, nullptr, nullptr);
  if (!scaler_) refuse("the video's pixel format is not read here; export it with H.264");
  const int* const matrix = sws_getCoefficients(yuv_matrix_of(frame));
  sws_setColorspaceDetails(scaler_, matrix, frame.color_range == AVCOL_RANGE_JPEG, matrix, 1, 0, unchanged, unchanged);

  const std::size_t count = static_cast<std::size_t>(channels) * size.width * size.height;
  std::vector<Sample> pixels(count + overrun);
  const std::array<std::uint8_t*, 4> planes{reinterpret_cast<std::uint8_t*>(pixels.data())};
  const std::array<int, 4> strides{static_cast<int>(sizeof(Sample)) * channels * size.width};
  sws_scale(scaler_, frame.data, frame.linesize, 0, frame.height, planes.data(), strides.data());
  pixels.resize(count);
  return pixels;
}

Image Painter::operator()(const AVFrame& frame, Size size) {
  const bool grades = Grading::is_needed(frame);
  const bool shrinks_first = grades || frame.width * frame.height > most_exact_pixels;
  codecs::Raster raster{.size = shrinks_first ? turned(size) : Size{frame.width, frame.height},
                        .orientation = orientation_};
  if (grades) {
    if (!grading_) grading_.emplace(frame);
    raster.pixels = (*grading_)(convert<std::uint16_t>(frame, raster.size, AV_PIX_FMT_RGB48, 3));
  } else {
    raster.layout.has_alpha =
        (av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format))->flags & AV_PIX_FMT_FLAG_ALPHA) != 0;
    const AVPixelFormat format = raster.layout.has_alpha ? AV_PIX_FMT_RGBA : AV_PIX_FMT_RGB24;
    raster.pixels = convert<std::uint8_t>(frame, raster.size, format, raster.layout.bytes());
  }
  const Image upright = codecs::to_image(std::move(raster));
  return upright.size == size ? upright : stretch(upright, size);
}

}  // namespace backlot::recording
