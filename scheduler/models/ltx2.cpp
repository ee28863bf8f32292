#include "scheduler/models/ltx2.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot::ltx2 {
namespace {

constexpr const char* release = "diffusers/LTX-2.3-Distilled-Diffusers";
constexpr const char* release_2_0 = "rootonchair/LTX-2-19b-distilled";

constexpr Size full_size{1920, 1088};
constexpr Size undistilled_size{768, 512};
constexpr int usual_refine_steps = 2;

/// A kind of guidance. It adds a run to each step, unless both of its weights are `off`.
struct GuidanceKind {
  const char* picture;
  const char* sound;
  double off;
};

constexpr GuidanceKind from_negative_prompt{"guidance_scale", "audio_guidance_scale", 1};
constexpr GuidanceKind guidances[] = {
    from_negative_prompt, {"stg_scale", "audio_stg_scale", 0}, {"modality_scale", "audio_modality_scale", 1}};

/// The name of a weight that turns it on, or null.
const char* asked_for_by(const GuidanceKind& guidance, const Parameters& parameters) {
  for (const char* name : {guidance.picture, guidance.sound}) {
    if (parameters.number(name).value_or(guidance.off) != guidance.off) return name;
  }
  return nullptr;
}

int canvas_multiple_for(int refining_steps) { return refining_steps > 0 ? 2 * cell_pixels : cell_pixels; }

Work work_of(const ClipSpec& spec) {
  const auto rows_of = [](const LatentShape& shape) { return shape.video_rows() + shape.audio; };
  const LatentShape shape = LatentShape::of(spec);
  const int refining = refine_steps(spec);
  int runs = 1;
  for (const GuidanceKind& guidance : guidances) runs += asked_for_by(guidance, spec.parameters) ? 1 : 0;

  Work work{.rows = rows_of(shape), .frames = spec.frames};
  work.add_steps(spec.steps, rows_of(refining > 0 ? shape.halved() : shape), runs);
  work.add_steps(refining, work.rows, 1);
  return work;
}

void settle(ClipSpec& spec, const ModelProfile& profile, std::vector<Warning>& warnings) {
  Parameters& given = spec.parameters;
  const auto ignore = [&](const char* name, const char* reason) {
    given.values.erase(name);
    warnings.push_back({"field_ignored", fmt::format("{} was ignored: {}", name, reason), name});
  };
  for (const auto& [picture, sound, off] : guidances) {
    for (const char* name : {picture, sound}) {
      const double weight = given.number(name).value_or(off);
      if (weight < off) given.set(name, off);  // As in diffusers, whose clients often send 0 for none.
      if (weight > off && profile.is_distillation()) ignore(name, "this distilled model runs without guidance");
    }
  }
  for (const char* name : {"guidance_rescale", "audio_guidance_rescale", "stg_block"}) {
    if (profile.is_distillation()) given.values.erase(name);  // They only shape guidance.
  }
  const Parameters all = given.over(profile.parameters);
  // Each kind of guidance adds to the work, so a job has the weights that it gets.
  for (const auto& [picture, sound, off] : guidances) {
    for (const char* name : {picture, sound}) {
      if (const double weight = all.number(name).value_or(off); weight != off) given.set(name, weight);
    }
  }
  if (!given.text("negative_prompt").empty() && !asked_for_by(from_negative_prompt, all)) {
    ignore("negative_prompt", "without guidance the model takes none, so say in the prompt what should be there");
  }

  const int refining = static_cast<int>(all.number("refine_steps").value_or(usual_refine_steps));
  given.set("refine_steps", std::int64_t{refining});
  spec.canvas_multiple = canvas_multiple_for(refining);
}

void check(const ClipSpec& spec, bool distilled) {
  const auto refuse = [](const char* param, const std::string& message) {
    throw Failure{Blame::request, errc::invalid_value, message, param};
  };
  if (distilled ? spec.steps < 1 || spec.steps > most_distilled_steps : spec.steps < 2) {
    refuse("num_inference_steps",
           fmt::format("num_inference_steps must be {}, not {}",
                       distilled ? fmt::format("from 1 to {} for this distilled model", most_distilled_steps)
                                 : "at least 2 for a model that is not distilled",
                       spec.steps));
  }
  if (!distilled && refine_steps(spec) > 0) {
    refuse("refine_steps", "only a distilled model has a second stage, and this one is not; set refine_steps to 0");
  }
  for (const GuidanceKind& guidance : guidances) {
    for (const char* name : {guidance.picture, guidance.sound}) {
      const double weight = spec.parameters.number(name).value_or(guidance.off);
      if (weight < guidance.off) refuse(name, fmt::format("{} must be at least {}, which is none", name, guidance.off));
      if (weight > guidance.off && distilled) {
        refuse(name, fmt::format("this distilled model runs without guidance; set {} to {}", name, guidance.off));
      }
    }
  }
  const Size canvas = spec.canvas();
  if (const int multiple = canvas_multiple_for(refine_steps(spec));
      canvas.width % multiple != 0 || canvas.height % multiple != 0) {
    refuse("size", fmt::format("with refine_steps {} the canvas's sides must be multiples of {}, not {}x{}",
                               refine_steps(spec), multiple, canvas.width, canvas.height));
  }
  if (family().frames.playable(spec.frames) != spec.frames) {
    refuse("num_frames", fmt::format("num_frames must be {}n + 1, from {} to {}, not {}", cell_frames,
                                     family().frames.least, family().frames.most, spec.frames));
  }
}

std::vector<Parameter> parameter_table() {
  using enum Parameter::Type;
  const auto weight = [](const char* name, double most, double usual, const char* help) {
    return Parameter{.name = name, .type = number, .most = most, .usual = usual, .help = help};
  };
  std::vector<Parameter> rows{
      {.name = "refine_steps",
       .type = whole,
       .most = 3,
       .usual = std::int64_t{usual_refine_steps},
       .help = "Steps at full size, after num_inference_steps at half size. With 0, those are at full size."},
      {.name = "negative_prompt",
       .type = text,
       .help = "What guidance_scale and audio_guidance_scale steer away from."},
      weight("guidance_scale", 30, 1, "Steers the picture away from the negative prompt. 1 or less is none."),
      weight("audio_guidance_scale", 30, 1, "Steers the sound away from the negative prompt. 1 or less is none."),
      weight("stg_scale", 30, 0, "Steers the picture away from a run that skips stg_block's attention. 0 is none."),
      weight("audio_stg_scale", 30, 0, "Steers the sound away from a run that skips stg_block's attention. 0 is none."),
      weight("modality_scale", 30, 1, "Steers the picture away from a run without the sound. 1 or less is none."),
      weight("audio_modality_scale", 30, 1, "Steers the sound away from a run without the picture. 1 or less is none."),
      weight("guidance_rescale", 1, 0.7, "How far the guided picture is brought back to the unguided one's spread."),
      weight("audio_guidance_rescale", 1, 0.7,
             "How far the guided sound is brought back to the unguided one's spread."),
      {.name = "stg_block", .type = whole, .most = 999, .help = "The block, from 0, whose attention stg_scale skips."},
  };
  for (Parameter& row : rows) row.by_request = row.by_profile = row.engine_reports = true;
  rows.push_back(precision_parameter({"float32", "bf16", "fp8", "int8"}));
  rows.push_back(attention_precision_parameter());
  rows.push_back(kernels_parameter());
  std::ranges::move(adapter_parameters(), std::back_inserter(rows));
  return rows;
}

/// Those that begin with "fast" are DreamVerse's. Lightricks' repositories hold both kinds of weights.
std::vector<std::string> weight_names(Variant variant) {
  if (variant.is_2_0) {
    if (!variant.distilled) return {"LTX-2.0", "Lightricks/LTX-2"};
    return {"LTX-2.0", "Lightricks/LTX-2", "fast-ltx2", release_2_0, "FastVideo/LTX2-Distilled-Diffusers"};
  }
  if (!variant.distilled) return {"LTX-2.3", "Lightricks/LTX-2.3", "diffusers/LTX-2.3-Diffusers"};
  return {"LTX-2.3", "Lightricks/LTX-2.3", "fast-ltx23", release, "FastVideo/LTX-2.3-Distilled-Diffusers"};
}

/// DreamVerse's segment.
ModelProfile distilled_profile(std::string name, Variant variant) {
  return {.name = std::move(name),
          .family_name = "ltx-2",
          .weight_names = weight_names(variant),
          .size = full_size,
          .frames = 121,
          .steps = distilled_steps,
          .few_step_weights = true,
          .own_release = variant.is_2_0 ? release_2_0 : ""};
}

}  // namespace

