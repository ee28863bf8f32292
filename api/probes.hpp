#pragma once

#include "api/routes.hpp"

namespace backlot {

// What load balancers and DreamVerse's page ask of the server's health.

Answer show_status(const Call& call);
http::Response health_response(const RedisStanding& redis);
http::Response ready_response(const Call& call, const Overview& overview);

/// What stands for any fault of a private Redis while its disk is full.
Error full_data_disk();

}  // namespace backlot
