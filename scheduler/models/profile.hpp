#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/job/capabilities.hpp"
#include "scheduler/job/clip.hpp"

namespace backlot {

struct ModelFamily;

/// A way of running a model: its names, its weights and its defaults. Jobs and groups meet by profile name.
struct ModelProfile {
  std::string name;
  std::string family_name;
  std::vector<std::string> aliases;  ///< Other values of `model` that mean this profile. The first is the default.
  /// Those that mean one version of the family's weights. They follow the checkpoint, once a worker has looked at it.
  std::vector<std::string> weight_names;
  Size size;
  int frames = 0;
  int steps = 0;
  bool distilled = false;         ///< It was trained for exactly `steps` runs.
  bool few_step_weights = false;  ///< They are a distillation, though maybe for no fixed count. A worker corrects it.
  int group_size = 4;

  std::string checkpoint;  ///< A folder or a hub id. Empty: the worker's --model.
  /// The hub id of a release of its own, which it takes where --model is a family's release.
  std::string own_release;
  std::string revision;
  Parameters parameters;   ///< What the model is loaded with: its precision, its adapter, and so on.
  Parameters input_sizes;  ///< What its checkpoint says of the sizes of references, once a worker has looked.

  Parameters limits;  ///< As in ClipDefaults, once a worker has looked.

  bool states_size = false;  ///< An operator chose it, even if it is the family's own.
  bool states_steps = false;
  std::optional<int> short_edge;  ///< Of a clip that is asked for by its shape alone, if not the family's.
  bool bundled = false;           ///< It runs one of ops/models only because no model was named.
  bool demo = false;              ///< It is known to run the demo model.

  const ModelFamily& family() const;
  /// All the values of `model` that mean it, with its name last.
  std::vector<std::string> names() const;
  bool answers_to(std::string_view model) const;
  bool is_distillation() const { return distilled || few_step_weights; }
  /// Such a profile takes nothing else, and no other takes references.
  bool takes_references() const { return parameters.flag("with_references"); }

  /// Takes a checkpoint's own defaults in place of its family's. Any that an operator chose stay.
  void prefer(const ClipDefaults& defaults);

  /// Throws the request's Failure if the clip's parameters, with the profile's for the rest, do not suit its weights.
  void check(ClipSpec spec) const;

  /// With the steps and the defaults of a model that a worker has loaded for it.
  ModelProfile refined_by(const Capabilities& loaded) const;
};

const std::vector<ModelProfile>& builtin_profiles();

/// The first built-in profile that would answer to `model` if it were served, if any would.
const ModelProfile* builtin_profile_for(std::string_view model);

/// Leaves each name of a version to the first profile that runs it.
void drop_repeated_names(std::vector<ModelProfile>& profiles);

/// For a live session that names no model: the first distillation, which is quick enough to keep up, or else the first.
/// One that runs a bundled toy does not count beside real weights.
const ModelProfile& quickest_of(std::span<const ModelProfile> profiles);

/// The profiles of those names, in that order, but with those for references last. One that the operator `defined`
/// hides a built-in one. The first of each family gains that family's names, and the very first, which is the default,
/// those of OpenAI's models. A name that another has taken stays with it.
///
/// Throws a Failure for a name that is unknown, or that two of them would answer to.
std::vector<ModelProfile> choose_profiles(const std::vector<std::string>& names,
                                          const std::vector<ModelProfile>& defined = {});

}  // namespace backlot
