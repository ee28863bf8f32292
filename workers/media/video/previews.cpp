#include "workers/media/video/previews.hpp"

#include <algorithm>
#include <cmath>

#include "scheduler/base/error.hpp"
#include "workers/media/image/resize.hpp"
#include "workers/media/video/clip_reader.hpp"

namespace backlot {
namespace {

constexpr int grid = 4;
constexpr int max_tile_side = 320;

/// From yuv420p in BT.709's limited range.
Image to_rgb(Size size, std::span<const std::uint8_t> yuv) {
  const int area = size.width * size.height;
  const int chroma_width = (size.width + 1) / 2;
  const int chroma_area = chroma_width * ((size.height + 1) / 2);
  Image image{size, std::vector<std::uint8_t>(3 * area)};
  std::uint8_t* out = image.rgb.data();
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      const int chroma = area + y / 2 * chroma_width + x / 2;
      const double luma = (yuv[y * size.width + x] - 16) * (255.0 / 219);
      const double cb = (yuv[chroma] - 128) * (255.0 / 224);
      const double cr = (yuv[chroma + chroma_area] - 128) * (255.0 / 224);
      for (const double value : {luma + 1.5748 * cr, luma - 0.1873 * cb - 0.4681 * cr, luma + 1.8556 * cb}) {
        *out++ = std::clamp(std::lrint(value), 0L, 255L);
      }
    }
  }
  return image;
}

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
  if (!done()) throw Failure{Blame::request, "unreadable_clip", "the video lacks frames. " + contents.damage};
  return images;
}

}  // namespace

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

Image last_frame_on_canvas(const std::filesystem::path& clip, int frames) {
  Size size;
  std::vector<std::uint8_t> last;
  const auto keep = [&](Size decoded, std::span<const std::uint8_t> yuv) {
    size = decoded;
    last.assign(yuv.begin(), yuv.end());
  };
  const double shown_at = (frames - 1.0) / frames_per_second;
  const ClipContents contents = read_clip(clip, {.frame = keep, .samples = [](auto) {}, .skip_to = shown_at});
  if (last.empty()) throw Failure{Blame::request, "unreadable_clip", "the video lacks frames. " + contents.damage};

  return centred(to_rgb(size, last), canvas_around(size));
}

}  // namespace backlot
