#pragma once

#include <map>
#include <string>

#include "workers/engine/transport.hpp"

namespace backlot::tensor {

/// What the first exchanges of a group have shown. It is the same on every rank.
struct ExchangeTrial {
  Link link = Link::cpus;
  double bytes_per_second = 0;  ///< That the slowest rank sent, while it received as many.

  /// Has every rank send every other a pattern of its own, several times over. A wrong byte is a Failure on all ranks.
  static ExchangeTrial run(const Mesh& mesh, Transport& transport, at::Device device, Link link, Deadline deadline);

  /// "exchange_rate", and "exchange_warning" if separate GPUs are too slow to be using NVLink.
  std::map<std::string, std::string> facts() const;
};

}  // namespace backlot::tensor
