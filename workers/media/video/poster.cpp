#include "workers/media/video/poster.hpp"

#include <algorithm>
#include <cmath>

#include "scheduler/base/error.hpp"
#include "workers/media/image/resize.hpp"
#include "workers/media/video/clip_reader.hpp"
#include "workers/media/video/previews.hpp"

namespace backlot {
namespace {

constexpr int longest_poster_side = 480;

struct FrameAfterKey {
  Image image;
  double key_time = 0;
};

/// The frame that comes `count` after the last key frame before `time`.
FrameAfterKey frame_after_key(const std::filesystem::path& clip, double time, std::int64_t count) {
  std::optional<Image> found;
  const auto take = [&](Size size, std::span<const std::uint8_t> yuv) {
    if (count-- == 0) found = to_rgb(size, yuv);
  };
  const auto done = [&] { return found.has_value(); };
  const ClipContents contents =
      read_clip(clip, {.frame = take, .samples = [](auto) {}, .has_enough = done, .skip_to = time});
  if (!found || !contents.video) {
    throw Failure{Blame::request, errc::unreadable_clip, "the video lacks frames. " + contents.damage};
  }
  return {std::move(*found), contents.video->start};
}

}  // namespace

std::string make_poster(const std::filesystem::path& clip, int frames, MediaFormat format) {
  // A seek spares decoding half of a long film, but only the first frame after it tells where it has landed.
  const double middle = format.seconds_of(frames / 2);
  FrameAfterKey frame = frame_after_key(clip, middle, 0);
  if (const std::int64_t short_by = std::llround((middle - frame.key_time) * format.fps); short_by > 0) {
    frame = frame_after_key(clip, middle, short_by);
  }
  const auto [width, height] = frame.image.size;
  const int longer = std::max({width, height, longest_poster_side});
  const auto shrunk = [&](int side) { return std::max(1, side * longest_poster_side / longer); };
  return encode_webp(stretch(frame.image, {shrunk(width), shrunk(height)}));
}

}  // namespace backlot
