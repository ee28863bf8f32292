#pragma once

#include "api/request/order.hpp"

/// Orders that are put together from two: the fields of one shot or request, over those that it has from elsewhere.
/// These throw Failures that blame the request.
namespace backlot {

/// For the fields that a list of requests has in common. References and LoRAs add up, the shared ones first, so that a
/// label means the same in every prompt. An empty list opts out. Metadata adds up too, and the order's own value for a
/// key wins.
void take_shared(Order& order, const Order& shared, const ModelFamily& family, const Partial& partial);

/// For the fields of an earlier job. Whatever the order has takes the place of that.
void take_unchanged(Order& order, const Order& earlier, const ModelFamily& family, const Partial& partial);

}  // namespace backlot
