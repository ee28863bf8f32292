#include "scheduler/models/profile.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "scheduler/base/error.hpp"
#include "scheduler/models/family.hpp"

namespace backlot {
namespace {

/// What other stacks' clients send unasked: each name, and one whose profile it follows. OpenAI's SDK also has its
/// models under dated names.
constexpr std::pair<const char*, const char*> general_names[] = {{"sora-2-2025-10-06", "sora-2"},
                                                                 {"sora-2-2025-12-08", "sora-2"},
                                                                 {"sora-2", ""},
                                                                 {"sora-2-pro-2025-10-06", "sora-2-pro"},
                                                                 {"sora-2-pro", ""},
                                                                 {"default", ""}};

const ModelProfile& profile_named(const std::string& name, const std::vector<ModelProfile>& defined) {
  std::set<std::string> known;
  for (const auto* profiles : {&defined, &builtin_profiles()}) {
    for (const ModelProfile& profile : *profiles) {
      if (profile.name == name) return profile;
      known.insert(profile.name);
    }
  }
  throw Failure{Blame::request, errc::unknown_profile,
                fmt::format("there is no profile '{}'; --profile can be {}, or one that --config defines", name,
                            fmt::join(known, ", "))};
}

}  // namespace

std::vector<std::string> ModelProfile::names() const {
  std::vector<std::string> all = aliases;
  std::ranges::copy(weight_names, std::back_inserter(all));
  all.push_back(name);
  return all;
}

bool ModelProfile::answers_to(std::string_view model) const { return std::ranges::count(names(), model) > 0; }

const ModelFamily& ModelProfile::family() const { return family_named(family_name); }

void ModelProfile::prefer(const ClipDefaults& defaults) {
  const ModelProfile& plain = family().profiles.front();
  if (size == plain.size && !states_size) size = defaults.size;
  if (steps == plain.steps && !distilled && !states_steps) steps = defaults.steps;
  if (defaults.size != plain.size) short_edge = std::min(defaults.size.width, defaults.size.height);
  few_step_weights = defaults.few_step_weights;
  parameters = parameters.over(defaults.parameters);
  limits = defaults.limits;
  // A bundled toy stands in for any version.
  if (!weight_names.empty() && !defaults.names.empty() && !bundled) weight_names = defaults.names;
}

void ModelProfile::check(ClipSpec spec) const {
  spec.parameters = spec.parameters.over(family().request_defaults(parameters));
  family().check(spec, is_distillation());
  check_limits(spec.parameters, limits);
}

ModelProfile ModelProfile::refined_by(const Capabilities& loaded) const {
  ModelProfile refined = *this;
  if (loaded.steps > 0) {
    refined.steps = loaded.steps;
    refined.distilled = true;
  }
  if (loaded.defaults) refined.prefer(*loaded.defaults);
  refined.few_step_weights = loaded.few_step_weights;
  refined.parameters = loaded.parameters.over(refined.parameters);
  return refined;
}

const std::vector<ModelProfile>& builtin_profiles() {
  static const std::vector<ModelProfile> profiles = [] {
    std::vector<ModelProfile> all;
    for (const ModelFamily* family : model_families()) std::ranges::copy(family->profiles, std::back_inserter(all));
    return all;
  }();
  return profiles;
}

const ModelProfile* builtin_profile_for(std::string_view model) {
  const auto found = std::ranges::find_if(builtin_profiles(), [&](const ModelProfile& profile) {
    return profile.answers_to(model) || std::ranges::count(profile.family().names, model) > 0;
  });
  return found == builtin_profiles().end() ? nullptr : &*found;
}

void drop_repeated_names(std::vector<ModelProfile>& profiles) {
  std::set<std::string> taken;
  for (ModelProfile& profile : profiles) {
    std::erase_if(profile.weight_names, [&](const std::string& name) { return !taken.insert(name).second; });
  }
}

const ModelProfile& quickest_of(std::span<const ModelProfile> profiles) {
  const bool all_toys = std::ranges::all_of(profiles, &ModelProfile::bundled);
  const auto found = std::ranges::find_if(profiles, [&](const ModelProfile& profile) {
    return profile.is_distillation() && !profile.takes_references() && (all_toys || !profile.bundled);
  });
  return found == profiles.end() ? profiles.front() : *found;
}

std::vector<ModelProfile> choose_profiles(const std::vector<std::string>& names,
                                          const std::vector<ModelProfile>& defined) {
  if (names.empty()) throw Failure{Blame::request, errc::unknown_profile, "--profile needs a name, such as h3"};
  std::vector<ModelProfile> chosen;
  const auto answering_to = [&](std::string_view model) {
    return std::ranges::find_if(chosen, [&](const ModelProfile& profile) { return profile.answers_to(model); });
  };
  for (const std::string& name : names) {
    if (std::ranges::count(chosen, name, &ModelProfile::name) > 0) continue;
    const ModelProfile& profile = profile_named(name, defined);
    for (const std::string& model : profile.names()) {
      const auto other = answering_to(model);
      if (other == chosen.end()) continue;
      throw Failure{Blame::request, errc::invalid_option,
                    fmt::format("the profiles {} and {} both answer to '{}'; take it out of one's aliases", other->name,
                                name, model)};
    }
    chosen.push_back(profile);
  }
  // A request with references finds its way from any name, so the default is a profile for all others.
  std::ranges::stable_partition(chosen, [](const ModelProfile& profile) { return !profile.takes_references(); });
  for (ModelProfile& profile : chosen) {
    for (const std::string& model : profile.family().names) {
      if (answering_to(model) == chosen.end()) profile.aliases.push_back(model);
    }
  }
  for (const auto& [model, undated] : general_names) {
    if (answering_to(model) != chosen.end()) continue;
    const auto owner = answering_to(undated);
    (owner == chosen.end() ? chosen.front() : *owner).aliases.emplace_back(model);
  }
  return chosen;
}

}  // namespace backlot
