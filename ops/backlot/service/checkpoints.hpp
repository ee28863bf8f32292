#pragma once

#include <vector>

#include "ops/backlot/service/options.hpp"

namespace backlot {

/// Says where the weights are, for each profile that does not say so itself. --model is for one family, and leaves its
/// profiles' checkpoints empty. Where it is that family's release, every profile takes its own release. Any that is
/// left runs a bundled checkpoint.
///
/// Throws a Failure if several families could be meant, and nothing tells which.
void assign_checkpoints(const ServiceOptions& options, std::vector<ModelProfile>& profiles);

/// Takes in what a worker has found in the profile's checkpoint. Throws a Failure if those are not the weights that the
/// profile's name promises, or could not render its own defaults.
void adopt_checkpoint(ModelProfile& profile, const ClipDefaults& found);

bool runs_null_backend(const ServiceOptions& options, const ModelProfile& profile);

/// It is loaded with an adapter, whether named or its own.
bool is_adapted(const ModelProfile& profile);

/// A single file takes the place of its checkpoint's transformer.
bool has_transformer_file(const ModelProfile& profile);

}  // namespace backlot
