#include <array>
#include <cmath>

#include <ATen/ops/tensor.h>
#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "workers/engine/merge.hpp"
#include "workers/models/h3/h3.hpp"
#include "workers/models/h3/loras.hpp"
#include "workers/models/h3/quiet_listener.hpp"
#include "workers/models/h3/render.hpp"
#include "workers/models/h3/resume.hpp"
#include "workers/text/tokenizer.hpp"

namespace backlot::h3 {
namespace {

/// What the weights leave free on the group's fullest GPU. A CPU is taken to have room for anything.
std::int64_t free_bytes(const tensor::Group& group) {
  constexpr std::int64_t plenty = std::int64_t{1} << 48;
  return std::ranges::min(
      group.mesh().poll(group.device().is_cuda() ? tensor::gpu_memory(group.device()).available : plenty));
}

Parameters shifts_of(const Plan& plan) {
  return {{{"flow_shift", plan.config.flow_shift}, {"audio_flow_shift", plan.config.audio_flow_shift}}};
}

/// Those that do not depend on the load.
Capabilities capabilities_of(const Plan& plan) {
  Capabilities model{.steps = static_cast<int>(plan.config.ladder.size()),
                     .few_step_weights = plan.distilled,
                     .parameters = shifts_of(plan),
                     .synthetic = plan.has_random_weights(),
                     .demo = plan.is_demo(),
                     .defaults = plan.machine.defaults,
                     .weights = plan.synthetic ? "synthetic" : plan.checkpoint.name(),
                     .precision = name_of(plan.precisions.model)};
  for (const auto& adapter : plan.adapters()) {
    model.adapters.push_back({adapter->name, adapter->sha256.get(), adapter->strength});
  }
  if (plan.sparse && plan.config.dit.sparsity > 0) model.speedups.emplace_back("sparse_attention");
  return model;
}

void require(bool holds, ErrorCode code, const char* param, const std::string& message) {
  if (!holds) throw Failure{Blame::request, code, message, param};
}

/// Gives a GPU's cached memory back once the model that used it is gone, or has failed to load.
class MemoryReturn {
public:
  explicit MemoryReturn(at::Device device) : device_{device} {}
  MemoryReturn(const MemoryReturn&) = delete;
  MemoryReturn& operator=(const MemoryReturn&) = delete;
  ~MemoryReturn() {
    try {
      if (device_.is_cuda()) tensor::trim_gpu_memory(device_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a GPU that has faulted is freed by our exit.
    }
  }

private:
  at::Device device_;
};

Failure failure_from(const c10::Error& error) {
  const bool memory = dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr;
  return {Blame::group, memory ? errc::out_of_memory : errc::engine_error, error.what_without_backtrace()};
}

class StopBeforeDecoding final : public QuietListener {
  bool should_stop() override { return stepped_; }
  void step_finished(int /*step*/) override { stepped_ = true; }

  bool stepped_ = false;
};

/// Throws what libtorch throws as a Failure.
template <class Action>
auto loading(Action action) {
  try {
    return action();
  } catch (const c10::OutOfMemoryError& error) {
    throw Failure{Blame::group, errc::out_of_memory,
                  fmt::format("the model does not fit on this GPU; use --precision bf16 or int8, or a larger GPU. {}",
                              error.what_without_backtrace())};
  } catch (const c10::Error& error) {
    throw failure_from(error);
  }
}

class Backend final : public GenerationBackend {
public:
  Backend(const EngineOptions& options, const Placement& placement)
      : plan_{Plan::of(options)},
        tokenizer_{Tokenizer::load(plan_.checkpoint.tokenizer())},
        memory_return_{tensor::open_device(plan_.gpu_for(placement, options.share_gpu), options.cpu_threads)},
        model_{Model::load(plan_, options, placement)} {
    prepare(options);
  }

  Capabilities capabilities() const override { return capabilities_; }
  std::string device() const override { return model_->group.device().str(); }

  RenderOutcome render(const ClipSpec& request, InputBytes inputs, std::span<const std::byte> resume,
                       RenderListener& listener) override {
    const ClipSpec spec = with_defaults(request);
    const auto [tokenized, rows] = admit(spec, inputs);
    const Schedule schedule = schedule_of(spec);
    try {
      const std::int64_t room = free_bytes_ - model_->working_memory().for_rows(rows, model_->group.size());
      const Denoiser denoiser = loras_->denoiser_for(spec, schedule, room);
      if (resume.empty()) return Render{*model_, spec, listener}.run(tokenized, inputs, schedule, denoiser);
      auto [solver, step] = restore(spec, resume);
      return Render{*model_, spec, std::move(solver), step, listener}.run(tokenized, inputs, schedule, denoiser);
    } catch (const c10::Error& error) {
      throw failure_from(error);
    }
  }

  void turn_to(const EngineOptions& options) override {
    loading([&] {
      const Plan loaded = std::exchange(plan_, Plan::of(options));
      loras_.reset();
      tokenizer_ = Tokenizer::load(plan_.checkpoint.tokenizer());
      if (model_->can_turn(loaded, plan_)) {
        model_->turn_to(plan_);
      } else {
        tensor::Group group = std::move(model_->group);
        model_.reset();
        model_ = Model::load(plan_, std::move(group));
      }
      prepare(options);
    });
  }

private:
  void prepare(const EngineOptions& options) {
    model_->check_kernels();
    capabilities_.parameters = shifts_of(plan_);
    warm_up(plan_.usual_steps);
    loras_ = std::make_unique<LoraCache>(*model_, plan_, options.lora_folder);
    free_bytes_ = free_bytes(model_->group);
    capabilities_ = capabilities_of(plan_);
    capabilities_.fingerprint = model_->fingerprint;
    capabilities_.max_rows =
        static_cast<int>(model_->working_memory().rows_that_fit(free_bytes_, model_->group.size()));
  }

