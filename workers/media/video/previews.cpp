#include "workers/media/video/previews.hpp"

#include <algorithm>
#include <array>

extern "C" {
#include <libavutil/imgutils.h>
#include <libswscale/swscale.h>
}

#include "scheduler/base/error.hpp"
#include "workers/media/ffmpeg.hpp"
#include "workers/media/image/resize.hpp"
#include "workers/media/video/clip_reader.hpp"

namespace backlot {
namespace {

constexpr int grid = 4;
constexpr int max_tile_side = 320;

/// The frames at `indices`, which never fall, shrunk to fit `max_side`.
std::vector<Image> read_frames(const std::filesystem::path& clip, const std::vector<int>& indices, int max_side) {
  std::vector<Image> images;
  int index = 0;
  const auto done = [&] { return images.size() == indices.size(); };
  const auto take = [&](Size size, std::span<const std::uint8_t> yuv) {
    const int longer = std::max({size.width, size.height, max_side});
    while (!done() && indices[images.size()] == index) {
      images.push_back(stretch(to_rgb(size, yuv), {size.width * max_side / longer, size.height * max_side / longer}));
    }
    ++index;
  };
  const ClipContents contents = read_clip(clip, {.frame = take, .samples = [](auto) {}, .has_enough = done});
  if (!done()) throw Failure{Blame::request, errc::unreadable_clip, "the video lacks frames. " + contents.damage};
  return images;
}

}  // namespace

Image to_rgb(Size size, std::span<const std::uint8_t> yuv) {
  const std::unique_ptr<SwsContext, decltype(&sws_freeContext)> converter{
      sws_getContext(size.width, size.height, AV_PIX_FMT_YUV420P, size.width, size.height, AV_PIX_FMT_RGB24,
                     SWS_BICUBIC | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT | SWS_BITEXACT, nullptr, nullptr, nullptr),
      &sws_freeContext};
  if (!converter) throw std::bad_alloc{};
  constexpr int unchanged = 1 << 16;
  const int* const bt709 = sws_getCoefficients(SWS_CS_ITU709);
  sws_setColorspaceDetails(converter.get(), bt709, 0, bt709, 1, 0, unchanged, unchanged);

  // swscale may read and write past the end of a row.
  const auto padded = [&](AVPixelFormat format) {
    auto frame = ffmpeg::own(av_frame_alloc());
    frame->format = format;
    frame->width = size.width;
    frame->height = size.height;
    if (av_frame_get_buffer(frame.get(), 0) < 0) throw std::bad_alloc{};
    return frame;
  };
  const auto from = padded(AV_PIX_FMT_YUV420P);
  const auto to = padded(AV_PIX_FMT_RGB24);
  std::array<std::uint8_t*, 4> planes{};
  std::array<int, 4> strides{};
  av_image_fill_arrays(planes.data(), strides.data(), yuv.data(), AV_PIX_FMT_YUV420P, size.width, size.height, 1);
  av_image_copy(from->data, from->linesize, const_cast<const std::uint8_t**>(planes.data()), strides.data(),
                AV_PIX_FMT_YUV420P, size.width, size.height);
  sws_scale(converter.get(), from->data, from->linesize, 0, size.height, to->data, to->linesize);

  Image image{size, std::vector<std::uint8_t>(rgb_bytes(size))};
  av_image_copy_plane(image.rgb.data(), 3 * size.width, to->data[0], to->linesize[0], 3 * size.width, size.height);
  return image;
}

std::string make_thumbnail(const std::filesystem::path& clip) {
  return encode_webp(read_frames(clip, {0}, max_image_side).front());
}

std::string make_spritesheet(const std::filesystem::path& clip, int frames) {
  std::vector<int> indices(grid * grid);
  for (int i = 0; i < grid * grid; ++i) indices[i] = i * (frames - 1) / (grid * grid - 1);
  const std::vector<Image> tiles = read_frames(clip, indices, max_tile_side);

  const auto [width, height] = tiles.front().size;
  Image sheet{.size = {grid * width, grid * height}};
  for (int y = 0; y < sheet.size.height; ++y) {
    for (const Image& tile : std::span{tiles}.subspan(y / height * grid, grid)) {
      const auto row = tile.rgb.begin() + 3 * width * (y % height);
      sheet.rgb.insert(sheet.rgb.end(), row, row + 3 * width);
    }
  }
  return encode_jpeg(sheet);
}

Image end_frame_of(const std::filesystem::path& clip, int number, MediaFormat format) {
  Size size;
  std::vector<std::uint8_t> last;
  const auto keep = [&](Size decoded, std::span<const std::uint8_t> yuv) {
    if (number == 0 && !last.empty()) return;
    size = decoded;
    last.assign(yuv.begin(), yuv.end());
  };
  const double shown_at = format.seconds_of(number);
  const ClipContents contents = read_clip(clip, {.frame = keep, .samples = [](auto) {}, .skip_to = shown_at});
  if (last.empty()) throw Failure{Blame::request, errc::unreadable_clip, "the video lacks frames. " + contents.damage};

  return to_rgb(size, last);
}

}  // namespace backlot
