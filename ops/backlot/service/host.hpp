#pragma once

#include <string>

#include <unistd.h>

#include "ops/backlot/service/options.hpp"

namespace backlot {

inline std::string host_name() {
  char name[256]{};
  ::gethostname(name, sizeof name - 1);
  return name;
}

/// Which object store this is, for an operator who may be on another host.
inline std::string store_name(const ServiceOptions& options) {
  return options.store.starts_with("s3://") ? options.store : options.store_url() + " on " + host_name();
}

}  // namespace backlot
