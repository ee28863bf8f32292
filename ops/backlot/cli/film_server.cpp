#include "ops/backlot/cli/film_server.hpp"

#include "ops/backlot/service/profiles.hpp"
#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

/// The default for a name that nothing answers to, which the server then refuses with the shot's number.
std::string profile_answering(const ServiceOptions& options, const std::string& model) {
  for (const ModelProfile& profile : options.defined_profiles) {
    if (!model.empty() && profile.answers_to(model)) return profile.name;
  }
  const ModelProfile* const builtin = model.empty() ? nullptr : builtin_profile_for(model);
  return builtin ? builtin->name : builtin_profiles().front().name;
}

}  // namespace

std::vector<std::string> profiles_for_film(ServiceOptions options, const Json& film) {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  for (const Json& shot : film.at("shots")) {
    const std::string model = shot.value("model", film.value("model", ""));
    options.profiles = {profile_answering(options, model)};
    const bool has_references = !shot.value("references", film.value("references", Json{})).empty();
    if (has_references) add(profile_for_references(options));
    if (has_references && model.empty()) continue;
    add(options.profiles.front());
    // A shot that names no model gets the first.
    if (model.empty()) std::iter_swap(names.begin(), std::ranges::find(names, options.profiles.front()));
  }
  return names;
}

std::string settings_digest(const ServiceOptions& options) {
  const EngineOptions& engine = options.engine;
  Json settings{engine.backend,      engine.model,          engine.revision,          engine.synthetic_weights,
                engine.parameters,   options.adapter,       options.adapter_strength, options.adapter_alpha,
                options.encoder.crf, options.encoder.preset};
  if (!options.transformer.empty()) settings.push_back(options.transformer);
  for (const ModelProfile& profile : options.defined_profiles)
    settings.push_back({profile.name, profile.checkpoint, profile.revision, profile.steps, profile.frames,
                        profile.size.width, profile.size.height, profile.parameters});
  return sha256_hex(to_text(settings)).substr(0, 8);
}

}  // namespace backlot
