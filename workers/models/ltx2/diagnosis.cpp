#include "workers/engine/survey.hpp"
#include "workers/models/ltx2/ltx2.hpp"
#include "workers/models/ltx2/model.hpp"
#include "workers/text/gemma_tokenizer.hpp"

namespace backlot::ltx2 {
namespace {

void add_model(const Plan& plan, const Parameters& parameters, tensor::Facts& facts) {
  facts["model"] = plan.synthetic ? "synthetic" : plan.checkpoint.root.string();
  facts["attention"] = "dense";
  add_precisions(plan.precisions, facts);
  if (plan.adapter) add_adapter_facts(*plan.adapter, parameters, facts);
}

void weigh(const Plan& plan, Diagnosis& found) {
  Sources sources = plan.synthetic ? Sources{} : Sources::stored(plan.checkpoint);
  std::array<tensor::Tally, 7> tallies;
  for (std::size_t part = 0; part < tallies.size(); ++part) {
    Sources::Source& source = *sources.all()[part];
    source = tallied_weights(std::move(source), tallies[part]);
  }
  // There are no values to round here.
  const Model model{plan.config, sources, {{0, Placement{}.peers}, at::kMeta}, plan.precisions.widened()};
  for (const tensor::Tally& tally : tallies) {
    found.tensors += tally.tensors();
    found.host_bytes += tally.host_bytes;
  }

  const auto& [text, connectors, dit, video, upsampler, audio, vocoder] = tallies;
  const auto width = static_cast<std::int64_t>(at::elementSize(plan.precisions.type()));
  found.rank_bytes =
      (connectors.device_values + dit.device_values + video.device_values + upsampler.device_values) * width +
      (audio.device_values + vocoder.device_values) * static_cast<std::int64_t>(sizeof(float));
  found.movable_bytes = text.device_values * width;
  if (const DitConfig& sizes = plan.config.dit; plan.precisions.dit_rounding() != tensor::Rounding::none) {
    // The video's side of a block: 4 squares of its own attention, 2 of the prompt's, 8 of the feed-forward layer, and
    // 4 products to or from the audio's width.
    const std::int64_t stream = sizes.video.heads.width();
    found.rank_bytes -= sizes.layers * stream * (14 * stream + 4 * sizes.audio.heads.width()) * (width - 1);
  }
  found.clip_bytes = model.working_memory().for_rows(WorkingMemory::row_ceiling);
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
    if (plan.has_random_weights() && !plan.synthetic) found.facts["toy"] = "random";
    tensor::add_machine_info(plan.machine, found);
    GemmaTokenizer::load(plan.checkpoint.tokenizer);
    weigh(plan, found);
    tensor::recall_kernels(plan, possible.share_gpu, found);
  });
}

}  // namespace backlot::ltx2
