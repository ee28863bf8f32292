#include "workers/engine/cuda/nccl.hpp"

#include <bit>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include <nccl.h>

namespace backlot::tensor::cuda {
namespace {

void check(ncclResult_t result, const std::string& doing) {
  if (result == ncclSuccess) return;
  throw std::runtime_error{"NCCL failed " + doing + ": " + ncclGetErrorString(result) + ". " +
                           ncclGetLastError(nullptr)};
}

}  // namespace

void Nccl::pose_as_own_host(int rank) {
  setenv("NCCL_HOSTID", ("backlot-rank-" + std::to_string(rank)).c_str(), 1);
  setenv("NCCL_SOCKET_IFNAME", "lo", 1);
  setenv("NCCL_IB_DISABLE", "1", 1);
}

Nccl::Id Nccl::new_id() {
  ncclUniqueId id;
  check(ncclGetUniqueId(&id), "to start");
  return std::bit_cast<Id>(id);
}

Nccl::Nccl(const Id& id, int rank, int size, int gpu) : rank_{rank} {
  if (const cudaError_t error = cudaSetDevice(gpu); error != cudaSuccess) {
    throw std::runtime_error{"selecting GPU " + std::to_string(gpu) + ": " + cudaGetErrorString(error)};
  }
  check(ncclCommInitRank(&communicator_, size, std::bit_cast<ncclUniqueId>(id), rank), "to join the group");
}

// ncclCommDestroy would wait for peers that may be dead.
Nccl::~Nccl() { ncclCommAbort(communicator_); }

void Nccl::exchange(const Outgoing& outgoing, const Incoming& incoming, void* stream) {
  auto* const on = static_cast<cudaStream_t>(stream);
  check(ncclGroupStart(), "to begin an exchange");
  for (int peer = 0; peer < static_cast<int>(outgoing.size()); ++peer) {
    if (peer == rank_) continue;
    const auto out = outgoing[peer];
    const auto in = incoming[peer];
    if (!out.empty()) check(ncclSend(out.data(), out.size(), ncclUint8, peer, communicator_, on), "to send");
    if (!in.empty()) check(ncclRecv(in.data(), in.size(), ncclUint8, peer, communicator_, on), "to receive");
  }
  check(ncclGroupEnd(), "in an exchange");
}

}  // namespace backlot::tensor::cuda
