#pragma once

#include "api/routes.hpp"

namespace backlot {

// What load balancers and DreamVerse's page ask of the server's health.

Answer show_status(const Call& call);
http::Response health_response();
http::Response ready_response(const Call& call, const Overview& overview);

}  // namespace backlot
