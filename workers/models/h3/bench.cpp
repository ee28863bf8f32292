#include "workers/models/h3/bench.hpp"

#include <cmath>

#include <ATen/Context.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/tensor.h>

#include "scheduler/base/error.hpp"
#include "scheduler/models/h3.hpp"
#include "workers/engine/quiet_listener.hpp"
#include "workers/engine/timing.hpp"
#include "workers/models/h3/bench_requests.hpp"
#include "workers/models/h3/clip.hpp"
#include "workers/tensor/int8_attention.hpp"

namespace backlot::h3 {
namespace {

at::Device device_for(const Plan& plan, const EngineOptions& options, int ranks) {
  return tensor::open_device(tensor::gpu_for(plan.machine, {.peers = std::vector(ranks, -1)}, options.share_gpu),
                             options.cpu_threads);
}

std::unique_ptr<Model> model_for(const Trial& trial, const Plan& plan, int ranks) {
  const at::Device device = device_for(plan, trial.options, ranks);
  Sources sources = Sources::of(plan, device);
  sources.dit = harshened(std::move(sources.dit), trial.harshness);
  return std::make_unique<Model>(plan.config, sources, tensor::Group{tensor::Mesh::alone(ranks), device},
                                 plan.precisions);
}

/// The stages that run the DiT, by their names.
std::map<std::string, Dit::Attention> forwards_of(const Model& model) {
  std::map<std::string, Dit::Attention> forwards{{"dit_forward", Dit::Attention::dense}};
  if (model.partition->dit.is_sparse()) forwards.emplace("sparse_forward", Dit::Attention::as_trained);
  return forwards;
}

Dit::Conditioning conditioning_for(const RandomRequest& request, Model& model, const Denoiser& denoiser,
                                   const Schedule& schedule, Dit::Attention attention) {
  return model.condition(request.spec, request.tokenized, request.inputs, schedule, denoiser, attention);
}

/// From nothing that is kept, and then as the next take finds them.
template <class Time>
void time_references(const RandomRequest& request, Model& model, const Schedule& schedule, const Time& time) {
  const std::vector<InputMedia> media = InputMedia::of(request.spec, request.inputs);
  time("reference_latents", [&] { model.input_rows(request.spec, media); });
  time("reference_text", [&] { model.refined_text(request.tokenized, media, model.denoiser()); });
  time("references_again",
       [&] { conditioning_for(request, model, model.denoiser(), schedule, Dit::Attention::as_trained); });
}

void decode_pictures(Model& model, const ClipSpec& spec, const Latents& latents, RenderListener& listener) {
  Clip{model, spec, {.denoiser = model.denoiser()}, Solver{latents}}.render(listener).decode(
      tensor::Render::Sound::skipped);
}

class FrameKeeper final : public tensor::QuietListener {
public:
  void frames(std::span<const std::uint8_t> pixels) override {
    chunks.push_back(at::tensor(at::ArrayRef{pixels.data(), pixels.size()}));
  }

  std::vector<Tensor> chunks;
};

/// What a model makes of a workload's noise.
struct Outcome {
  std::map<std::string, Latents> velocities;  ///< At the first step, by stage.
  Tensor frames;
};

/// Of the stages that have something in 8 bits under `compared`.
std::vector<Outcome> outcomes_of(const Trial& trial, const Plan& plan, const Precisions& compared) {
  tensor::make_room_on(device_for(plan, trial.options, 1));
  choose_kernels(plan, 1);
  const auto model = model_for(trial, plan, 1);
  const Schedule schedule = Schedule::shifted(1, plan.config.flow_shift, plan.config.audio_flow_shift);
  const Dit& dit = model->partition->dit;
  at::manual_seed(0);  // Both models get the same references.
  std::vector<Outcome> outcomes;
  for (const Workload& workload : trial.workloads) {
    const RandomRequest request{workload, plan, trial.prompt_tokens};
    const ClipSpec& spec = request.spec;
    const Latents noise = model->noise(spec);
    Outcome& outcome = outcomes.emplace_back();
    for (const auto& [stage, attention] : forwards_of(*model)) {
      if (compared.dit_rounding() == tensor::Rounding::none && !compared.int8_attention) break;
      outcome.velocities[stage] =
          dit.velocity(noise, conditioning_for(request, *model, model->denoiser(), schedule, attention), 0);
    }
    if (!compared.int8_decoder) continue;
    FrameKeeper keeper;
    decode_pictures(*model, spec, noise, keeper);
    outcome.frames = at::cat(keeper.chunks);
  }
  return outcomes;
}

/// Pooling, choice and attention for this rank's heads. In 8 bits, also the norm and the rotation that are fused with
/// the rounding. A call runs them once for each block, which keeps a GPU as hot as a forward does, and is divided by
/// that number.
StageTiming time_sparse_layer(const std::string& workload, const Model& model, const Dit::Conditioning& conditioning,
                              Harshness harshness, int repeats) {
  const DitConfig& dit = model.config.dit;
  const at::Device device = model.group.device();
  const std::int64_t heads = dit.heads / model.group.size();
  const double gain = harshness.sharp_attention ? Harshness::sharp_gain : 1;
  const Tensor qkv = gain * at::randn({conditioning.sequence.rows(), 3 * heads, dit.head_size},
                                      at::TensorOptions{model.precisions.type()}.device(device));
  const Tensor weight = qkv.new_full({dit.head_size}, gain);
  const tensor::QkNorm norm{heads, heads, weight, weight, dit.qk_epsilon};
  const tensor::Tiles& tiles = conditioning.tiles.value();
  StageTiming timing = tensor::time_calls({workload, "sparse_layer"}, device, repeats, [&] {
    for (int layer = 0; layer < dit.layers; ++layer) {
      if (model.precisions.int8_attention) {
        tensor::int8_attention(qkv, norm, conditioning.rotation, tiles);
      } else {
        tensor::sparse_attention(qkv, tiles);
      }
    }
  });
  timing.first_seconds /= static_cast<double>(dit.layers);
  for (double& seconds : timing.samples) seconds /= static_cast<double>(dit.layers);
  return timing;
}

}  // namespace

tensor::KernelFacts choose_kernels(const Plan& plan, int ranks) {
  const auto gpu = tensor::gpu_for(plan.machine, {.peers = std::vector(ranks, -1)}, /*share_gpu=*/false);
  return plan.trials(gpu, ranks).choose(tensor::Mesh::alone(ranks));
}

std::vector<Distance> distances(const Trial& trial) {
  Plan plan = Plan::of(trial.options);
  const Precisions compared = plan.precisions;
  if (compared == compared.widened()) return {};
  const std::vector<Outcome> got = outcomes_of(trial, plan, compared);
  plan.precisions = compared.widened();
  const std::vector<Outcome> wanted = outcomes_of(trial, plan, compared);

  const auto relative = [](const Tensor& a, const Tensor& b) { return ((a - b).norm() / b.norm()).item<double>(); };
  std::vector<Distance> all;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const std::string& workload = trial.workloads[i].name;
    for (const auto& [stage, velocity] : got[i].velocities) {
      const Latents& exact = wanted[i].velocities.at(stage);
      all.push_back(
          {workload,
           stage,
           {{"video", relative(velocity.video, exact.video)}, {"audio", relative(velocity.audio, exact.audio)}}});
    }
    if (!compared.int8_decoder) continue;
    const auto mean_square = got[i].frames.to(at::kFloat).sub_(wanted[i].frames).square_().mean().item<double>();
    all.push_back({workload, "video_decoder", {{"psnr", 10 * std::log10(255 * 255 / mean_square)}}});
  }
  return all;
}

