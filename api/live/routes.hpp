#pragma once

#include "api/routes.hpp"

namespace backlot {

Answer open_socket(const Call& call);

}  // namespace backlot
