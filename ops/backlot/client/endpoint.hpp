#pragma once

#include <string>

namespace backlot::client {

/// For how long `generate` and `qualify` send a request again.
inline constexpr int usual_retry_seconds = 120;

struct Endpoint {
  std::string url;  ///< With or without "http://" before it and "/v1" after it.
  std::string api_key;
};

}  // namespace backlot::client
