#pragma once

#include "ops/backlot/cli/flags.hpp"

namespace backlot {

/// Runs the command, and returns the exit status. Throws a Failure for the user to read.
int run_command(Invocation call);

}  // namespace backlot
