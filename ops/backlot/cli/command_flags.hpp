#pragma once

#include <string>

#include <CLI/CLI.hpp>

#include "ops/backlot/cli/flags.hpp"

namespace backlot {

/// Declares each command with its flags. Parsing fills `call`, and `config` with the path of --config.
void add_commands(CLI::App& app, Invocation& call, std::string& config);

}  // namespace backlot
