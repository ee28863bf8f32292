#include <array>
#include <cmath>

#include <ATen/ops/tensor.h>
#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "workers/engine/guards.hpp"
#include "workers/engine/merge.hpp"
#include "workers/engine/quiet_listener.hpp"
#include "workers/models/h3/clip.hpp"
#include "workers/models/h3/h3.hpp"
#include "workers/models/h3/loras.hpp"
#include "workers/models/h3/open_backend.hpp"
#include "workers/models/h3/transformer_file.hpp"
#include "workers/text/tokenizer.hpp"

namespace backlot::h3 {
namespace {

using tensor::refuse_unless;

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
  if (plan.checkpoint.file) model.speedups = plan.checkpoint.file->losses();
  if (plan.sparse && plan.config.dit.sparsity > 0) model.speedups.emplace_back("sparse_attention");
  return model;
}

class Backend final : public OpenBackend {
public:
  Backend(const EngineOptions& options, const Placement& placement)
      : plan_{Plan::of(options)},
        tokenizer_{Tokenizer::load(plan_.checkpoint.tokenizer())},
        memory_return_{tensor::device_of(tensor::gpu_for(plan_.machine, placement, options.share_gpu))},
        model_{Model::load(plan_, options, placement)} {
    prepare(options);
  }

  Capabilities capabilities() const override { return capabilities_; }
  std::string device() const override { return model_->group.device().str(); }
  std::map<std::string, std::string> measured() const override {
    auto facts = model_->kernels;
    facts.insert(model_->group.measured().begin(), model_->group.measured().end());
    return facts;
  }

  RenderOutcome render(const ClipSpec& request, InputBytes inputs, std::span<const std::byte> resume,
                       RenderListener& listener) override {
    const ClipSpec spec = with_defaults(request);
    const auto [tokenized, rows] = admit(spec, inputs);
    const Schedule schedule = schedule_of(spec);
    return tensor::with_failures([&, &tokenized = tokenized, rows = rows] {
      const std::int64_t room = free_bytes_ - model_->working_memory().for_rows(rows, model_->group.size());
      const Ingredients ingredients{tokenized, inputs, schedule, loras_->denoiser_for(spec, schedule, room)};
      if (resume.empty()) return Clip{*model_, spec, ingredients}.render(listener).run();
      auto [solver, step] = restore(spec, resume);
      return Clip{*model_, spec, ingredients, std::move(solver)}.render(listener, step).run();
    });
  }

