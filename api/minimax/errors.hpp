#pragma once

#include "api/http/message.hpp"

namespace backlot {

/// Gives an error on one of MiniMax's routes the fields that its clients read, beside our own. Any other stays as it
/// is.
http::Response with_minimax_fields(const http::Request& request, http::Response response);

}  // namespace backlot
