#include <sstream>

#include <ATen/ops/randint.h>

#include "workers/engine/bench_flags.hpp"
#include "workers/engine/guards.hpp"
#include "workers/engine/quiet_listener.hpp"
#include "workers/engine/timing.hpp"
#include "workers/models/ltx2/clip.hpp"
#include "workers/models/ltx2/ltx2.hpp"

namespace backlot::ltx2 {
namespace {

constexpr int bench_tokens = 64;

/// A clip of two stages with a step each, from WIDTHxHEIGHTxFRAMES.
ClipSpec workload_named(const std::string& name) {
  ClipSpec spec{.steps = 1, .parameters = {{{"refine_steps", std::int64_t{1}}}}, .format = media_format};
  auto& [width, height] = spec.size;
  char by = 0;
  char times = 0;
  std::istringstream text{name};
  const bool is_read = text >> width >> by >> height >> times >> spec.frames && text.eof() && by == 'x' && times == 'x';
  tensor::refuse_unless(
      is_read && width > 0 && height > 0 && width % 64 == 0 && height % 64 == 0 &&
          family().frames.playable(spec.frames) == spec.frames,
      errc::bad_option, "",
      fmt::format("'{}' is no workload; give sides that are multiples of 64 and 8n + 1 frames, like 128x64x25", name));
  return spec;
}

Ingredients random_ingredients() {
  Ingredients ingredients{Tokens(bench_tokens)};
  std::iota(ingredients.prompt.begin(), ingredients.prompt.end(), 0);
  return ingredients;
}

std::unique_ptr<Model> model_alone(const Plan& plan, const EngineOptions& options, int ranks) {
  const auto gpu = tensor::gpu_for(plan.machine, {.peers = std::vector(ranks, -1)}, options.share_gpu);
  return Model::load(plan, {tensor::Mesh::alone(ranks), tensor::open_device(gpu, options.cpu_threads)});
}

template <class Time>
void time_clip(const Model& model, const ClipSpec& spec, const Time& time) {
  Clip clip{model, model.dit, spec, random_ingredients()};
  Sampler& sampler = clip.sampler();
  for (int stage = 0; stage < 2; ++stage) {
    if (stage == 1) time("upsampler", [&] { sampler.upsampled(sampler.latents().video); });
    sampler.begin(stage);
    time(stage == 0 ? "stage1_forward" : "stage2_forward", [&] { sampler.runs(stage); });
    sampler.step(stage);
    time(stage == 0 ? "stage1_preview" : "stage2_preview", [&] { sampler.preview().cpu(); });
    if (sampler.latents().video.isfinite().all().template item<bool>()) continue;
    throw Failure{Blame::group, errc::non_finite_output,
                  "NaN or Inf in the transformer's output, so its timing means nothing"};
  }
  const Streams latents = sampler.latents();
  sampler.finish();
  time("audio_decoder", [&] { model.vocoder(model.audio(latents.audio)); });
  time("video_decoder", [&] {
    Clip finished{model, model.dit, spec, {}};
    finished.sampler().restore(latents);
    tensor::QuietListener listener;
    finished.render(listener).decode(tensor::Render::Sound::skipped);
  });

  const Sampler continued{
      model,
      model.dit,
      spec,
      {.frames = at::randint(256, {repeated_frames, spec.size.height, spec.size.width, 3}, at::kByte)}};
  time("tail_encoder", [&] {
    for (const int steps : {1, 2}) continued.held_rows(continued.shape_after(steps));
  });
}

void time_stages(const Plan& plan, const EngineOptions& options, const tensor::BenchChoices& choices,
                 tensor::BenchReport& report) {
  const std::optional<int> gpu = tensor::gpu_for(plan.machine, {}, options.share_gpu);
  report.add_kernels(plan.trials(gpu, choices.share_of).choose(tensor::Mesh::alone(choices.share_of)));
  const at::Device device = tensor::open_device(gpu, options.cpu_threads);
  std::unique_ptr<Model> model;
  report.add(
      tensor::time_calls({"", "load"}, device, 0, [&] { model = model_alone(plan, options, choices.share_of); }));
  model->check_kernels();
  report.add(tensor::time_calls({"", "preview_fit"}, device, 0, [&] { model->fit_previewer(plan); }));
  if (device.is_cuda()) tensor::trim_gpu_memory(device);
  report.add(tensor::time_calls({"", "text_encoder"}, device, choices.repeats,
                                [&] { model->connectors(model->text(random_ingredients().prompt)); }));
  for (const std::string& name : choices.workloads) {
    time_clip(*model, workload_named(name), [&](const char* stage, const auto& action) {
      report.add(tensor::time_calls({name, stage}, device, choices.repeats, action));
    });
  }
}

/// Of each workload's first step.
std::vector<Streams> first_velocities(const Plan& plan, const EngineOptions& options,
                                      const std::vector<std::string>& workloads) {
  const auto model = model_alone(plan, options, 1);
  std::vector<Streams> velocities;
  for (const std::string& name : workloads) {
    Sampler sampler{*model, model->dit, workload_named(name), random_ingredients()};
    sampler.begin(0);
    const auto [video, audio] = sampler.runs(0);
    velocities.push_back({video.plain, audio.plain});
  }
  return velocities;
}

void compare_with_16_bits(Plan plan, const EngineOptions& options, const std::vector<std::string>& workloads,
                          tensor::BenchReport& report) {
  const std::vector<Streams> got = first_velocities(plan, options, workloads);
  plan.precisions = plan.precisions.widened();
  const std::vector<Streams> wanted = first_velocities(plan, options, workloads);
  for (std::size_t i = 0; i < workloads.size(); ++i) {
    const auto distance = [&](Tensor Streams::*stream) {
      return ((got[i].*stream - wanted[i].*stream).norm() / (wanted[i].*stream).norm()).item<double>();
    };
    report.add(tensor::Distance{
        workloads[i], "stage1_forward", {{"video", distance(&Streams::video)}, {"audio", distance(&Streams::audio)}}});
  }
}

}  // namespace

int bench_main(int argc, char** argv, const Parameters& of_profile) {
  EngineOptions options{.parameters = of_profile};
  tensor::BenchChoices choices{{"1920x1088x121"}};
  CLI::App app;
  add_bench_flags(app, "tiny-ltx2", options, choices);
  app.add_option("--workloads", choices.workloads, "WIDTHxHEIGHTxFRAMES (default: 1920x1088x121)")->delimiter(',');
  app.footer("Example: backlot bench engine --profile ltx-2 --synthetic-weights");
  CLI11_PARSE(app, argc, argv);

  std::ranges::for_each(choices.workloads, workload_named);
  const Plan plan = Plan::of(options);
  tensor::refuse_unless(
      plan.config.upsampler && plan.config.distilled, errc::bad_option, "",
      "the benchmark times two stages; give it a distilled checkpoint with its upsampler, or --synthetic-weights");
  tensor::BenchReport report{choices, options, plan.checkpoint.root, plan.machine, plan.precisions.described()};
  time_stages(plan, options, choices, report);
  if (choices.share_of == 1 && !choices.only_times && plan.precisions != plan.precisions.widened())
    compare_with_16_bits(plan, options, choices.workloads, report);
  report.finish();
  return 0;
}

}  // namespace backlot::ltx2
