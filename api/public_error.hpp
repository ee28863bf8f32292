#pragma once

#include "scheduler/base/error.hpp"

namespace backlot {

/// The error as anyone but an operator is told it. The code stays. A fault of the service's own gets a fixed message,
/// since the real one may name a host, a path or a bucket.
Error public_error(Error error);

}  // namespace backlot
