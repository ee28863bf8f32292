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
  /// Call it before new_id() and join().
  static void pose_as_own_host(int rank);

  /// Made by one rank, and given to all.
  static Id new_id();

  /// Selects the GPU for the calling thread.
  Nccl(int rank, int gpu);
  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;
  ~Nccl();

  /// Any other thread calls this before it exchanges.
  void select_gpu() const;

  /// Returns when all `size` ranks have joined.
  void join(const Id& id, int size);

  /// Queues on `stream` what Mesh::exchange does, for spans of GPU memory.
  void exchange(const Outgoing& outgoing, const Incoming& incoming, void* stream);

  /// Waits for all that is queued on `stream`.
  bool finishes_by(Deadline deadline, void* stream) const;

private:
  ncclComm* communicator_ = nullptr;
  int rank_;
  int gpu_;
};

}  // namespace backlot::tensor::cuda
