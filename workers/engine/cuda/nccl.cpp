#include "workers/engine/cuda/nccl.hpp"

#include <bit>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>

#include <nccl.h>

namespace backlot::tensor::cuda {
namespace {

void check(ncclResult_t result, const std::string& doing) {
  if (result == ncclSuccess) return;
  throw std::runtime_error{"NCCL failed " + doing + ": " + ncclGetErrorString(result) + ". " +
                           ncclGetLastError(nullptr)};
}

void check(cudaError_t error, const std::string& doing) {
  if (error != cudaSuccess) throw std::runtime_error{doing + ": " + cudaGetErrorString(error)};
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

Nccl::Nccl(int rank, int gpu) : rank_{rank}, gpu_{gpu} { select_gpu(); }

// ncclCommDestroy would wait for peers that may be dead.
Nccl::~Nccl() {
  if (communicator_) ncclCommAbort(communicator_);
}

void Nccl::select_gpu() const { check(cudaSetDevice(gpu_), "selecting GPU " + std::to_string(gpu_)); }

void Nccl::join(const Id& id, int size) {
  select_gpu();
  ncclComm* joined = nullptr;
  check(ncclCommInitRank(&joined, size, std::bit_cast<ncclUniqueId>(id), rank_), "to join the group");
  communicator_ = joined;
}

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

bool Nccl::finishes_by(Deadline deadline, void* stream) const {
  while (true) {
    const cudaError_t state = cudaStreamQuery(static_cast<cudaStream_t>(stream));
    if (state == cudaSuccess) return true;
    if (state != cudaErrorNotReady) check(state, "waiting for an exchange");
    cudaGetLastError();  // Or the check after the next kernel's launch could take "not ready" for its error.
    ncclResult_t trouble = ncclSuccess;
    check(ncclCommGetAsyncError(communicator_, &trouble), "to report on an exchange");
    check(trouble, "in an exchange");
    if (Deadline::clock::now() > deadline) return false;
    std::this_thread::yield();
  }
}

}  // namespace backlot::tensor::cuda
