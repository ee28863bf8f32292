#pragma once

#include <array>

#include "workers/engine/mesh.hpp"

struct ncclComm;

namespace backlot::tensor::cuda {

/// One rank's NCCL communicator. Errors are std::runtime_error.
class Nccl {
public:
  using Id = std::array<std::byte, 128>;

  /// NCCL refuses two ranks of one host on one GPU. After this it takes them for hosts, and connects them by loopback.
  /// Call it before anything else here.
  static void pose_as_own_host(int rank);

  /// Made by one rank, and given to all.
  static Id new_id();

  /// Returns when all `size` ranks have joined.
  Nccl(const Id& id, int rank, int size, int gpu);
  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;
  ~Nccl();

  /// Queues on `stream` what Mesh::exchange does, for spans of GPU memory.
  void exchange(const Outgoing& outgoing, const Incoming& incoming, void* stream);

private:
  ncclComm* communicator_ = nullptr;
  int rank_;
};

}  // namespace backlot::tensor::cuda
