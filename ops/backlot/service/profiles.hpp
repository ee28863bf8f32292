#pragma once

#include <vector>

#include "ops/backlot/service/checkpoints.hpp"
#include "workers/group/plan.hpp"

namespace backlot {

/// The profiles that --profile chose, with the flags in their place and their checkpoints found. The first is the
/// default. Throws a Failure for a mistake in either.
std::vector<ModelProfile> served_profiles(const ServiceOptions& options);

/// Whether any profile runs a bundled checkpoint only because no model was named.
bool runs_unnamed_model(const ServiceOptions& options);

/// Throws a Failure if workers would take an outside Redis's jobs with such a checkpoint.
void require_named_model(const ServiceOptions& options);

/// What a rank loads for the profile.
EngineOptions engine_for(const ServiceOptions& options, const ModelProfile& profile);

/// Divides the machine into groups that can each load any of the profiles. There is a MachineInfo for each.
GroupPlan plan_shared_groups(const ServiceOptions& options, const std::vector<ModelProfile>& profiles,
                             const std::vector<MachineInfo>& machines);

/// The first that takes them among those chosen, or else the built-in one of the default's family.
std::string profile_for_references(const ServiceOptions& options);

}  // namespace backlot