void time_stages(const Trial& trial, int repeats, int ranks, const std::function<void(const StageTiming&)>& report) {
  const Plan plan = Plan::of(trial.options);
  const at::Device device = device_for(plan, trial.options, ranks);
  const auto time = [&](const std::string& workload, const std::string& stage, int count, auto&& action) {
    report(tensor::time_calls({workload, stage}, device, count, action));
  };

  std::unique_ptr<Model> model;
  time("", "load", 0, [&] { model = model_for(trial, plan, ranks); });
  model->check_kernels();
  time("", "preview_fit", 0, [&] { model->fit_previewer(plan); });
  if (device.is_cuda()) tensor::trim_gpu_memory(device);

  // Another shift each time, or the table would come from the cache.
  Schedule schedule;
  double shift = plan.config.flow_shift;
  time("", "adaln_table", 1, [&] {
    schedule = Schedule::shifted(family().profiles.front().steps, shift++, plan.config.audio_flow_shift);
    model->partition->ada_ln.table(schedule);
  });

  const RandomRequest prompt_alone{{}, plan, trial.prompt_tokens};
  time("", "text_encoder", repeats, [&] { model->partition->dit.refine(model->text(prompt_alone.tokenized)); });

  std::map<std::string, Denoiser> denoisers{{"", model->denoiser()}};
  if (trial.lora_rank > 0) {
    RandomLora lora{*model, plan, trial.lora_rank};
    time("", "lora_change", repeats, [&] {
      const Denoiser& adapted = denoisers.insert_or_assign("_lora", lora.load(schedule)).first->second;
      model->partition->ada_ln.table(schedule, adapted.updates);
    });
  }

  for (const Workload& workload : trial.workloads) {
    const std::string& name = workload.name;
    const RandomRequest request{workload, plan, trial.prompt_tokens};
    const ClipSpec& spec = request.spec;
    if (spec.has_references()) {
      time_references(request, *model, schedule,
                      [&](const char* stage, auto&& action) { time(name, stage, 0, action); });
    }
    Latents latents;
    time(name, "noise", repeats, [&] { latents = model->noise(spec); });
    for (const auto& [stage, attention] : forwards_of(*model)) {
      for (const auto& [suffix, denoiser] : denoisers) {
        const auto conditioning = conditioning_for(request, *model, denoiser, schedule, attention);
        Latents velocity;
        time(name, stage + suffix, repeats,
             [&, &dit = denoiser.dit] { velocity = dit.velocity(latents, conditioning, schedule.steps() / 2); });
        if (!velocity.video.isfinite().all().item<bool>()) {
          throw Failure{Blame::group, errc::non_finite_output,
                        "NaN or Inf in the DiT's output, so its timing means nothing"};
        }
        if (conditioning.reordering && suffix.empty())
          report(time_sparse_layer(name, *model, conditioning, trial.harshness, repeats));
      }
    }
    time(name, "preview", repeats, [&] { model->preview(latents.video, spec).cpu(); });
    time(name, "audio_decoder", repeats, [&] { model->audio(audio_of(latents)); });
    time(name, "video_decoder", repeats, [&] {
      tensor::QuietListener listener;
      decode_pictures(*model, spec, latents, listener);
    });
  }
}

}  // namespace backlot::h3
