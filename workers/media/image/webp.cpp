#include <memory>

#include <webp/decode.h>
#include <webp/demux.h>
#include <webp/encode.h>

#include "workers/media/image/codecs.hpp"

namespace backlot {

codecs::Raster codecs::read_webp(std::string_view bytes) {
  const WebPData data{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> file{WebPDemux(&data), &WebPDemuxDelete};
  WebPIterator frame{};
  if (!file || !WebPDemuxGetFrame(file.get(), 1, &frame)) refuse_damaged("WebP", "its chunks cannot be read");

  Raster raster = Raster::blank(WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_WIDTH),
                                WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_HEIGHT), {.has_alpha = true});
  // An animation's frame may cover only part of the canvas. The demuxer has checked that it lies within it.
  const std::size_t start = frame.y_offset * raster.stride() + frame.x_offset * 4;
  if (!WebPDecodeRGBAInto(frame.fragment.bytes, frame.fragment.size, &raster.pixels.at(start),
                          raster.pixels.size() - start, static_cast<int>(raster.stride()))) {
    refuse_damaged("WebP", "its pixels cannot be decoded");
  }
  const auto chunk = [&](const char* name) -> std::string_view {
    WebPChunkIterator found{};
    if (!WebPDemuxGetChunk(file.get(), name, 1, &found)) return {};
    return {reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size};
  };
  raster.profile = chunk("ICCP");
  apply_exif(chunk("EXIF"), raster);
  return raster;
}

std::string encode_webp(const Image& image) {
  const auto [width, height] = image.size;
  std::uint8_t* bytes = nullptr;
  const std::size_t size = WebPEncodeRGB(image.rgb.data(), width, height, 3 * width, 85, &bytes);
  if (size == 0) throw std::bad_alloc{};
  const std::unique_ptr<std::uint8_t, decltype(&WebPFree)> owner{bytes, &WebPFree};
  return {bytes, bytes + size};
}

}  // namespace backlot
