#pragma once

#include "api/context.hpp"
#include "api/request/order.hpp"
#include "api/request/tree.hpp"

/// Asking again for what an earlier job was asked, with changes. These block, and throw Failures.
namespace backlot {

/// The fields that are to change. They follow the rules of the earlier job's family, and may name no model of another.
Order read_changes(Json fields, const request::LongValues& long_values, const JobRequest& earlier,
                   std::span<const ModelProfile> profiles, bool exact_length);

/// For a clip that has changed, if it has an earlier job's enhanced prompt.
void warn_of_kept_prompt(Order& order);

/// Whether the language model is to write a prompt for them. They inherit `enhance_prompt` only with a new prompt.
bool needs_enhancing(const Order& changes, const JobRequest& earlier);

/// The changes, with all else as the earlier job had it. Its steps and parameters go only with its model.
Order with_earlier(ApiContext& api, Order changes, const JobRequest& earlier, std::span<const ModelProfile> profiles,
                   bool exact_length);

}  // namespace backlot
