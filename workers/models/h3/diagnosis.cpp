#include "workers/models/h3/diagnosis.hpp"

#include <ATen/ops/empty.h>
#include <fmt/ranges.h>

#include "workers/engine/survey.hpp"
#include "workers/models/h3/model.hpp"
#include "workers/models/h3/transformer_file.hpp"
#include "workers/text/tokenizer.hpp"

namespace backlot::h3 {
namespace {

using tensor::Tally;

void add_model(const Plan& plan, const Parameters& parameters, tensor::Facts& facts) {
  facts["model"] = plan.synthetic ? "synthetic" : plan.checkpoint.root.string();
  if (const auto& file = plan.checkpoint.file) {
    facts["transformer"] =
        fmt::format("{} ({}{})", std::filesystem::absolute(file->path).string(), file->is_pruned() ? "pruned, " : "",
                    file->int8_runs.empty() ? "not quantised" : "rotated INT8");
  }
  add_precisions(plan.precisions, facts);
  facts["attention"] = plan.sparse ? fmt::format("sparse at {}", plan.config.dit.sparsity) : "dense";
  if (!plan.config.ladder.empty()) facts["ladder"] = fmt::format("{}", fmt::join(plan.config.ladder, ", "));
  if (plan.adapter) add_adapter_facts(*plan.adapter, parameters, facts);
  if (plan.beneath) facts["adapter_beneath"] = std::filesystem::absolute(plan.beneath->file).string();
}

/// Stands in for gates that the checkpoint lacks. They come from the adapter, which the plan has checked.
class WithGates final : public tensor::WeightSource {
public:
  explicit WithGates(Sources::Source stored) : stored_{std::move(stored)} {}

  bool has(const std::string& name) override { return name.ends_with("to_gate_compress.weight") || holds(name); }

  Tensor read(const std::string& name, at::IntArrayRef shape, tensor::Home home) override {
    if (stored_ && (holds(name) || !has(name))) return stored_->read(name, shape, home);
    return at::empty(shape, at::TensorOptions{at::kBFloat16}.device(at::kMeta));
  }

  std::string fingerprint() const override { return {}; }

private:
  bool holds(const std::string& name) { return stored_ && stored_->has(name); }

  Sources::Source stored_;  ///< Null for synthetic weights.
};

void weigh(const Plan& plan, Diagnosis& found) {
  Tally text;
  Tally dit;
  Tally video;
  Tally audio;
  Tally video_encoder;
  Tally audio_encoder;
  Sources sources = plan.synthetic ? Sources{} : Sources::stored(plan.checkpoint, plan.config);
  if (plan.sparse) sources.dit = std::make_unique<WithGates>(std::move(sources.dit));
  for (auto [source, tally] :
       {std::pair{&sources.text, &text}, std::pair{&sources.dit, &dit}, std::pair{&sources.video, &video},
        std::pair{&sources.audio, &audio}, std::pair{&sources.reference_video, &video_encoder},
        std::pair{&sources.reference_audio, &audio_encoder}}) {
    *source = tallied_weights(std::move(*source), *tally);
  }
  // There are no values to round here.
  const Model model{plan.config, sources, {{0, Placement{}.peers}, at::kMeta}, plan.precisions.widened()};

  const auto width = static_cast<std::int64_t>(at::elementSize(plan.precisions.type()));
  const std::int64_t wide = sizeof(float);
  for (const Tally* tally : {&text, &dit, &video, &audio, &video_encoder, &audio_encoder}) {
    found.tensors += tally->tensors();
    found.host_bytes += tally->host_bytes;
  }
  found.divided_bytes = model.text.weight_bytes();
  const std::int64_t video_width = plan.machine.gpus.empty() ? wide : width;
  found.rank_bytes = dit.device_values * width + video.device_values * video_width +
                     (audio.device_values + video_encoder.device_values + audio_encoder.device_values) * wide;
  if (const VideoConfig& sizes = plan.config.video; plan.precisions.int8_decoder) {
    found.rank_bytes -= sizes.layers * sizes.width() * sizes.width() * (4 + 3 * sizes.ffn_factor) * (video_width - 1);
  }
  if (const DitConfig& sizes = plan.config.dit; plan.precisions.dit_rounding() != tensor::Rounding::none) {
    found.rank_bytes -=
        sizes.layers * sizes.width * ((plan.sparse ? 5 : 4) * sizes.heads * sizes.head_size + 3 * sizes.ffn_width);
  }
  const WorkingMemory working = model.working_memory();
  found.reserve_bytes = working.caches;
  found.clip_bytes = working.for_any_clip(1) - working.caches;
}

}  // namespace

RankSetup describe(const EngineOptions& options, const Placement& placement) {
  const Plan plan = Plan::of(options);
  RankSetup setup = tensor::setup_of(plan.machine, placement, options.share_gpu);
  add_model(plan, options.parameters, setup.facts);
  return setup;
}

Diagnosis diagnose(const EngineOptions& options) {
  return tensor::survey(options, [](const EngineOptions& possible, Diagnosis& found) {
    const Plan plan = Plan::of(possible);
    add_model(plan, possible.parameters, found.facts);
    if (plan.is_demo()) found.facts["toy"] = "demo";
    if (plan.has_random_weights() && !plan.synthetic) found.facts["toy"] = "random";
    tensor::add_machine_info(plan.machine, found);
    Tokenizer::load(plan.checkpoint.tokenizer());
    weigh(plan, found);
    for (const auto& adapter : plan.adapters()) adapter->sha256.get();  // It throws if that is not the pinned one.
    tensor::recall_kernels(plan, possible.share_gpu, found);
  });
}

}  // namespace backlot::h3
