#include "workers/models/h3/recipe.hpp"

#include <cmath>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "workers/engine/hub.hpp"
#include "workers/models/h3/adapter.hpp"
#include "workers/models/h3/names.hpp"
#include "workers/models/h3/pins.hpp"
#include "workers/models/h3/transformer_file.hpp"

namespace backlot::h3 {
namespace {

namespace fs = std::filesystem;

constexpr int released_steps = 4;

void check(const Recipe& recipe) {
  const auto require = [](bool holds, const char* otherwise) {
    if (!holds) throw Failure{Blame::group, errc::bad_option, otherwise};
  };
  const auto positive = [](std::optional<double> value) { return !value || (*value > 0 && std::isfinite(*value)); };
  require(std::isfinite(recipe.adapter_strength), "the adapter's strength must be a finite number");
  require(positive(recipe.adapter_alpha), "the adapter's alpha must be positive");
  require(positive(recipe.flow_shift) && positive(recipe.audio_flow_shift), "a flow shift must be positive");
  require(is_ladder(recipe.ladder),
          "a ladder must fall from at most 1 and leave out the final 0, like 1, 0.75, 0.5, 0.25");
  const double sparsity = recipe.sparsity.value_or(0);
  require(sparsity >= 0 && sparsity < 1, "the sparsity must be at least 0, and below 1");
}

/// The first dense release has neither gates nor a contract, so only its name tells.
bool is_named_fast(const fs::path& root) {
  const bool cached = root.parent_path().filename() == "snapshots";
  const std::string name = (cached ? root.parent_path().parent_path() : root).filename();
  return name.find("FastVideo-FastH3") != std::string::npos;
}

[[noreturn]] void refuse_for_eight_steps(const Checkpoint& checkpoint) {
  throw Failure{Blame::group, errc::unsupported_model,
                fmt::format("{0} is not FastH3's 8-step release, which is a whole checkpoint; run ops/pull-model {1}, "
                            "and set model = \"{1}\" under [profiles.fast-h3-8] in --config, or pass it as --model if "
                            "that is the only profile",
                            checkpoint.root.string(), eight_step_release)};
}

/// The release's checkpoint states these itself. Its single file and random weights get them from here.
void take_eight_steps(ModelConfig& config) {
  Sampling{{0.999, 0.874, 0.749, 0.624, 0.5, 0.375, 0.25, 0.125}, 10, 3}.apply_to(config);
  config.dit.sparsity = 0.8;
}

void settle_eight_steps(Plan& plan) {
  ModelConfig& config = plan.config;
  if (config.ladder.size() == 8) return;
  if (!config.ladder.empty() || !plan.has_random_weights()) refuse_for_eight_steps(plan.checkpoint);
  take_eight_steps(config);
}

/// With no ladder the profile gives the number of steps, and it may know nothing of a distilled file.
void settle_steps(const TransformerFile& file, const Recipe& recipe, Plan& plan) {
  if (!plan.config.ladder.empty() || !recipe.ladder.empty()) return;
  const int steps = file.named_steps;
  if (recipe.fast) {
    if (steps == 0 || steps == released_steps) return;
    tensor::throw_bad_file(
        file.path, fmt::format("by its name it was distilled for {0} steps, and fast-h3 takes {1}; give it a "
                               "profile that is based on h3, with {2}",
                               steps, released_steps, file.is_fast_h3 ? "a ladder" : fmt::format("steps = {}", steps)));
  }
  if (!file.is_fast_h3) {
    plan.machine.warnings.push_back(
        fmt::format("{} is a few-step distillation by its name or its header, but states no ladder, so it takes the "
                    "profile's steps, which for h3 are 50; see that the profile has {}, or give it the ladder",
                    file.path.string(), steps == 0 ? "the right steps" : fmt::format("steps = {}", steps)));
    return;
  }
  if (steps != released_steps) {
    tensor::throw_bad_file(file.path,
                           "it is FastH3, but nothing tells which release, and so how many steps it takes; put 4step "
                           "or 8step in its name, or give the profile a ladder");
  }
  plan.config.ladder = {1, 0.75, 0.5, 0.25};  // The even steps that fast-h3 takes.
}

/// Settles what a merged checkpoint would state, for a transformer's file.
void follow_file(const TransformerFile& file, const Recipe& recipe, Plan& plan) {
  const Checkpoint& checkpoint = plan.checkpoint;
  if (fs::exists(checkpoint.contract()) || is_named_fast(checkpoint.root) || !plan.config.ladder.empty()) {
    tensor::throw_bad_file(checkpoint.root,
                           "it is a distillation, whose noise levels suit only its own transformer; with "
                           "--transformer, pass the base model as --model");
  }
  if (recipe.fast && file.is_ambiguous) {
    tensor::throw_bad_file(file.path,
                           "by its name it may be a distillation already, and FastH3's adapter would go on top; give a "
                           "distillation a profile that is based on h3, or give the file a name without turbo or "
                           "lightning");
  }
  if (file.is_fast_h3 && file.named_steps == 8) take_eight_steps(plan.config);
  file.sampling.apply_to(plan.config);
  if (recipe.eight_step && plan.config.ladder.size() != 8) {
    tensor::throw_bad_file(
        file.path,
        "it is not FastH3's 8-step release; give fast-h3-8 a file of that with 8step in its name, such as "
        "fastvideo_fasth3_8step_v2_pruned_bf16.safetensors, or choose another profile");
  }
  if (file.is_distilled) settle_steps(file, recipe, plan);
  if (recipe.fast && file.is_distilled && !file.is_fast_h3) {
    plan.machine.warnings.push_back(
        fmt::format("{} is a few-step distillation by its name or its header, so FastH3's adapter is left out; give it "
                    "a profile that is based on h3, or rename it if it is no distillation",
                    file.path.string()));
  }
  if (file.takes_references) return;
  plan.machine.warnings.push_back(
      fmt::format("nothing tells whether {} is FL2VA's transformer or Ref2VA's, so it is taken for {}; put fl2va or "
                  "ref2va in its name",
                  file.path.string(), checkpoint.takes_references() ? "Ref2VA's" : "FL2VA's"));
}

/// The DiT's own weights were made for a few steps, although they may have no gates.
bool is_merged(const Checkpoint& checkpoint) {
  if (checkpoint.file) return checkpoint.file->is_distilled;
  return is_named_fast(checkpoint.root) && !checkpoint.takes_references();
}

AdapterFile open_adapter(const std::string& name) {
  const auto [path, pin] = tensor::find_adapter(name, adapter_pins);
  AdapterFile file = AdapterFile::open(path);
  file.pin = pin;
  return file;
}

/// Nothing if the weights are FastH3's without it.
std::optional<AdapterFile> fast_h3_adapter(const Recipe& recipe, const Plan& plan) {
  const Checkpoint& checkpoint = plan.checkpoint;
  if (plan.sparse || fs::exists(checkpoint.contract()) || is_merged(checkpoint)) return std::nullopt;
  const fs::path own = checkpoint.root / "adapters/fast-h3.safetensors";
  if (recipe.eight_step && !fs::exists(own)) refuse_for_eight_steps(checkpoint);
  if (checkpoint.file && checkpoint.file->is_pruned()) {  // Said before anybody fetches the adapter's gigabytes.
    tensor::throw_bad_file(
        checkpoint.file->path,
        "it is pruned, and so lacks the time embedder that FastH3's adapter changes; use a file that "
        "is not pruned, or FastH3's own merged file, or the profile h3");
  }
  AdapterFile file = open_adapter(fs::exists(own) ? own.string() : std::string{adapter_pins.front().name});
  file.is_fast_h3 = true;
  return file;
}

bool brings_gates(const tensor::Adapter& adapter, std::int64_t layers) {
  return has_all_gates(adapter.file, layers, [&](const std::string& name) {
    return adapter.changes.contains(name) && adapter.changes.at(name).replacement.defined();
  });
}

/// Puts it on top of what the plan has, at the recipe's strength and alpha.
void add_adapter(const AdapterFile& file, const Recipe& recipe, Plan& plan) {
  tensor::AdapterScale scale{file, recipe.adapter_alpha};
  plan.beneath = plan.adapter;
  tensor::Adapter adapter =
      read_adapter(file, scale, recipe.adapter_strength, plan.config.dit, plan.sparse, plan.checkpoint.file.get());
  if (file.pin) hold_to(*file.pin, adapter);
  plan.adapter = std::make_shared<tensor::Adapter>(std::move(adapter));
  if (const auto warning = scale.warning()) plan.machine.warnings.push_back(*warning);

  const std::vector<double>& ladder = file.sampling.ladder;
  if (recipe.ladder.empty() && !ladder.empty() && !plan.config.ladder.empty() && ladder != plan.config.ladder) {
    tensor::throw_bad_file(file.path,
                           "it was distilled for other noise levels than the checkpoint was; use the base "
                           "model, or give the profile the ladder that you want");
  }
  file.sampling.apply_to(plan.config);

  if (!brings_gates(*plan.adapter, plan.config.dit.layers)) return;
  if (plan.sparse) {
    tensor::throw_bad_file(
        file.path, fmt::format("{} has gates of its own, so FastH3 is already merged into it; leave the "
                               "adapter out, or use the base model",
                               (plan.checkpoint.file ? plan.checkpoint.file->path : plan.checkpoint.root).string()));
  }
  plan.sparse = true;
}

void add_adapters(const Recipe& recipe, Plan& plan) {
  std::optional<AdapterFile> named;
  if (!recipe.adapter.empty()) named = open_adapter(recipe.adapter);
  if (recipe.fast && named && named->is_ambiguous) {
    tensor::throw_bad_file(named->path,
                           "by its name it may be a distillation, which would take FastH3's place, or a style, which "
                           "would go on top; give a distillation a profile that is based on h3, or give a style a name "
                           "without turbo or lightning");
  }
  // Two distillations would add up to a model that neither was trained to be.
  const bool replaced = named && named->is_distillation;
  if (replaced && recipe.eight_step) {
    tensor::throw_bad_file(
        named->path,
        "it is a distillation, and FastH3's 8-step release is one already; give it a profile that is based on h3");
  }
  plan.distilled = recipe.fast || replaced;
  const bool wants_fast_h3 = recipe.fast && !replaced;
  plan.sparse = plan.synthetic ? wants_fast_h3 : plan.checkpoint.has_gates(plan.config.dit.layers);

  if (const auto fast_h3 = wants_fast_h3 ? fast_h3_adapter(recipe, plan) : std::nullopt) {
    add_adapter(*fast_h3, named ? Recipe{.ladder = recipe.ladder} : recipe, plan);
  }
  if (!named) return;
  add_adapter(*named, recipe, plan);
  if (recipe.fast && replaced && !named->is_fast_h3) {
    plan.machine.warnings.push_back(
        fmt::format("{} is a few-step distillation by its name or its header, so it takes the place of FastH3's "
                    "adapter; give it a profile that is based on h3, or rename it if it is a style",
                    named->path.string()));
  }
}

}  // namespace

Recipe Recipe::of(const Parameters& parameters) {
  return {.adapter = parameters.text("adapter"),
          .adapter_strength = parameters.number("adapter_strength").value_or(1),
          .adapter_alpha = parameters.number("adapter_alpha"),
          .fast = parameters.flag("fast"),
          .eight_step = parameters.flag("eight_step"),
          .ladder = parameters.numbers("ladder"),
          .flow_shift = parameters.number("flow_shift"),
          .audio_flow_shift = parameters.number("audio_flow_shift"),
          .sparsity = parameters.number("sparsity")};
}

void follow_recipe(const Recipe& recipe, Plan& plan) {
  check(recipe);
  if (plan.checkpoint.file) follow_file(*plan.checkpoint.file, recipe, plan);
  add_adapters(recipe, plan);
  if (recipe.eight_step && recipe.ladder.empty()) settle_eight_steps(plan);
  ModelConfig& config = plan.config;
  Sampling{recipe.ladder, recipe.flow_shift, recipe.audio_flow_shift}.apply_to(config);
  config.dit.sparsity = recipe.sparsity.value_or(config.dit.sparsity);
  plan.usual_steps = plan.machine.defaults ? plan.machine.defaults->steps : family().profiles.front().steps;
  if (recipe.fast) plan.usual_steps = released_steps;
  if (!config.ladder.empty()) plan.usual_steps = static_cast<int>(config.ladder.size());
  plan.distilled = plan.distilled || plan.sparse || !config.ladder.empty() || is_merged(plan.checkpoint);
}

}  // namespace backlot::h3
