#include "scheduler/models/profile.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "scheduler/base/error.hpp"
#include "scheduler/models/family.hpp"

namespace backlot {
namespace {

/// Each name, and one whose profile it follows. OpenAI's SDK also has its models under dated names.
constexpr std::pair<const char*, const char*> openai_names[] = {{"sora-2-2025-10-06", "sora-2"},
                                                                {"sora-2-2025-12-08", "sora-2"},
                                                                {"sora-2", ""},
                                                                {"sora-2-pro-2025-10-06", "sora-2-pro"},
                                                                {"sora-2-pro", ""}};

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

bool ModelProfile::answers_to(std::string_view model) const {
  return model == name || std::ranges::find(aliases, model) != aliases.end();
}

const ModelFamily& ModelProfile::family() const { return family_named(family_name); }

void ModelProfile::prefer(const ClipDefaults& defaults) {
  const ModelProfile& plain = family().profiles.front();
  if (size == plain.size) size = defaults.size;
  if (steps == plain.steps && !distilled) steps = defaults.steps;
  short_edge = std::min(defaults.size.width, defaults.size.height);
}

ModelProfile ModelProfile::refined_by(const Capabilities& loaded) const {
  ModelProfile refined = *this;
  if (loaded.steps > 0) {
    refined.steps = loaded.steps;
    refined.distilled = true;
  }
  refined.few_step_weights = loaded.few_step_weights;
  refined.parameters = loaded.parameters.over(parameters);
  if (loaded.defaults) refined.prefer(*loaded.defaults);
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
    std::vector<std::string> models = profile.aliases;
    models.push_back(name);
    for (const std::string& model : models) {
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
  for (const auto& [model, undated] : openai_names) {
    if (answering_to(model) != chosen.end()) continue;
    const auto owner = answering_to(undated);
    (owner == chosen.end() ? chosen.front() : *owner).aliases.emplace_back(model);
  }
  return chosen;
}

}  // namespace backlot
