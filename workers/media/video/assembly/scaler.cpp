#include "workers/media/video/assembly/scaler.hpp"

#include <algorithm>
#include <array>
#include <cmath>

extern "C" {
#include <libavutil/imgutils.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
}

namespace backlot {
namespace {

Size scaled_size(Size from, Size to) {
  constexpr double most_cropped = 1.05;
  const double across = static_cast<double>(to.width) / from.width;
  const double down = static_cast<double>(to.height) / from.height;
  const auto [contain, cover] = std::minmax(across, down);
  const double scale = cover / contain <= most_cropped + 1e-9 ? cover : contain;
  const auto even = [scale](int side) { return 2 * std::max(1, static_cast<int>(std::lround(side * scale / 2))); };
  return {even(from.width), even(from.height)};
}

ffmpeg::Owned<AVFrame> black_frame(Size size, AVPixelFormat format) {
  auto frame = ffmpeg::own(av_frame_alloc());
  frame->format = format;
  frame->width = size.width;
  frame->height = size.height;
  ffmpeg::check_encoding(av_frame_get_buffer(frame.get(), 0), "allocating a frame");
  std::array<std::ptrdiff_t, 4> strides{};
  std::copy_n(frame->linesize, strides.size(), strides.begin());
  ffmpeg::check_encoding(
      av_image_fill_black(frame->data, strides.data(), format, AVCOL_RANGE_MPEG, size.width, size.height),
      "clearing a frame");
  return frame;
}

/// Copies what overlaps when their centres meet, to the nearest chroma sample.
void copy_centred(const AVFrame& from, AVFrame& to) {
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(to.format));
  const int width = std::min(from.width, to.width);
  const int height = std::min(from.height, to.height);
  for (int plane = 0; plane < format.nb_components; ++plane) {
    const int step = format.comp[plane].step;
    const int across = plane == 0 ? 0 : format.log2_chroma_w;
    const int down = plane == 0 ? 0 : format.log2_chroma_h;
    const auto corner = [&](const AVFrame& frame) {
      const std::ptrdiff_t left = (frame.width - width) / 4 * 2 >> across;
      const std::ptrdiff_t top = (frame.height - height) / 4 * 2 >> down;
      return frame.data[plane] + top * frame.linesize[plane] + left * step;
    };
    av_image_copy_plane(corner(to), to.linesize[plane], corner(from), from.linesize[plane], (width >> across) * step,
                        height >> down);
  }
}

}  // namespace

void Scaler::Free::operator()(SwsContext* context) const { sws_freeContext(context); }

Scaler::Scaler(Size from, const AVCodecContext& encoder) {
  const Size to{encoder.width, encoder.height};
  const bool is_centred = encoder.chroma_sample_location == AVCHROMA_LOC_CENTER;
  if (from == to && encoder.pix_fmt == AV_PIX_FMT_YUV420P && is_centred) return;
  const Size scaled = scaled_size(from, to);
  scaled_ = black_frame(scaled, encoder.pix_fmt);
  if (scaled != to) canvas_ = black_frame(to, encoder.pix_fmt);

  context_.reset(sws_alloc_context());
  if (!context_) throw std::bad_alloc{};
  constexpr int between = 128;  // Chroma's place counts in 256ths of a pixel.
  const bool halves_rows = av_pix_fmt_desc_get(encoder.pix_fmt)->log2_chroma_h > 0;
  const std::pair<const char*, int> options[] = {{"srcw", from.width},
                                                 {"srch", from.height},
                                                 {"src_format", AV_PIX_FMT_YUV420P},
                                                 {"src_h_chr_pos", between},
                                                 {"src_v_chr_pos", between},
                                                 {"dstw", scaled.width},
                                                 {"dsth", scaled.height},
                                                 {"dst_format", encoder.pix_fmt},
                                                 {"dst_h_chr_pos", is_centred ? between : 0},
                                                 {"dst_v_chr_pos", halves_rows ? between : 0},
                                                 {"sws_flags", SWS_LANCZOS | SWS_ACCURATE_RND}};
  for (const auto& [name, value] : options) {
    ffmpeg::check_encoding(av_opt_set_int(context_.get(), name, value, 0), "setting up the scaler");
  }
  ffmpeg::check_encoding(sws_init_context(context_.get(), nullptr, nullptr), "setting up the scaler");
}

const AVFrame* Scaler::scale(const AVFrame& picture) {
  if (!context_) return &picture;
  ffmpeg::check_encoding(
      sws_scale(context_.get(), picture.data, picture.linesize, 0, picture.height, scaled_->data, scaled_->linesize),
      "scaling a frame");
  if (!canvas_) return scaled_.get();
  copy_centred(*scaled_, *canvas_);
  return canvas_.get();
}

}  // namespace backlot
