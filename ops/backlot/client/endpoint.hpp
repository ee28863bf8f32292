#pragma once

#include <string>

namespace backlot::client {

struct Endpoint {
  std::string url;  ///< With or without "http://" before it and "/v1" after it.
  std::string api_key;
};

}  // namespace backlot::client
