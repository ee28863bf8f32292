#pragma once

#include "api/routes.hpp"

namespace backlot {

Answer show_home(const Call& call);
Answer show_studio(const Call& call);
Answer show_schema(const Call& call);

}  // namespace backlot