const ModelFamily& family() {
  static const ModelFamily ltx2{
      .name = "ltx-2",
      .backend = "ltx-2",
      .names = {"LTX-2"},
      .checkpoints = {.release = release,
                      .telltales = {"vocoder"},
                      .random = "tiny-ltx2",
                      .bundled_defaults = {.size = {448, 256}, .steps = distilled_steps, .few_step_weights = true}},
      .format = media_format,
      .other_rates = {25, 30, 48, 50},
      .frames = {.stride = cell_frames, .offset = 1, .least = 9, .most = 481},
      .canvas = {.multiple = cell_pixels, .short_edge = full_size.height, .largest = full_size, .max_ratio = 4},
      .inputs = {{InputRole::first_frame}},
      .tail_frames = repeated_frames,
      .takes_loras = true,
      .tokenizer = "gemma3",
      .most_tokens = text_rows - 1,
      .parameters = parameter_table(),
      .profiles = {distilled_profile("ltx-2", {}), distilled_profile("ltx-2.0", {.is_2_0 = true})},
      .work = work_of,
      .texts = [](const ClipSpec&) { return std::vector<std::string>{}; },
      .sound_samples = [](const ClipSpec& spec) { return spec.format.samples_to_cover(spec.frames); },
      .settle = settle,
      .check = check};
  return ltx2;
}

