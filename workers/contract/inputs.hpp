#pragma once

#include <cstdint>
#include <span>

#include "scheduler/models/family.hpp"

namespace backlot {

/// The objects of a spec's inputs, end to end and in its order. Each has as many bytes as the spec says.
using InputBytes = std::span<const std::uint8_t>;

/// Throws the request's Failure unless the family takes the spec's inputs, and these are their bytes.
void check_inputs(const ModelFamily& family, const ClipSpec& spec, InputBytes bytes);

}  // namespace backlot
