#pragma once

#include "api/request/fields.hpp"
#include "api/request/order.hpp"

namespace backlot::request {

/// Takes the prompt, the length and the sampler's settings into the order.
void take_clip(Fields& fields, const ModelFamily& family, const std::optional<Partial>& partial, Order& order);

}  // namespace backlot::request
