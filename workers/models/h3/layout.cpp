#include "workers/models/h3/layout.hpp"

#include <cmath>

namespace backlot::h3 {
namespace {

/// Time counts audio latents.
constexpr double time_per_picture = 5.0 / 3;

/// Space is scaled so that every canvas has the same area, and centred.
double place_on(const LatentShape& shape, int row, int latents) {
  const double side = std::sqrt(shape.height * shape.width);
  return 32 * ((1 - latents / side) / 2 + 2 * row / side);
}

/// Adds rows to the end of a sequence, and says where they are.
class Packer {
public:
  explicit Packer(PackedSequence& sequence) : sequence_{sequence} {}

  void add(std::int32_t row_class, double time, double y, double x) {
    for (const double part : {time, y, x}) sequence_.positions.push_back(static_cast<float>(part));
    sequence_.classes.push_back(row_class);
  }

  /// Each channel lies at one edge of the `canvas`.
  Range add_sound(std::int32_t row_class, double start, int latents, const LatentShape& canvas) {
    const std::int64_t first = rows();
    for (const int edge : {0, canvas.width / 2 - 1}) {
      for (int latent = 0; latent < latents; ++latent)
        add(row_class, start + latent, 0, place_on(canvas, edge, canvas.width));
    }
    return {first, rows() - first};
  }

  Range add_pictures(std::int32_t row_class, double start, const LatentShape& shape) {
    const std::int64_t first = rows();
    for (int frame = 0; frame < shape.frames; ++frame) {
      for (int row = 0; row < shape.height / 2; ++row) {
        for (int column = 0; column < shape.width / 2; ++column) {
          add(row_class, start + time_of(frame), place_on(shape, row, shape.height),
              place_on(shape, column, shape.width));
        }
      }
    }
    return {first, rows() - first};
  }

  /// Every fifth latent frame is one picture, and the others are four.
  static double time_of(int frame) {
    const int singles = (frame + 4) / 5;
    return time_per_picture * (4 * frame - 3 * singles);
  }

  std::int64_t rows() const { return std::ssize(sequence_.classes); }

private:
  PackedSequence& sequence_;
};

}  // namespace

PackedSequence PackedSequence::of(const ClipSpec& spec, const PromptTokens& tokenized) {
  const LatentShape clip = LatentShape::of(spec);
  PackedSequence sequence{.text = {0, std::ssize(tokenized.tokens)},
                          .grid = {clip.frames, clip.height / 2, clip.width / 2}};
  Packer packer{sequence};
  for (int token = 0; token < sequence.text.count; ++token) packer.add(text_class, token, 0, 0);
  // Vision tokens and their two markers are placed as text, but modulated as video.
  for (const VisionBlock& block : tokenized.blocks) {
    std::fill_n(sequence.classes.begin() + block.tokens.first - 1, block.tokens.count + 2, video_class);
  }

  // A keyframe lies within the clip's time. References come before it, one after another.
  auto clock = static_cast<double>(sequence.text.count);
  for (const Input& input : spec.inputs) {
    const LatentShape own = LatentShape::of(input);
    const double start = clock + (input.role == InputRole::last_frame ? time_per_picture * (spec.frames - 1) : 0);
    if (own.audio > 0) {
      sequence.input_parts.push_back(
          {packer.add_sound(given_sound_class, start, own.audio, own.frames > 0 ? own : clip), true});
    }
    if (own.frames > 0) sequence.input_parts.push_back({packer.add_pictures(given_picture_class, start, own)});
    if (!input.is_reference()) continue;
    clock += input.kind == MediaKind::image ? 1 : std::max<double>(own.audio, Packer::time_of(own.frames));
  }
  sequence.inputs = {sequence.text.end(), packer.rows() - sequence.text.end()};
  sequence.audio = packer.add_sound(audio_class, clock, clip.audio, clip);
  sequence.video = packer.add_pictures(video_class, clock, clip);
  return sequence;
}

TileOrder TileOrder::of(const PackedSequence& sequence) {
  constexpr int side = 4;
  constexpr std::int64_t slots = side * side * side;
  TileOrder order;
  for (const Range& segment : {sequence.text, sequence.inputs, sequence.audio}) {
    for (std::int64_t left = segment.count; left > 0; left -= slots) order.sizes.push_back(std::min(left, slots));
  }
  order.prefix_tiles = std::ssize(order.sizes);

  const std::array grid = sequence.grid;
  const auto add_box = [&](int first_frame, int top, int left) {
    order.sizes.push_back(0);
    for (int frame = first_frame; frame < std::min(first_frame + side, grid[0]); ++frame) {
      for (int y = top; y < std::min(top + side, grid[1]); ++y) {
        for (int x = left; x < std::min(left + side, grid[2]); ++x) {
          order.video_rows.push_back((frame * grid[1] + y) * grid[2] + x);
          ++order.sizes.back();
        }
      }
    }
  };
  for (int frame = 0; frame < grid[0]; frame += side) {
    for (int y = 0; y < grid[1]; y += side) {
      for (int x = 0; x < grid[2]; x += side) add_box(frame, y, x);
    }
  }
  return order;
}

std::vector<int> tile_starts(int pixels) {
  constexpr int longest_stride = tile_pixels - 64;
  constexpr int latent = 16;
  if (pixels <= tile_pixels) return {0};
  const int seams = (pixels - tile_pixels + longest_stride - 1) / longest_stride;
  const Range excess{0, (tile_pixels + seams * longest_stride - pixels) / latent};
  std::vector starts{0};
  for (int seam = 0; seam < seams; ++seam) {
    starts.push_back(starts.back() + longest_stride - latent * static_cast<int>(excess.share(seam, seams).count));
  }
  return starts;
}

}  // namespace backlot::h3
