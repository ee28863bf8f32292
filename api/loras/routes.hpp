#pragma once

#include "api/routes.hpp"

namespace backlot {

Answer list_loras(const Call& call);

}  // namespace backlot
