#pragma once

#include "api/request/fields.hpp"
#include "api/request/order.hpp"

namespace backlot::request {

/// Takes what says how many videos are to come of a request, in which formats, and where they pause.
void take_outputs(Fields& fields, Order& order);

/// For a request that can make only one video, and cannot pause it. `subject` is as in "a shot".
void require_one_take(const Order& order, std::string_view subject);

}  // namespace backlot::request
