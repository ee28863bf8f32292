#pragma once

#include <memory>

#include "workers/engine/weights.hpp"
#include "workers/models/h3/transformer_file.hpp"

namespace backlot::h3 {

/// A file's weights, under the original layout's names. One in INT8 is widened and rotated back on `device`, except on
/// the meta device, which gets it as it is stored. The fingerprint covers every tensor as stored_weights() does.
std::unique_ptr<tensor::WeightSource> transformer_weights(std::shared_ptr<const TransformerFile> file,
                                                          at::Device device);

}  // namespace backlot::h3
