#pragma once

#include "ops/backlot/service/options.hpp"

namespace backlot::doctor {

struct Options {
  bool json = false;
  bool load = false;
};

/// Reports on stdout what would keep `serve` from working with these settings. Returns 1 if anything would.
int examine(const ServiceOptions& service, const Options& options);

/// For a probe: 0 if a group on this host is ready for jobs, and otherwise 1, with the reason on stdout.
int host_is_ready(const std::string& redis);

}  // namespace backlot::doctor
