#pragma once

#include "api/context.hpp"
#include "api/request/order.hpp"
#include "api/request/tree.hpp"

/// Asking again for what an earlier job was asked, with changes. These block, and throw Failures.
namespace backlot {

/// The fields that are to change. They follow the rules of the earlier job's family, and may name no model of another.
Order read_changes(request::Tree tree, const JobRequest& earlier, std::span<const ModelProfile> profiles,
                   bool exact_length);

/// The changes, with all else as the earlier job had it. Its steps and parameters go only with its model.
Order with_earlier(ApiContext& api, Order changes, const JobRequest& earlier, std::span<const ModelProfile> profiles,
                   bool exact_length);

}  // namespace backlot
