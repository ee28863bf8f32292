#pragma once

#include "api/request/fields.hpp"
#include "api/request/long_values.hpp"
#include "api/request/order.hpp"

namespace backlot::request {

/// Takes the task and the media, and sorts those into the order's keyframes or its references.
/// Call it before taking the prompt: MiniMax's `content` holds that too, which this puts among the fields.
void take_inputs(Fields& fields, const LongValues& long_values, Order& order);

std::optional<Fit> take_fit(Fields& fields);

}  // namespace backlot::request
