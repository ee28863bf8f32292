#pragma once

#include "api/context.hpp"
#include "api/request/order.hpp"

namespace backlot {

struct AssetUpload {
  std::string name;
  MediaSource source;

  /// From a form or JSON, or from a body that is the file itself. Throws the request's Failure.
  static AssetUpload in(const http::Request& request);

  /// Checks that the file can be read, and keeps it. It blocks, and throws Failures.
  Asset store(const Call& call) const;
};

}  // namespace backlot
