#pragma once

#include <string>

#include "api/http/message.hpp"

namespace backlot::http {

/// The scheme and host that the client used, as the first proxy saw them if it says. A client can make these up, so
/// they are good for its own links and for nothing else.
std::string origin_of_client(const Request& request);

}  // namespace backlot::http
