#include "ops/backlot/service/profiles.hpp"

#include <algorithm>

#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

/// The one size that the demo model was trained at, and as many steps as it needs. They suit a CPU too.
constexpr ClipDefaults bundled_defaults{.size = {448, 256}, .steps = 12};

Recipe& recipe_to_adapt(std::vector<ModelProfile>& profiles) {
  if (profiles.size() == 1) return profiles.front().recipe;
  const auto is_fast = [](const ModelProfile& profile) { return profile.recipe.fast; };
  if (std::ranges::count_if(profiles, is_fast) == 1) return std::ranges::find_if(profiles, is_fast)->recipe;
  throw Failure{Blame::request, "invalid_option",
                "--adapter, its strength and its alpha could be meant for any of these profiles; set them under "
                "[profiles.NAME] in --config instead"};
}

void apply_adapter_flags(const ServiceOptions& options, std::vector<ModelProfile>& profiles) {
  if (options.adapter.empty() && !options.adapter_strength && !options.adapter_alpha) return;

  Recipe& recipe = recipe_to_adapt(profiles);
  if (!options.adapter.empty()) recipe.adapter = options.adapter;
  if (options.adapter_strength) recipe.adapter_strength = *options.adapter_strength;
  if (options.adapter_alpha) recipe.adapter_alpha = options.adapter_alpha;
  if (recipe.adapter.empty() && !recipe.fast) {
    throw Failure{Blame::request, "invalid_option", "--adapter-strength and --adapter-alpha need an --adapter"};
  }
}

}  // namespace

std::vector<ModelProfile> served_profiles(const ServiceOptions& options) {
  std::vector<ModelProfile> profiles = choose_profiles(options.profiles, options.defined_profiles);
  apply_adapter_flags(options, profiles);
  for (ModelProfile& profile : profiles) {
    // No adapter fits the demo model, so profiles that have one keep the random checkpoint.
    const bool adapted = profile.recipe.fast || !profile.recipe.adapter.empty();
    if (!profile.checkpoint.empty() || options.demo_model.empty()) continue;
    profile.prefer(bundled_defaults);
    profile.demo = !adapted;
    if (profile.demo) profile.checkpoint = options.demo_model;
  }
  return profiles;
}

bool runs_unnamed_model(const ServiceOptions& options) {
  const auto names_none = [](const ModelProfile& profile) { return profile.checkpoint.empty(); };
  return !options.demo_model.empty() &&
         std::ranges::any_of(choose_profiles(options.profiles, options.defined_profiles), names_none);
}

void require_named_model(const ServiceOptions& options) {
  if (options.redis.empty() || !runs_unnamed_model(options)) return;
  throw Failure{Blame::request, "invalid_option",
                "workers that join a --redis take its jobs, so they must be told what to run; pass --model (the demo "
                "model is " +
                    options.demo_model.string() + "), or --no-workers for an API node"};
}

EngineOptions engine_for(const ServiceOptions& options, const ModelProfile& profile) {
  EngineOptions engine = options.engine;
  engine.recipe = profile.recipe;
  if (!profile.checkpoint.empty()) engine.model = profile.checkpoint;
  if (!profile.checkpoint.empty() || !profile.revision.empty()) engine.revision = profile.revision;
  return engine;
}

GroupPlan plan_shared_groups(const ServiceOptions& options, const std::vector<ModelProfile>& profiles,
                             const std::vector<MachineInfo>& machines) {
  MachineInfo machine = machines.front();
  for (const MachineInfo& other : machines) {
    std::erase_if(machine.group_sizes, [&](int size) { return std::ranges::count(other.group_sizes, size) == 0; });
  }
  const int largest = std::ranges::max_element(profiles, {}, &ModelProfile::group_size)->group_size;
  return plan_groups(machine, {options.groups, options.group_size, largest, options.engine.share_gpu});
}

}  // namespace backlot
