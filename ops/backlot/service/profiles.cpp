#include "ops/backlot/service/profiles.hpp"

#include <algorithm>

#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

/// The one size that the demo model was trained at, and as many steps as it needs. They suit a CPU too.
constexpr ClipDefaults bundled_defaults{.size = {448, 256}, .steps = 12};

bool is_fast(const ModelProfile& profile) { return profile.parameters.flag("fast"); }

bool is_adapted(const ModelProfile& profile) { return is_fast(profile) || !profile.parameters.text("adapter").empty(); }

/// The bundled checkpoints are of the default family.
bool names_no_model(const ModelProfile& profile) {
  return profile.checkpoint.empty() && &profile.family() == &family_named({});
}

ModelProfile& profile_to_adapt(std::vector<ModelProfile>& profiles) {
  if (profiles.size() == 1) return profiles.front();
  if (std::ranges::count_if(profiles, is_fast) == 1) return *std::ranges::find_if(profiles, is_fast);
  throw Failure{Blame::request, errc::invalid_option,
                "--adapter, its strength and its alpha could be meant for any of these profiles; set them under "
                "[profiles.NAME] in --config instead"};
}

void apply_adapter_flags(const ServiceOptions& options, std::vector<ModelProfile>& profiles) {
  if (options.adapter.empty() && !options.adapter_strength && !options.adapter_alpha) return;

  ModelProfile& profile = profile_to_adapt(profiles);
  if (!profile.family().parameter("adapter")) {
    throw Failure{Blame::request, errc::invalid_option, "the profile " + profile.name + " takes no --adapter"};
  }
  if (!options.adapter.empty()) profile.parameters.set("adapter", options.adapter);
  if (options.adapter_strength) profile.parameters.set("adapter_strength", *options.adapter_strength);
  if (options.adapter_alpha) profile.parameters.set("adapter_alpha", *options.adapter_alpha);
  if (!is_adapted(profile)) {
    throw Failure{Blame::request, errc::invalid_option, "--adapter-strength and --adapter-alpha need an --adapter"};
  }
}

/// A flag is for the profiles whose family has its parameter, and that do not set it themselves.
void apply_parameter_flags(const Parameters& flags, ModelProfile& profile) {
  for (const auto& [name, value] : flags.values) {
    const Parameter* const row = profile.family().parameter(name);
    if (!row || profile.parameters.values.contains(name)) continue;
    if (!row->admits(value)) {
      throw Failure{Blame::request, errc::invalid_option,
                    "for the profile " + profile.name + ", --" + row->dashed_name() + " must be " + row->expected()};
    }
    profile.parameters.set(name, value);
  }
}

}  // namespace

std::vector<ModelProfile> served_profiles(const ServiceOptions& options) {
  std::vector<ModelProfile> profiles = choose_profiles(options.profiles, options.defined_profiles);
  apply_adapter_flags(options, profiles);
  for (ModelProfile& profile : profiles) {
    apply_parameter_flags(options.engine.parameters, profile);
    if (profile.checkpoint.empty() && options.engine.model == profile.family().names.front() &&
        !options.engine.synthetic_weights) {
      profile.checkpoint = profile.own_release;
    }
    // The demo model takes no adapter and no references, so such profiles keep the random checkpoint.
    if (!names_no_model(profile) || options.demo_model.empty()) continue;
    profile.prefer(bundled_defaults);
    profile.demo = !is_adapted(profile) && !profile.takes_references();
    if (profile.demo) profile.checkpoint = options.demo_model;
  }
  return profiles;
}

std::string profile_for_references(const ServiceOptions& options) {
  std::vector<ModelProfile> candidates = choose_profiles(options.profiles, options.defined_profiles);
  std::ranges::copy(candidates.front().family().profiles, std::back_inserter(candidates));
  const auto found = std::ranges::find_if(candidates, &ModelProfile::takes_references);
  return (found == candidates.end() ? candidates.front() : *found).name;
}

bool runs_unnamed_model(const ServiceOptions& options) {
  return !options.demo_model.empty() &&
         std::ranges::any_of(choose_profiles(options.profiles, options.defined_profiles), names_no_model);
}

void require_named_model(const ServiceOptions& options) {
  if (options.redis.empty() || !runs_unnamed_model(options)) return;
  throw Failure{Blame::request, errc::invalid_option,
                "workers that join a --redis take its jobs, so they must be told what to run; pass --model (the demo "
                "model is " +
                    options.demo_model.string() + "), or --no-workers for an API node"};
}

bool runs_null_backend(const ServiceOptions& options, const ModelProfile& profile) {
  return options.engine.backend == "null" || profile.family().backend == "null";
}

EngineOptions engine_for(const ServiceOptions& options, const ModelProfile& profile) {
  EngineOptions engine = options.engine;
  engine.family = profile.family().name;
  engine.parameters = profile.parameters;
  if (!profile.checkpoint.empty()) engine.model = profile.checkpoint;
  if (!profile.checkpoint.empty() || !profile.revision.empty()) engine.revision = profile.revision;
  return engine;
}

GroupPlan plan_shared_groups(const ServiceOptions& options, const std::vector<ModelProfile>& profiles,
                             const std::vector<MachineInfo>& machines) {
  // A backend that needs no GPU does not look for any.
  MachineInfo machine = std::ranges::max(machines, {}, [](const MachineInfo& each) { return each.gpus.size(); });
  for (const MachineInfo& other : machines) {
    std::erase_if(machine.group_sizes, [&](int size) { return std::ranges::count(other.group_sizes, size) == 0; });
  }
  const int largest = std::ranges::max_element(profiles, {}, &ModelProfile::group_size)->group_size;
  return plan_groups(machine, {options.groups, options.group_size, largest, options.engine.share_gpu});
}

}  // namespace backlot
