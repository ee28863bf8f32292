#include <algorithm>
#include <cstdlib>

extern "C" {
#include <libavutil/imgutils.h>
#include <libswscale/swscale.h>
}

#include "workers/media/ffmpeg.hpp"
#include "workers/media/image/decoders/decoders.hpp"

namespace backlot::codecs {
namespace {

using ffmpeg::own;

/// The first frame. Nothing is probed, so no other decoder ever sees the bytes.
Raster decode(std::string_view bytes, AVCodecID id, std::string_view format) {
  ffmpeg::capture_log();
  // These decoders only log some damage, and go on.
  const auto check = [&](int status) {
    if (status < 0 || ffmpeg::has_logged_error()) refuse_damaged(format, ffmpeg::explain(status));
  };
  const auto decoder = own(avcodec_alloc_context3(avcodec_find_decoder(id)));
  check(avcodec_open2(decoder.get(), nullptr, nullptr));
  const auto packet = own(av_packet_alloc());
  check(av_new_packet(packet.get(), static_cast<int>(bytes.size())));
  std::ranges::copy(bytes, packet->data);
  check(avcodec_send_packet(decoder.get(), packet.get()));
  const auto frame = own(av_frame_alloc());
  check(avcodec_receive_frame(decoder.get(), frame.get()));

  const auto rgba = own(av_frame_alloc());
  const std::unique_ptr<SwsContext, decltype(&sws_freeContext)> converter{
      sws_getContext(frame->width, frame->height, static_cast<AVPixelFormat>(frame->format), frame->width,
                     frame->height, AV_PIX_FMT_RGBA, SWS_POINT | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT, nullptr,
                     nullptr, nullptr),
      &sws_freeContext};
  check(converter ? 0 : AVERROR(EINVAL));
  rgba->format = AV_PIX_FMT_RGBA;
  rgba->width = frame->width;
  rgba->height = frame->height;
  check(av_frame_get_buffer(rgba.get(), 0));
  check(sws_scale(converter.get(), frame->data, frame->linesize, 0, frame->height, rgba->data, rgba->linesize));
  Raster raster = Raster::blank(frame->width, frame->height, {.has_alpha = true});
  av_image_copy_plane(raster.row(0), 4 * frame->width, rgba->data[0], rgba->linesize[0], 4 * frame->width,
                      frame->height);
  return raster;
}

/// Follows a GIF to the end of its first frame, since FFmpeg neither misses the end nor reads a profile.
class GifBlocks {
public:
  explicit GifBlocks(std::string_view bytes) : rest_{bytes} {}

  std::string find_profile() {
    constexpr std::string_view profile_mark = "ICCRGBG1012";
    std::string profile;
    skip_palette(take(13)[10]);
    for (char kind = 0; (kind = take(1)[0]) != ',';) {
      if (kind != '!') refuse_damaged("GIF", "it has no picture");
      take(1);
      const std::string extension = take_chain();
      if (extension.starts_with(profile_mark)) profile = extension.substr(profile_mark.size());
    }
    skip_palette(take(9)[8]);
    take(1);
    take_chain();
    return profile;
  }

private:
  std::string_view take(std::size_t count) {
    if (rest_.size() < count) refuse_damaged("GIF", "the file ends early");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string take_chain() {
    std::string content;
    while (const std::uint8_t size = take(1)[0]) content += take(size);
    return content;
  }

  void skip_palette(std::uint8_t flags) { take((flags & 0x80) == 0 ? 0 : 6 << (flags & 7)); }

  std::string_view rest_;
};

}  // namespace

Raster read_gif(std::string_view bytes) {
  const auto side = [&](std::size_t at) { return static_cast<int>(little_endian(bytes, at, 2)); };
  std::string profile = GifBlocks{bytes}.find_profile();
  check_size(side(6), side(8));
  Raster raster = decode(bytes, AV_CODEC_ID_GIF, "GIF");
  raster.profile = std::move(profile);
  return raster;
}

Raster read_bmp(std::string_view bytes) {
  constexpr std::size_t header = 14;
  constexpr std::size_t oldest_header_bytes = 12;
  constexpr std::size_t header_with_profile_bytes = 124;
  const auto field = [&](std::size_t at, std::size_t width = 4) { return little_endian(bytes, header + at, width); };
  // A negative height means that the top row comes first.
  const auto side = [&](std::size_t at, std::size_t width) {
    return std::abs(std::int64_t{static_cast<std::int32_t>(field(at, width))});
  };
  const std::size_t width = field(0) == oldest_header_bytes ? 2 : 4;
  check_size(side(4, width), side(4 + width, width));

  Raster raster = decode(bytes, AV_CODEC_ID_BMP, "BMP");
  if (field(0) >= header_with_profile_bytes && field(56) == big_endian("MBED", 0, 4)) {
    raster.profile = bytes.substr(std::min(header + field(112), bytes.size()), field(116));
  }
  return raster;
}

}  // namespace backlot::codecs