  ClipSpec with_defaults(ClipSpec spec) const {
    spec.parameters = spec.parameters.over(capabilities_.parameters);
    return spec;
  }

  Schedule schedule_of(const ClipSpec& spec) const {
    return Schedule::shifted(spec.steps, spec.parameters.number("flow_shift").value(),
                             spec.parameters.number("audio_flow_shift").value(), model_->config.ladder);
  }

  /// Throws the request's Failure unless this group can render the clip. The number is that of all its rows.
  std::pair<PromptTokens, std::int64_t> admit(const ClipSpec& spec, InputBytes inputs) const {
    const auto [width, height] = spec.size;
    require(width > 0 && height > 0 && width % 2 == 0 && height % 2 == 0, errc::invalid_value, "size",
            fmt::format("the sides of a picture must be even and positive, not {}x{}", width, height));
    require(spec.frames > 5 && spec.frames % 17 == 5, errc::invalid_value, "num_frames",
            fmt::format("a clip has 17n + 5 frames, not {}", spec.frames));
    // In floating point, since nothing has bounded these numbers yet.
    const double at_least = std::ceil(width / 32.0) * std::ceil(height / 32.0) * (spec.frames / 4.0);
    if (at_least > WorkingMemory::reference_row_ceiling) require_room(at_least);
    check_inputs(family(), spec, inputs);
    // Either transformer would run the other's sequence without a sign of trouble.
    require(spec.has_references() == model_->config.dit.takes_references, errc::unsupported_task, "references",
            "a clip with references needs Ref2VA's transformer, and any other needs FL2VA's");
    family().check(spec, capabilities_.few_step_weights);

    PromptTokens tokenized = PromptTokens::of(spec, tokenizer_);
    require(!tokenized.tokens.empty(), errc::invalid_value, "prompt", "the prompt is empty");
    require(std::ranges::max(tokenized.tokens) < model_->config.text.vocabulary, errc::invalid_value, "prompt",
            "the prompt has a token that this model's text encoder lacks");
    const std::int64_t rows = PackedSequence::of(spec, tokenized).rows();
    require_room(rows);
    return {std::move(tokenized), rows};
  }

  void require_room(double rows) const {
    require(rows <= capabilities_.max_rows, errc::too_large, "size",
            fmt::format("this clip and its prompt take {:.0f} rows, and this group fits {}; ask for a smaller picture, "
                        "a shorter clip, a shorter prompt or fewer references",
                        rows, capabilities_.max_rows));
  }

  std::pair<Solver, int> restore(const ClipSpec& spec, std::span<const std::byte> resume) const {
    const LatentShape shape = LatentShape::of(spec);
    const std::array<std::int64_t, 2> video{shape.video_rows(), model_->config.dit.video_row_width()};
    const std::array<std::int64_t, 2> audio{shape.audio_rows(), model_->config.dit.audio_channels};
    const std::int64_t count = Solver::size_for(video[0] * video[1] + audio[0] * audio[1], is_multistep(spec));
    const ResumePoint point = read_resume(resume, render_identity(model_->fingerprint, spec), spec.steps, count);
    require(!family().work(spec).skips(point.step), errc::bad_resume, "",
            "the resume point lies before a skipped step");
    return {Solver::restored(at::tensor(point.values), video, audio, model_->group.device()), point.step};
  }

  /// The last step of a small clip with the usual schedule, and its decoding; then that step with an input. That
  /// proves the weights and the group, and loads the libraries; on a GPU the clip is just long enough for fast kernels.
  void warm_up(int steps) {
    const at::Device device = model_->group.device();
    const Size size = device.is_cuda() ? Size{256, 256} : Size{32, 32};
    ClipSpec spec =
        with_defaults({.prompt = "A grey wall.", .size = size, .frames = device.is_cuda() ? 56 : 22, .steps = steps});
    const Schedule schedule = schedule_of(spec);
    const auto last_step = [&](InputBytes inputs, QuietListener&& listener) {
      Render{*model_, spec, Solver{model_->noise(spec)}, spec.steps - 1, listener}.run(
          PromptTokens::of(spec, tokenizer_), inputs, schedule, model_->denoiser());
    };
    last_step({}, QuietListener{});
    if (model_->config.dit.takes_references) {
      const MediaShape video{size, family().references.least_frames, media_format.sample_rate / 4, size};
      spec.inputs.push_back({InputRole::reference, MediaKind::video, {}, video});
    } else {
      spec.add_keyframe(InputRole::first_frame);
    }
    last_step(std::vector<std::uint8_t>(spec.inputs.front().shape.bytes(media_format.channels), 128),
              StopBeforeDecoding{});
    if (device.is_cuda()) tensor::trim_gpu_memory(device);
  }

  Plan plan_;
  Tokenizer tokenizer_;
  MemoryReturn memory_return_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<LoraCache> loras_;
  std::int64_t free_bytes_ = 0;
  Capabilities capabilities_;
};

}  // namespace

std::unique_ptr<GenerationBackend> load(const EngineOptions& options, const Placement& placement) {
  return loading([&] { return std::make_unique<Backend>(options, placement); });
}

}  // namespace backlot::h3
