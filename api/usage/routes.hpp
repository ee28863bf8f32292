#pragma once

#include "api/routes.hpp"

namespace backlot {

/// The caller's tenant's, with its key's budget.
Answer show_usage(const Call& call);
/// For operators.
Answer show_all_usage(const Call& call);

}  // namespace backlot
