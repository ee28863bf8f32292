#include "ops/backlot/service/checkpoints.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

/// By a hub id that is known, or by what a folder holds.
const ModelFamily* family_of_checkpoint(const std::string& model) {
  const auto is_there = [&](const std::string& entry) {
    std::error_code unreadable;
    return std::filesystem::exists(std::filesystem::path{model} / entry, unreadable);
  };
  for (const ModelFamily* family : model_families()) {
    if (std::ranges::any_of(family->checkpoints.telltales, is_there)) return family;
  }
  for (const ModelProfile& profile : builtin_profiles()) {
    if (model == profile.own_release) return &profile.family();
  }
  const ModelProfile* const named = builtin_profile_for(model);
  return named ? &named->family() : nullptr;
}

/// Null if there is no --model.
const ModelFamily* family_meant_by(const std::string& model, const std::vector<ModelProfile*>& wanting) {
  if (model.empty() || wanting.empty()) return nullptr;
  const ModelFamily& first = wanting.front()->family();
  const auto other = std::ranges::find_if(wanting, [&](const ModelProfile* each) { return &each->family() != &first; });
  if (other == wanting.end()) return &first;
  if (const ModelFamily* const recognised = family_of_checkpoint(model)) return recognised;
  throw Failure{
      Blame::request, errc::invalid_option,
      fmt::format("--model {} could be meant for {} or for {}; check that it exists, or set it as model under "
                  "[profiles.NAME] in --config instead",
                  model, wanting.front()->name, (*other)->name)};
}

void run_bundled(const ServiceOptions& options, ModelProfile& profile) {
  const Checkpoints& own = profile.family().checkpoints;
  profile.checkpoint = options.bundled_models / own.random;
  if (options.engine.synthetic_weights) return;  // Then it supplies only the tokenizer.
  profile.bundled = true;
  profile.prefer(own.bundled_defaults);
  // The demo model takes no adapter, no other transformer and no references, so such profiles keep the random
  // checkpoint.
  profile.demo =
      !own.demo.empty() && !is_adapted(profile) && !has_transformer_file(profile) && !profile.takes_references();
  if (profile.demo) profile.checkpoint = options.bundled_models / own.demo;
}

}  // namespace

void assign_checkpoints(const ServiceOptions& options, std::vector<ModelProfile>& profiles) {
  if (!options.workers) return;
  std::vector<ModelProfile*> wanting;
  for (ModelProfile& profile : profiles) {
    if (profile.checkpoint.empty() && !runs_null_backend(options, profile)) wanting.push_back(&profile);
  }
  const std::string& model = options.engine.model;
  const ModelFamily* const meant = family_meant_by(model, wanting);
  const bool takes_releases = meant && model == meant->checkpoints.release && !options.engine.synthetic_weights;
  for (ModelProfile* profile : wanting) {
    const ModelFamily& family = profile->family();
    if (takes_releases && !profile->own_release.empty() && !has_transformer_file(*profile)) {
      profile->checkpoint = profile->own_release;
    } else if (takes_releases && &family != meant) {
      profile->checkpoint = family.checkpoints.release;
    } else if (&family != meant) {
      run_bundled(options, *profile);
    }
  }
}

void adopt_checkpoint(ModelProfile& profile, const ClipDefaults& found) {
  const auto refuse = [&](const std::string& why) {
    throw Failure{Blame::request, errc::invalid_option, fmt::format("the profile {} {}", profile.name, why)};
  };
  const bool names_a_version = !profile.own_release.empty() && !profile.weight_names.empty() && !profile.bundled;
  if (names_a_version && std::ranges::count(found.names, profile.weight_names.front()) == 0) {
    refuse(
        fmt::format("is for {}, which its checkpoint is not; set model under [profiles.\"{}\"] in --config, or leave "
                    "the profile out",
                    profile.weight_names.front(), profile.name));
  }
  if (profile.distilled && !found.names.empty() && !found.few_step_weights) {
    refuse(
        "says that its weights are distilled, and its checkpoint says that they are not; take `distilled` out of it");
  }
  profile.prefer(found);
  const ModelFamily& family = profile.family();
  ClipSpec usual{.size = profile.size,
                 .frames = profile.frames,
                 .steps = profile.steps,
                 .format = family.format,
                 .canvas_multiple = family.canvas.multiple};
  std::vector<Warning> none;
  family.settle(usual, profile, none);
  try {
    profile.check(usual);
  } catch (const Failure& failure) {
    refuse(fmt::format("cannot render its own defaults: {}", failure.what()));
  }
}

bool runs_null_backend(const ServiceOptions& options, const ModelProfile& profile) {
  return options.engine.backend == "null" || profile.family().backend == "null";
}

bool is_adapted(const ModelProfile& profile) {
  return profile.parameters.flag("fast") || !profile.parameters.text("adapter").empty();
}

bool has_transformer_file(const ModelProfile& profile) { return !profile.parameters.text("transformer").empty(); }

}  // namespace backlot
