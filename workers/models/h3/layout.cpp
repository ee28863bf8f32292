#include "workers/models/h3/layout.hpp"

#include <cmath>

namespace backlot::h3 {

PackedSequence PackedSequence::of(const ClipSpec& spec, const PromptTokens& tokenized) {
  const LatentShape shape = LatentShape::of(spec);
  const auto text_rows = std::ssize(tokenized.tokens);
  PackedSequence sequence{.text = {0, text_rows},
                          .keyframes = {text_rows, std::ssize(spec.inputs) * (shape.video_rows() / shape.frames)}};
  sequence.audio = {sequence.keyframes.end(), shape.audio_rows()};
  sequence.video = {sequence.audio.end(), shape.video_rows()};
  sequence.grid = {shape.frames, shape.height / 2, shape.width / 2};
  const auto add = [&](std::int32_t row_class, double time, double y, double x) {
    for (const double part : {time, y, x}) sequence.positions.push_back(static_cast<float>(part));
    sequence.classes.push_back(row_class);
  };
  // Space is scaled so that every canvas has the same area, and centred.
  const double side = std::sqrt(shape.height * shape.width);
  const auto place = [&](int row, int latents) { return 32 * ((1 - latents / side) / 2 + 2 * row / side); };
  const auto start = static_cast<double>(text_rows);
  // Time counts audio latents, 5/3 to a picture.
  const auto add_frame = [&](std::int32_t row_class, int picture) {
    for (int row = 0; row < shape.height / 2; ++row) {
      for (int column = 0; column < shape.width / 2; ++column) {
        add(row_class, start + 5.0 / 3 * picture, place(row, shape.height), place(column, shape.width));
      }
    }
  };

  for (int token = 0; token < text_rows; ++token) add(text_class, token, 0, 0);
  // An image's tokens and their two markers are placed as text, but modulated as video.
  for (const Range& image : tokenized.images) {
    std::fill_n(sequence.classes.begin() + image.first - 1, image.count + 2, video_class);
  }
  for (const Input& keyframe : spec.inputs) {
    add_frame(keyframe_class, keyframe.role == InputRole::first_frame ? 0 : spec.frames - 1);
  }
  for (const int edge : {0, shape.width / 2 - 1}) {
    for (int latent = 0; latent < shape.audio; ++latent) add(audio_class, start + latent, 0, place(edge, shape.width));
  }
  // Every fifth latent frame is one picture, and the others are four.
  for (int frame = 0, pictures = 0; frame < shape.frames; pictures += frame % 5 == 0 ? 1 : 4, ++frame) {
    add_frame(video_class, pictures);
  }
  return sequence;
}

TileOrder TileOrder::of(const PackedSequence& sequence) {
  constexpr int side = 4;
  constexpr std::int64_t slots = side * side * side;
  TileOrder order;
  for (const Range& segment : {sequence.text, sequence.keyframes, sequence.audio}) {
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
