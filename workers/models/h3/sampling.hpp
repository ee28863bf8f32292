#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "workers/models/h3/config.hpp"

namespace backlot::h3 {

/// How weights are to be sampled, so far as somebody says.
struct Sampling {
  std::vector<double> ladder;  ///< As in a Recipe.
  std::optional<double> flow_shift;
  std::optional<double> audio_flow_shift;

  void apply_to(ModelConfig& config) const;
};

/// From the settings in a pipeline's index or an adapter's header, which also hold other things. Throws a Failure that
/// names `file` and the key if they call for a way of sampling that this engine lacks.
Sampling read_sampling(const std::filesystem::path& file, const nlohmann::json& settings);

/// Everything in a scheduler's config is about sampling, so this also throws for a setting that it does not know.
void check_scheduler(const std::filesystem::path& file);

}  // namespace backlot::h3
