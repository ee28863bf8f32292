#pragma once

#include "api/routes.hpp"

namespace backlot {

Answer list_hosts(const Call& call);
Answer show_host(const Call& call);
Answer drain_host(const Call& call);
Answer resume_host(const Call& call);

/// Whether it can stand in a path and in a group's id as it is.
bool is_host_name(std::string_view name);

}  // namespace backlot
