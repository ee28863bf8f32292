#include "scheduler/models/profile.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

/// Each name, and one whose profile it follows. OpenAI's SDK also has its models under dated names.
constexpr std::pair<const char*, const char*> general_names[] = {{"MiniMaxAI/MiniMax-H3", ""},
                                                                 {"MiniMax-H3", ""},
                                                                 {"sora-2-2025-10-06", "sora-2"},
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
  throw Failure{Blame::request, "unknown_profile",
                fmt::format("there is no profile '{}'; --profile can be {}, or one that --config defines", name,
                            fmt::join(known, ", "))};
}

}  // namespace

bool ModelProfile::answers_to(std::string_view model) const {
  return model == name || std::ranges::find(aliases, model) != aliases.end();
}

ModelProfile ModelProfile::refined_by(const Capabilities& loaded) const {
  ModelProfile refined = *this;
  refined.flow_shift = loaded.flow_shift;
  refined.audio_flow_shift = loaded.audio_flow_shift;
  if (loaded.steps > 0) {
    refined.steps = loaded.steps;
    refined.distilled = true;
  }
  return refined;
}

const std::vector<ModelProfile>& builtin_profiles() {
  static const std::vector<ModelProfile> profiles{
      {.name = "h3"},
      {.name = "fast-h3", .aliases = {"FastH3"}, .steps = 4, .distilled = true, .recipe = {.fast = true}}};
  return profiles;
}

std::vector<ModelProfile> choose_profiles(const std::vector<std::string>& names,
                                          const std::vector<ModelProfile>& defined) {
  if (names.empty()) throw Failure{Blame::request, "unknown_profile", "--profile needs a name, such as h3"};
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
      throw Failure{Blame::request, "invalid_option",
                    fmt::format("the profiles {} and {} both answer to '{}'; take it out of one's aliases", other->name,
                                name, model)};
    }
    chosen.push_back(profile);
  }
  for (const auto& [model, undated] : general_names) {
    if (answering_to(model) != chosen.end()) continue;
    const auto owner = answering_to(undated);
    (owner == chosen.end() ? chosen.front() : *owner).aliases.emplace_back(model);
  }
  return chosen;
}

}  // namespace backlot
