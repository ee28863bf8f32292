#pragma once

#include "scheduler/models/ltx2.hpp"
#include "workers/tensor/tensor.hpp"

namespace backlot::ltx2 {

/// The middle of each cell, on the host: [rows, seconds | y | x] and [rows, seconds]. The picture begins `lead_frames`
/// after the sound.
Tensor video_positions(const LatentShape& shape, int fps, int lead_frames);
Tensor audio_positions(std::int64_t rows);

/// As norm_across_heads takes them, for an attention of that total width, in which each head has frequencies of its
/// own. `spans` has an entry for each axis of the positions.
Tensor angles_at(const Tensor& positions, const std::vector<double>& spans, std::int64_t width, double theta,
                 at::Device device);

}  // namespace backlot::ltx2