ClipDefaults defaults_of(Variant variant) {
  ClipDefaults defaults{.size = full_size,
                        .steps = distilled_steps,
                        .few_step_weights = variant.distilled,
                        .names = weight_names(variant)};
  if (!variant.distilled) {
    defaults.size = undistilled_size;
    defaults.steps = variant.is_2_0 ? 40 : 30;
    defaults.parameters = {{{"guidance_scale", 3.0},
                            {"audio_guidance_scale", 7.0},
                            {"stg_scale", 1.0},
                            {"audio_stg_scale", 1.0},
                            {"modality_scale", 3.0},
                            {"audio_modality_scale", 3.0}}};
  }
  // Lightricks skip block 28 of LTX-2.3's 48, and 29 of LTX-2.0's.
  if (!variant.distilled) defaults.parameters.set("stg_block", (variant.is_2_0 ? 29 : 28) * variant.blocks / 48);
  if (!variant.distilled || !variant.has_upsampler) defaults.parameters.set("refine_steps", std::int64_t{0});
  if (!variant.has_upsampler) defaults.limits.set("refine_steps", std::int64_t{0});
  defaults.limits.set("stg_block", variant.blocks - 1);
  return defaults;
}

int refine_steps(const ClipSpec& spec) {
  return static_cast<int>(spec.parameters.number("refine_steps").value_or(usual_refine_steps));
}

int lead_frames(const ClipSpec& spec) { return spec.has_tail() ? heard_frames - repeated_frames : 0; }

int audio_rows(int frames, int fps) { return static_cast<int>(std::nearbyint(static_cast<double>(frames) / fps * 25)); }

LatentShape LatentShape::of(const ClipSpec& spec) {
  return {.frames = (spec.frames - 1) / cell_frames + 1,
          .height = spec.canvas().height / cell_pixels,
          .width = spec.canvas().width / cell_pixels,
          .audio = audio_rows(spec.frames + lead_frames(spec), spec.format.fps)};
}

}  // namespace backlot::ltx2
