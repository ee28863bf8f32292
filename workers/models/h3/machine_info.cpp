#include "workers/models/h3/machine_info.hpp"

#include <algorithm>

#include "scheduler/base/error.hpp"
#include "workers/engine/hub.hpp"
#include "workers/models/h3/h3.hpp"
#include "workers/models/h3/recipe.hpp"
#include "workers/models/h3/served_shapes.hpp"
#include "workers/models/h3/transformer_file.hpp"

namespace backlot::h3 {
namespace {

/// The release is 5,376 wide. No trained H3 but the demo model is anywhere near this.
constexpr std::int64_t widest_toy = 512;

Checkpoint checkpoint_for(const EngineOptions& options, bool references) {
  const std::string transformer = options.parameters.text("transformer");
  const std::string layout = options.parameters.text("qkv_layout");
  const auto require = [](bool holds, const char* otherwise) {
    if (!holds) throw Failure{Blame::group, errc::bad_option, otherwise};
  };
  if (transformer.empty()) {
    require(layout.empty(), "qkv-layout describes a profile's transformer file; set transformer too, or leave it out");
    // Of a checkpoint, random weights need only the tokenizer.
    const auto find = references && !options.synthetic_weights ? Checkpoint::find_for_references : Checkpoint::find;
    return find(options.model, options.revision);
  }
  require(!options.synthetic_weights, "--synthetic-weights reads no weights; leave it out, or --transformer");
  std::optional<QkvOrder> order;
  if (!layout.empty()) order = layout == "stacked" ? QkvOrder::stacked : QkvOrder::by_head;
  return Checkpoint::find_around(TransformerFile::open(tensor::find_transformer(transformer), order), options.model,
                                 options.revision, references);
}

}  // namespace

Plan Plan::of(const EngineOptions& options) {
  const bool references = options.parameters.flag("with_references");
  Plan plan{.checkpoint = checkpoint_for(options, references), .synthetic = options.synthetic_weights};
  plan.config.dit.takes_references = references;
  if (!plan.synthetic) {
    plan.config = read_config(plan.checkpoint);
    plan.machine.defaults = plan.checkpoint.demo_defaults();
    if (references) plan.machine.input_sizes = read_reference_sizes(plan.checkpoint).as_parameters();
  }
  follow_recipe(Recipe::of(options.parameters), plan);
  plan.machine.group_sizes = plan.config.group_sizes();
  plan.machine.tokenizer_folder = plan.checkpoint.tokenizer();

  plan.precisions = tensor::fit_to_machine(family(), options, plan.machine);
  plan.lineup = tensor::Lineup::of(options.parameters, plan.precisions, !plan.machine.gpus.empty());
  return plan;
}

std::vector<std::shared_ptr<const tensor::Adapter>> Plan::adapters() const {
  std::vector all{beneath, adapter};
  std::erase(all, nullptr);
  return all;
}

tensor::KernelTrials Plan::trials(std::optional<int> gpu, int ranks) const {
  return tensor::KernelTrials::on(gpu, lineup, lineup.contests(served_shapes(config, sparse, ranks), precisions));
}

bool Plan::has_random_weights() const { return synthetic || (config.dit.width <= widest_toy && !is_demo()); }

MachineInfo machine_info(const EngineOptions& options) { return Plan::of(options).machine; }

}  // namespace backlot::h3
