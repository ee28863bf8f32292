#pragma once

#include <memory>

#include "workers/engine/mesh.hpp"
#include "workers/tensor/device.hpp"

namespace backlot::tensor {

/// How bytes on a device reach the other ranks. This rank's own entries are ignored.
class Transport {
public:
  virtual ~Transport() = default;

  /// Starts once the device's work so far is done, and is complete at the marker.
  virtual Marker exchange(const Outgoing& outgoing, const Incoming& incoming) = 0;

  /// Makes that exchange so many `times` on an idle device, and waits for it. Past the deadline it throws a Failure
  /// with the code "rank_hung", and the transport is of no more use.
  virtual void exchange_by(Deadline deadline, const Outgoing& outgoing, const Incoming& incoming, int times) = 0;
};

/// What the ranks are on.
enum class Link { cpus, one_gpu, gpus };

/// Sockets between CPUs, NCCL between GPUs. Past the deadline it throws as exchange_by() does.
std::unique_ptr<Transport> connect_ranks(const Mesh& mesh, at::Device device, Link link, Deadline deadline);

}  // namespace backlot::tensor
