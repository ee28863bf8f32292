#include "ops/backlot/service/profiles.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

bool is_fast(const ModelProfile& profile) { return profile.parameters.flag("fast"); }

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

/// The file is for every profile that takes one and names none. FL2VA's and Ref2VA's cannot be the same.
void apply_transformer_flag(const std::string& file, std::vector<ModelProfile>& profiles) {
  if (file.empty()) return;
  const ModelProfile* taker = nullptr;
  for (ModelProfile& profile : profiles) {
    if (!profile.family().parameter("transformer") || has_transformer_file(profile)) continue;
    if (taker && taker->takes_references() != profile.takes_references()) {
      throw Failure{Blame::request, errc::invalid_option,
                    fmt::format("--transformer could be meant for {} or for {}, which have different transformers; set "
                                "transformer under [profiles.NAME] in --config instead",
                                taker->name, profile.name)};
    }
    profile.parameters.set("transformer", file);
    taker = &profile;
  }
  if (taker) return;
  throw Failure{Blame::request, errc::invalid_option,
                std::ranges::any_of(profiles, has_transformer_file)
                    ? "every profile here that takes --transformer sets its own in --config; leave one of them out"
                    : "--transformer is for MiniMax-H3, which no --profile here runs; leave it out, and pass a whole "
                      "checkpoint as --model"};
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

/// A flag that asks for something must be of use to some profile.
void require_takers(const Parameters& flags, const std::vector<ModelProfile>& profiles) {
  for (const auto& flag : flags.values) {
    const auto has_it = [&](const ModelProfile& profile) { return profile.family().parameter(flag.first) != nullptr; };
    if (std::ranges::any_of(profiles, has_it)) continue;
    const ModelFamily& owner = std::ranges::find_if(builtin_profiles(), has_it)->family();
    const Parameter& row = *owner.parameter(flag.first);
    if (flag.second == row.usual) continue;
    throw Failure{Blame::request, errc::invalid_option,
                  fmt::format("--{} is for {}, which no --profile here runs; leave it out", row.dashed_name(),
                              owner.names.back())};
  }
}

}  // namespace

std::vector<ModelProfile> served_profiles(const ServiceOptions& options) {
  std::vector<ModelProfile> profiles = choose_profiles(options.profiles, options.defined_profiles);
  apply_transformer_flag(options.transformer, profiles);
  apply_adapter_flags(options, profiles);
  require_takers(options.engine.parameters, profiles);
  for (ModelProfile& profile : profiles) apply_parameter_flags(options.engine.parameters, profile);
  assign_checkpoints(options, profiles);
  return profiles;
}

std::string profile_for_references(const ServiceOptions& options) {
  std::vector<ModelProfile> candidates = choose_profiles(options.profiles, options.defined_profiles);
  std::ranges::copy(candidates.front().family().profiles, std::back_inserter(candidates));
  const auto found = std::ranges::find_if(candidates, &ModelProfile::takes_references);
  return (found == candidates.end() ? candidates.front() : *found).name;
}

bool runs_unnamed_model(const ServiceOptions& options) {
  return std::ranges::any_of(served_profiles(options), &ModelProfile::bundled);
}

void require_named_model(const ServiceOptions& options) {
  if (options.redis.empty()) return;
  for (const ModelProfile& profile : served_profiles(options)) {
    if (!profile.bundled) continue;
    const std::string remedy = options.engine.model.empty()
                                   ? "pass --model"
                                   : fmt::format("set model under [profiles.\"{}\"] in --config", profile.name);
    throw Failure{
        Blame::request, errc::invalid_option,
        fmt::format("workers that join a --redis take its jobs, so they must be told what to run; {} (the toy "
                    "that {} would run is {}), or --no-workers for an API node",
                    remedy, profile.name, profile.checkpoint)};
  }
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
