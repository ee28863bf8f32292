#pragma once

#include <string>
#include <vector>

#include "ops/backlot/service/options.hpp"
#include "scheduler/base/json_fwd.hpp"

/// The private server of `backlot render`.
namespace backlot {

/// The profiles that the film's shots need: those that they name, the default, and the one for references.
std::vector<std::string> profiles_for_film(ServiceOptions options, const nlohmann::json& film);

/// A short digest of the flags that decide what a shot looks like. Shots are not kept across a change to them.
std::string settings_digest(const ServiceOptions& options);

}  // namespace backlot
