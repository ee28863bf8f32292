#pragma once

#include "api/routes.hpp"

namespace backlot {

Answer create_sequence(const Call& call);
Answer retake_sequence(const Call& call);

}  // namespace backlot
