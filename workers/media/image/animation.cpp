#include "workers/media/image/animation.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include <fmt/core.h>
#include <webp/encode.h>
#include <webp/mux.h>

#include "scheduler/base/error.hpp"
#include "workers/media/image/resize.hpp"

namespace backlot {
namespace {

void require_of_preview(bool holds, std::string_view otherwise) {
  if (!holds) throw Failure{Blame::group, errc::encoder_failed, fmt::format("encoding a preview: {}", otherwise)};
}

/// A backend's frames have at most a quarter of the clip's width, so the result is never larger than the clip.
Size shown_size(Size size) {
  const double scale = std::clamp(256.0 / std::max(size.width, size.height), 1.0, 4.0);
  return {static_cast<int>(std::lround(size.width * scale)), static_cast<int>(std::lround(size.height * scale))};
}

/// With the encoder's quickest method, which is about four times as fast as its usual one.
std::string hasty_webp(const Image& image) {
  WebPConfig config;
  WebPPicture picture;
  require_of_preview(WebPConfigInit(&config) != 0 && WebPPictureInit(&picture) != 0, "libwebp is of another version");
  config.method = 0;
  config.quality = 80;
  std::string bytes;
  picture.width = image.size.width;
  picture.height = image.size.height;
  picture.custom_ptr = &bytes;
  picture.writer = [](const std::uint8_t* data, std::size_t count, const WebPPicture* of) {
    static_cast<std::string*>(of->custom_ptr)->append(reinterpret_cast<const char*>(data), count);
    return 1;
  };
  const std::unique_ptr<WebPPicture, decltype(&WebPPictureFree)> owner{&picture, &WebPPictureFree};
  require_of_preview(
      WebPPictureImportRGB(&picture, image.rgb.data(), 3 * picture.width) != 0 && WebPEncode(&config, &picture) != 0,
      "libwebp refused a frame");
  return bytes;
}

}  // namespace

std::string encode_preview(Size size, std::span<const std::uint8_t> rgb_frames, double seconds) {
  const std::size_t bytes = rgb_bytes(size);
  require_of_preview(size.width > 0 && size.height > 0 && !rgb_frames.empty() && rgb_frames.size() % bytes == 0,
                     fmt::format("{} bytes are not frames of {}x{}", rgb_frames.size(), size.width, size.height));
  require_of_preview(seconds > 0 && seconds < 3600, fmt::format("it cannot last {} s", seconds));
  const std::size_t count = rgb_frames.size() / bytes;
  const auto start_ms = [&](std::size_t index) {
    return static_cast<int>(std::lround(1000 * seconds * static_cast<double>(index) / static_cast<double>(count)));
  };

  const std::unique_ptr<WebPMux, decltype(&WebPMuxDelete)> mux{WebPMuxNew(), &WebPMuxDelete};
  for (std::size_t index = 0; index < count; ++index) {
    const auto rgb = rgb_frames.subspan((index + count / 2) % count * bytes, bytes);
    const std::string still = hasty_webp(stretch({size, {rgb.begin(), rgb.end()}}, shown_size(size)));
    const WebPMuxFrameInfo frame{.bitstream = {reinterpret_cast<const std::uint8_t*>(still.data()), still.size()},
                                 .duration = start_ms(index + 1) - start_ms(index),
                                 .id = WEBP_CHUNK_ANMF,
                                 .blend_method = WEBP_MUX_NO_BLEND};
    require_of_preview(WebPMuxPushFrame(mux.get(), &frame, /*copy_data=*/1) == WEBP_MUX_OK, "libwebp refused a frame");
  }

  const WebPMuxAnimParams for_ever{.bgcolor = 0xFF000000, .loop_count = 0};
  WebPData file{};
  const std::unique_ptr<WebPData, decltype(&WebPDataClear)> owner{&file, &WebPDataClear};
  require_of_preview(WebPMuxSetAnimationParams(mux.get(), &for_ever) == WEBP_MUX_OK &&
                         WebPMuxAssemble(mux.get(), &file) == WEBP_MUX_OK,
                     "libwebp could not join its frames");
  return {file.bytes, file.bytes + file.size};
}

}  // namespace backlot