  void turn_to(const EngineOptions& options) override {
    tensor::loading([&] {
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
    model_->fit_previewer(plan_);
    warm_up(plan_.usual_steps);
    loras_ = std::make_unique<LoraCache>(*model_, plan_, options.lora_folder);
    free_bytes_ = tensor::free_bytes(model_->group);
    capabilities_ = capabilities_of(plan_);
    capabilities_.fingerprint = model_->fingerprint;
    capabilities_.max_rows =
        static_cast<int>(model_->working_memory().rows_that_fit(free_bytes_, model_->group.size()));
  }

  Model& model() override { return *model_; }
  const Tokenizer& tokenizer() const override { return tokenizer_; }

  ClipSpec with_defaults(ClipSpec spec) const override {
    spec.parameters = spec.parameters.over(capabilities_.parameters);
    return spec;
  }

  Schedule schedule_of(const ClipSpec& spec) const override {
    return Schedule::shifted(spec.steps, spec.parameters.number("flow_shift").value(),
                             spec.parameters.number("audio_flow_shift").value(), model_->config.ladder);
  }

  /// Throws the request's Failure unless this group can render the clip. The number is that of all its rows.
  std::pair<PromptTokens, std::int64_t> admit(const ClipSpec& spec, InputBytes inputs) const {
    const auto [width, height] = spec.size;
    tensor::require_even_sides(spec.size);
    refuse_unless(spec.frames > 5 && spec.frames % 17 == 5, errc::invalid_value, "num_frames",
                  fmt::format("a clip has 17n + 5 frames, not {}", spec.frames));
    // In floating point, since nothing has bounded these numbers yet.
    const double at_least = std::ceil(width / 32.0) * std::ceil(height / 32.0) * (spec.frames / 4.0);
    if (at_least > WorkingMemory::reference_row_ceiling) require_room(at_least);
    check_inputs(family(), spec, inputs);
    // Either transformer would run the other's sequence without a sign of trouble.
    refuse_unless(spec.has_references() == model_->config.dit.takes_references, errc::unsupported_task, "references",
                  "a clip with references needs Ref2VA's transformer, and any other needs FL2VA's");
    family().check(spec, capabilities_.few_step_weights);

    PromptTokens tokenized = PromptTokens::of(spec, tokenizer_);
    refuse_unless(!tokenized.tokens.empty(), errc::invalid_value, "prompt", "the prompt is empty");
    refuse_unless(std::ranges::max(tokenized.tokens) < model_->config.text.vocabulary, errc::invalid_value, "prompt",
                  "the prompt has a token that this model's text encoder lacks");
    const std::int64_t rows = PackedSequence::of(spec, tokenized).rows();
    require_room(rows);
    return {std::move(tokenized), rows};
  }

  void require_room(double rows) const {
    refuse_unless(
        rows <= capabilities_.max_rows, errc::too_large, "size",
        fmt::format("this clip and its prompt take {:.0f} rows, and this group fits {}; ask for a smaller picture, "
                    "a shorter clip, a shorter prompt or fewer references",
                    rows, capabilities_.max_rows));
  }

  std::pair<Solver, int> restore(const ClipSpec& spec, std::span<const std::byte> resume) const {
    const LatentShape shape = LatentShape::of(spec);
    const std::array<std::int64_t, 2> video{shape.video_rows(), model_->config.dit.video_row_width()};
    const std::array<std::int64_t, 2> audio{shape.audio_rows(), model_->config.dit.audio_channels};
    const std::int64_t count = Solver::size_for(video[0] * video[1] + audio[0] * audio[1], is_multistep(spec));
    const tensor::ResumePoint point =
        tensor::read_resume(resume, render_identity(model_->fingerprint, spec), spec.steps, [&](int) { return count; });
    refuse_unless(!family().work(spec).skips(point.step), errc::bad_resume, "",
                  "the resume point lies before a skipped step");
    return {Solver::restored(at::tensor(point.values), video, audio, model_->group.device()), point.step};
  }

  /// The last step of a small clip with the usual schedule, and its decoding; then that step with an input. That
  /// proves the weights and the group, and loads the libraries.
  void warm_up(int steps) {
    const at::Device device = model_->group.device();
    ClipSpec spec = with_defaults(warm_up_clip(model_->group, steps));
    const Schedule schedule = schedule_of(spec);
    const auto last_step = [&](InputBytes inputs, tensor::QuietListener&& listener) {
      const Ingredients ingredients{PromptTokens::of(spec, tokenizer_), inputs, schedule, model_->denoiser()};
      Clip{*model_, spec, ingredients, Solver{model_->noise(spec)}}.render(listener, spec.steps - 1).run();
    };
    last_step({}, tensor::QuietWatcher{});
    if (model_->config.dit.takes_references) {
      const MediaShape video{spec.size, family().references.least_frames, media_format.sample_rate / 4, spec.size};
      spec.inputs.push_back({InputRole::reference, MediaKind::video, {}, video});
    } else {
      spec.add_keyframe(InputRole::first_frame);
    }
    last_step(std::vector<std::uint8_t>(spec.inputs.front().shape.bytes(media_format.channels), 128),
              tensor::StopAfterAStep{});
    if (device.is_cuda()) tensor::trim_gpu_memory(device);
  }

  Plan plan_;
  Tokenizer tokenizer_;
  tensor::MemoryReturn memory_return_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<LoraCache> loras_;
  std::int64_t free_bytes_ = 0;
  Capabilities capabilities_;
};

}  // namespace

std::unique_ptr<GenerationBackend> load(const EngineOptions& options, const Placement& placement) {
  return load_open(options, placement);
}

std::unique_ptr<OpenBackend> load_open(const EngineOptions& options, const Placement& placement) {
  return tensor::loading([&] { return std::make_unique<Backend>(options, placement); });
}

}  // namespace backlot::h3
