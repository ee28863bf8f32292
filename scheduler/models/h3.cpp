#include "scheduler/models/h3.hpp"

#include <cmath>

#include <fmt/core.h>

namespace backlot::h3 {
namespace {

/// A keyframe adds its image tokens, their two markers, and one frame of latents.
Work work_of(const ClipSpec& spec) {
  const auto rows = [](Size size) { return (size.width / canvas_multiple) * (size.height / canvas_multiple); };
  const int each_keyframe = rows(vision_size(spec.canvas())) + 2 + rows(spec.canvas());
  return {LatentShape::of(spec).media_rows() + static_cast<int>(spec.inputs.size()) * each_keyframe, spec.steps,
          spec.frames};
}

std::vector<std::string> texts_of(const ClipSpec& spec) {
  std::vector<std::string> texts{spec.prompt};
  for (std::size_t index = 0; index < spec.inputs.size(); ++index) texts.push_back(keyframe_label(index));
  return texts;
}

std::vector<Parameter> parameter_table() {
  using enum Parameter::Type;
  std::vector<Parameter> rows{
      {.name = "flow_shift",
       .type = positive,
       .usual = 12.0,
       .by_request = true,
       .by_profile = true,
       .engine_reports = true,
       .help = "Shifts the picture's noise levels."},
      {.name = "audio_flow_shift",
       .type = positive,
       .usual = 3.0,
       .by_request = true,
       .by_profile = true,
       .engine_reports = true,
       .help = "Shifts the sound's noise levels."},
      precision_parameter({"float32", "bf16", "fp8"}),
      // The share of video tiles that a tile does not attend to.
      {.name = "sparsity",
       .type = number,
       .least = 0,
       .most = 0.99,
       .by_profile = true,
       .lossy = true,
       .engine_reports = true},
      {.name = "sparse_kernel",
       .type = choice,
       .choices = {"auto", "portable", "hopper"},
       .usual = "auto",
       .by_flag = true,
       .engine_reports = true,
       .help = "auto is hopper on an H100 or H200"},
      // FastH3 is meant. Only its built-in profile sets this.
      {.name = "fast", .type = flag, .engine_reports = true},
  };
  std::ranges::move(adapter_parameters(), std::back_inserter(rows));
  return rows;
}

}  // namespace

const ModelFamily& family() {
  static const ModelFamily h3{
      .name = "h3",
      .backend = "h3",
      .names = {"MiniMaxAI/MiniMax-H3", "MiniMax-H3"},
      .format = media_format,
      .frames = {.stride = 17, .offset = 5, .least = 96, .most = 362},
      .canvas = {.multiple = canvas_multiple, .short_edge = 768, .largest = {1344, 768}, .max_ratio = 4},
      .inputs = {{InputRole::first_frame}, {InputRole::last_frame}},
      .parameters = parameter_table(),
      .profiles = {{.name = "h3", .family_name = "h3", .size = {1344, 768}, .frames = 124, .steps = 50},
                   {.name = "fast-h3",
                    .family_name = "h3",
                    .aliases = {"FastH3"},
                    .size = {1344, 768},
                    .frames = 124,
                    .steps = 4,
                    .distilled = true,
                    .parameters = {{{"fast", true}}}}},
      .work = work_of,
      .texts = texts_of,
      .sound_samples = [](const ClipSpec& spec) -> std::int64_t { return LatentShape::of(spec).audio_samples(); }};
  return h3;
}

LatentShape LatentShape::of(Size canvas, int frames) {
  return {.frames = (frames - 5) / 17 * 5 + 2,
          .height = canvas.height / 16,
          .width = canvas.width / 16,
          .audio = static_cast<int>(std::nearbyint(frames * 40.0 / media_format.fps))};
}

Size vision_size(Size canvas) {
  const double pixels = static_cast<double>(canvas.width) * canvas.height;
  if (pixels >= min_vision_pixels) return canvas;
  const auto enlarged = [scale = std::sqrt(min_vision_pixels / pixels)](int side) {
    return canvas_multiple * static_cast<int>(std::ceil(side * scale / canvas_multiple));
  };
  return {enlarged(canvas.width), enlarged(canvas.height)};
}

std::string keyframe_label(std::size_t index) { return fmt::format("<Picture {}>: ", index + 1); }

}  // namespace backlot::h3
