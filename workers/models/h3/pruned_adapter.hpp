#pragma once

#include "workers/engine/merge.hpp"
#include "workers/models/h3/adapter_file.hpp"
#include "workers/models/h3/transformer_file.hpp"

/// Adapters on a pruned DiT. One that was trained on it fits as it is. One for the full DiT has AdaLN factors that read
/// the whole time embedding.
namespace backlot::h3 {

/// The width of the embedding that the adapter's AdaLN layers read. Throws a Failure if it changes anything that the
/// pruned DiT has no means to follow.
std::int64_t time_width_of(const AdapterFile& file, const TransformerFile& pruned);

/// Makes updates that read the embedding e read the coordinates z instead. Since e = basisᵀ · z + mean, the part of an
/// update that meets the mean moves into the bias.
void project_onto_curve(tensor::Adapter& adapter, const TransformerFile& pruned);

}  // namespace backlot::h3
