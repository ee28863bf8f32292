#include "workers/models/h3/bench.hpp"

#include <ATen/ops/randn.h>

#include "scheduler/base/error.hpp"
#include "scheduler/models/h3.hpp"
#include "workers/models/h3/quiet_listener.hpp"
#include "workers/models/h3/render.hpp"
#include "workers/models/h3/timing.hpp"

namespace backlot::h3 {
namespace {

std::vector<std::int32_t> prompt_for(const Plan& plan) {
  std::vector<std::int32_t> tokens(Workload::prompt_tokens);
  for (int index = 0; auto& token : tokens) token = index++ % plan.config.text.vocabulary;
  return tokens;
}

/// Of each workload, from noise, at the first step.
std::vector<Latents> first_velocities(const EngineOptions& options, const std::vector<Workload>& workloads) {
  const Plan plan = Plan::of(options);
  const auto model = Model::load(plan, options, {});
  const auto schedule = Schedule::shifted(1, plan.config.flow_shift, plan.config.audio_flow_shift);
  std::vector<Latents> velocities;
  for (const Workload& workload : workloads) {
    const ClipSpec spec{.size = workload.size, .frames = workload.frames};
    velocities.push_back(
        model->dit.velocity(model->noise(spec), model->condition(spec, {prompt_for(plan)}, {}, schedule), 0));
  }
  return velocities;
}

/// Pooling, choice and attention for this rank's heads. A call runs them once for each block, which keeps a GPU as hot
/// as a forward does, and is divided by that number.
StageTiming time_sparse_layer(const std::string& workload, const Model& model, const tensor::Tiles& tiles,
                              int repeats) {
  const DitConfig& dit = model.config.dit;
  const at::Device device = model.group.device();
  const Tensor qkv = at::randn({tiles.rows.back().end(), 3 * dit.heads / model.group.size(), dit.head_size},
                               at::TensorOptions{model.type}.device(device));
  StageTiming timing = time_calls({workload, "sparse_layer"}, device, repeats, [&] {
    for (int layer = 0; layer < dit.layers; ++layer) tensor::sparse_attention(qkv, tiles);
  });
  timing.first_seconds /= static_cast<double>(dit.layers);
  for (double& seconds : timing.samples) seconds /= static_cast<double>(dit.layers);
  return timing;
}

}  // namespace

std::vector<Float8Error> float8_errors(EngineOptions options, const std::vector<Workload>& workloads) {
  options.parameters.set("precision", "bf16");
  const std::vector<Latents> wanted = first_velocities(options, workloads);
  options.parameters.set("precision", "fp8");
  const std::vector<Latents> got = first_velocities(options, workloads);
  const auto distance = [](const Tensor& a, const Tensor& b) { return ((a - b).norm() / b.norm()).item<double>(); };
  std::vector<Float8Error> errors;
  errors.reserve(workloads.size());
  for (std::size_t i = 0; i < workloads.size(); ++i) {
    errors.push_back(
        {workloads[i].name, distance(got[i].video, wanted[i].video), distance(got[i].audio, wanted[i].audio)});
  }
  return errors;
}

void time_stages(const EngineOptions& options, const std::vector<Workload>& workloads, int repeats, int ranks,
                 const std::function<void(const StageTiming&)>& report) {
  const Plan plan = Plan::of(options);
  const at::Device device =
      tensor::open_device(plan.gpu_for({.peers = std::vector(ranks, -1)}, options.share_gpu), options.cpu_threads);
  const auto time = [&](const std::string& workload, const char* stage, int count, auto&& action) {
    report(time_calls({workload, stage}, device, count, action));
  };

  std::unique_ptr<Model> model;
  time("", "load", 0, [&] { model = Model::load(plan, {tensor::Mesh::alone(ranks), device}); });
  model->check_kernels();
  if (device.is_cuda()) tensor::trim_gpu_memory(device);

  // Another shift each time, or the table would come from the cache.
  Schedule schedule;
  ModulationTable table;
  double shift = plan.config.flow_shift;
  time("", "adaln_table", 1, [&] {
    schedule = Schedule::shifted(family().profiles.front().steps, shift++, plan.config.audio_flow_shift);
    table = model->ada_ln.table(schedule);
  });

  const std::vector<std::int32_t> tokens = prompt_for(plan);
  Tensor text;
  time("", "text_encoder", repeats, [&] { text = model->dit.refine(model->text({tokens})); });

  for (const auto& [name, size, frames] : workloads) {
    const ClipSpec spec{.size = size, .frames = frames};
    Latents latents;
    time(name, "noise", repeats, [&] { latents = model->noise(spec); });
    const auto time_forward = [&, workload = name](const char* stage, Dit::Attention attention) {
      const auto conditioning = model->dit.condition(PackedSequence::of(spec, {tokens}), text, {}, table, attention);
      Latents velocity;
      time(workload, stage, repeats,
           [&] { velocity = model->dit.velocity(latents, conditioning, schedule.steps() / 2); });
      if (!velocity.video.isfinite().all().item<bool>()) {
        throw Failure{Blame::group, errc::non_finite_output,
                      "NaN or Inf in the DiT's output, so its timing means nothing"};
      }
      if (conditioning.sparse) report(time_sparse_layer(workload, *model, conditioning.sparse->tiles, repeats));
    };
    time_forward("dit_forward", Dit::Attention::dense);
    if (model->dit.is_sparse()) time_forward("sparse_forward", Dit::Attention::as_trained);
    time(name, "audio_decoder", repeats, [&] { model->audio(audio_of(latents)); });
    time(name, "video_decoder", repeats, [&] {
      QuietListener listener;
      Render{*model, spec, latents, 0, listener}.decode(Render::Sound::skipped);
    });
  }
}

}  // namespace backlot::h3
