#pragma once

#include <string>

#include <CLI/CLI.hpp>

#include "ops/backlot/service/options.hpp"

/// The flags of the service, in the sets that commands share.
namespace backlot {

/// A list for clients too, which use the first, so that they can share a server's settings.
CLI::Option* add_profile_flag(CLI::App& command, ServiceOptions& options,
                              const std::string& help = "The profile to ask for (the server's default)");
/// Where Redis, the object store and the data folder are.
void add_place_flags(CLI::App& command, ServiceOptions& options);
/// The places, and what every process that uses them has.
void add_store_flags(CLI::App& command, ServiceOptions& options);
void add_worker_flags(CLI::App& command, ServiceOptions& options);
void add_api_flags(CLI::App& command, ServiceOptions& options, bool& no_workers);
void add_session_flags(CLI::App& command, ServiceOptions& options);
void add_language_model_flags(CLI::App& command, ServiceOptions& options);

}  // namespace backlot
