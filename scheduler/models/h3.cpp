#include "scheduler/models/h3.hpp"

#include <cmath>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot::h3 {
namespace {

/// The one schedule on which step skipping has been tried with trained weights, by SGLang.
constexpr int audited_steps = 50;
constexpr double audited_shift = 12;
constexpr double audited_audio_shift = 3;

/// Skipping before step 15 changes the composition. After it, every second step is run until 24, then every eighth.
std::vector<int> skipped_steps(const ClipSpec& spec) {
  std::vector<int> skipped;
  if (!spec.parameters.flag("step_skipping")) return skipped;
  for (int step = 15; step < spec.steps - 1; ++step) {
    if (step % (step < 24 ? 2 : 8) != 0) skipped.push_back(step);
  }
  return skipped;
}

void check(const ClipSpec& spec, bool distilled) {
  const Parameters& given = spec.parameters;
  if (distilled && is_multistep(spec)) {
    throw Failure{Blame::request, errc::invalid_value,
                  "this distilled model takes only the sampler that it was trained with; set sampler to euler, or "
                  "choose the base model",
                  "sampler"};
  }
  if (!given.flag("step_skipping")) return;
  const auto require = [](bool holds, const std::string& otherwise) {
    if (holds) return;
    throw Failure{Blame::request, errc::invalid_value,
                  fmt::format("step_skipping is known to work only {}, or set step_skipping to false", otherwise),
                  "step_skipping"};
  };
  require(!distilled, "with the base model, and this one is distilled; choose the base model");
  require(spec.steps == audited_steps,
          fmt::format("with {0} steps, not {1}; set num_inference_steps to {0}", audited_steps, spec.steps));
  require(given.number("flow_shift") == audited_shift && given.number("audio_flow_shift") == audited_audio_shift,
          fmt::format("with flow_shift {} and audio_flow_shift {}; ask for those", audited_shift, audited_audio_shift));
  require(!is_multistep(spec), "with Euler steps; set sampler to euler");
}

/// A picture is paid for twice: as vision tokens between two markers, and as latents.
Work work_of(const ClipSpec& spec) {
  int rows = LatentShape::of(spec).media_rows();
  for (const Input& input : spec.inputs) rows += LatentShape::of(input).media_rows();
  for (const auto& [text, grid, of_video] : captions_of(spec))
    rows += grid == Size{} ? 0 : grid.width * grid.height + 2;
  return {.rows = rows, .steps = spec.steps, .frames = spec.frames, .skipped = skipped_steps(spec)};
}

std::vector<std::string> texts_of(const ClipSpec& spec) {
  std::vector<std::string> texts{spec.prompt};
  for (const Caption& caption : captions_of(spec)) texts.push_back(caption.text);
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
      {.name = "step_skipping",
       .type = flag,
       .usual = false,
       .by_request = true,
       .lossy = true,
       .help = "Runs only 24 of the base model's 50 steps in full. It needs the default shifts and sampler."},
      {.name = "sampler",
       .type = choice,
       .choices = {"euler", "res_multistep"},
       .usual = "euler",
       .by_request = true,
       .lossy = true,
       .help = "res_multistep is of second order, and meant for about 20 steps of the base model."},
      {.name = "reference_resize_mode",
       .type = choice,
       .choices = {"diffusers", "max", "match"},
       .usual = "diffusers",
       .by_request = true,
       .lossy = true,
       .help =
           "How reference images are sized. diffusers gives each a short edge of 2048. max only shrinks to that, and "
           "match only shrinks to the clip's area."},
      precision_parameter({"float32", "bf16", "fp8", "int8"}),
      attention_precision_parameter(),
      {.name = "decoder_precision",
       .type = choice,
       .choices = {"auto", "int8"},
       .usual = "auto",
       .by_profile = true,
       .by_flag = true,
       .lossy = true,
       .help = "of the video decoder's products; auto is 16 bits on a GPU"},
      // The share of video tiles that a tile does not attend to.
      {.name = "sparsity",
       .type = number,
       .least = 0,
       .most = 0.99,
       .by_profile = true,
       .lossy = true,
       .engine_reports = true},
      kernels_parameter(),
      {.name = "sparse_kernel",
       .type = choice,
       .choices = {"auto", "portable", "hopper", "nvidia"},
       .usual = "auto",
       .by_flag = true,
       .engine_reports = true,
       .help = "for sparse attention alone, over --kernels"},
      {.name = "ladder", .type = ladder, .by_profile = true, .engine_reports = true},
      // ComfyUI's single file, in the place of the checkpoint's transformer, and how its fused rows lie.
      {.name = "transformer", .type = text, .by_profile = true, .engine_reports = true},
      {.name = "qkv_layout",
       .type = choice,
       .choices = {"stacked", "interleaved"},
       .by_profile = true,
       .engine_reports = true},
      // FastH3 is meant, and which release. Only its built-in profiles set these.
      {.name = "fast", .type = flag, .engine_reports = true},
      {.name = "eight_step", .type = flag, .engine_reports = true},
      // Ref2VA's transformer is meant.
      {.name = "with_references", .type = flag, .engine_reports = true},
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
      .checkpoints = {.release = "MiniMaxAI/MiniMax-H3",
                      .telltales = {"audio_scheduler", "FL2VA", "Ref2VA", "video_vae"},
                      .random = "tiny",
                      .demo = "demo",
                      // The one size that the demo model was trained at, and as many steps as it needs.
                      .bundled_defaults = {.size = {448, 256}, .steps = 12}},
      .format = media_format,
      .frames = {.stride = 17, .offset = 5, .least = 96, .most = 362},
      .canvas = {.multiple = canvas_multiple, .short_edge = 768, .largest = {1344, 768}, .max_ratio = 4},
      .inputs = {{InputRole::first_frame}, {InputRole::last_frame}},
      .references = reference_rule(),
      .takes_loras = true,
      .tokenizer = "qwen2",
      .parameters = parameter_table(),
      .profiles = {{.name = "h3", .family_name = "h3", .size = {1344, 768}, .frames = 124, .steps = 50},
                   {.name = "fast-h3",
                    .family_name = "h3",
                    .aliases = {"FastH3"},
                    .size = {1344, 768},
                    .frames = 124,
                    .steps = 4,
                    .distilled = true,
                    .parameters = {{{"fast", true}}}},
                   {.name = "fast-h3-8",
                    .family_name = "h3",
                    .size = {1344, 768},
                    .frames = 124,
                    .steps = 8,
                    .distilled = true,
                    .own_release = eight_step_release,
                    .parameters = {{{"fast", true}, {"eight_step", true}}}},
                   {.name = "h3-ref",
                    .family_name = "h3",
                    .size = {1344, 768},
                    .frames = 124,
                    .steps = 50,
                    .parameters = {{{"with_references", true}}}}},
      .work = work_of,
      .texts = texts_of,
      .sound_samples = [](const ClipSpec& spec) -> std::int64_t { return LatentShape::of(spec).audio_samples(); },
      .check = check};
  return h3;
}

bool is_multistep(const ClipSpec& spec) { return spec.parameters.text("sampler") == "res_multistep"; }

LatentShape LatentShape::of(Size canvas, int frames) {
  return {.frames = (frames - 5) / 17 * 5 + 2,
          .height = canvas.height / 16,
          .width = canvas.width / 16,
          .audio = static_cast<int>(std::nearbyint(frames * 40.0 / media_format.fps))};
}

}  // namespace backlot::h3
