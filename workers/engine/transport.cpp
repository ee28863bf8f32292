#include "workers/engine/transport.hpp"

#include <cstdlib>

#include "scheduler/base/error.hpp"
#include "workers/engine/cuda/nccl.hpp"
#include "workers/engine/deadline.hpp"
#include "workers/engine/nccl_settings.hpp"

namespace backlot::tensor {
namespace {

class SocketTransport final : public Transport {
public:
  explicit SocketTransport(Mesh mesh) : mesh_{std::move(mesh)} {}

  Marker exchange(const Outgoing& outgoing, const Incoming& incoming) override {
    mesh_.exchange(outgoing, incoming);
    return {};
  }

  void exchange_by(Deadline deadline, const Outgoing& outgoing, const Incoming& incoming, int times) override {
    for (int time = 0; time < times; ++time) mesh_.until(deadline).exchange(outgoing, incoming);
  }

private:
  Mesh mesh_;
};

#if BACKLOT_CUDA
/// Exchanges run on a stream of their own, beside whatever is queued after them.
///
/// NCCL blocks while it joins, and again in the first exchange, where it connects the ranks. A call that is stuck there
/// keeps its share of the communicator, which must not be aborted under it. If only the GPU is stuck, ours is the last
/// share, and dropping it ends NCCL's kernel.
class NcclTransport final : public Transport {
public:
  NcclTransport(const Mesh& mesh, at::Device device, Link link, Deadline deadline)
      : stream_{side_stream(device)}, nccl_{std::make_shared<cuda::Nccl>(mesh.rank(), device.index())} {
    for (const auto& [name, value] : nccl_defaults(nccl_files())) ::setenv(name.c_str(), value.c_str(), 1);
    if (link == Link::one_gpu) cuda::Nccl::pose_as_own_host(mesh.rank());

    const auto id = std::make_shared<cuda::Nccl::Id>();
    if (mesh.rank() == 0) require(returns_by(deadline, [id] { *id = cuda::Nccl::new_id(); }), "NCCL did not start");
    mesh.until(deadline).broadcast(*id);
    require(returns_by(deadline, [nccl = nccl_, id, size = mesh.size()] { nccl->join(*id, size); }),
            "NCCL did not finish joining");
  }

  Marker exchange(const Outgoing& outgoing, const Incoming& incoming) override {
    Marker{stream_.device()}.hold(stream_);
    nccl_->exchange(outgoing, incoming, stream_.native_handle());
    return Marker{stream_};
  }

  void exchange_by(Deadline deadline, const Outgoing& outgoing, const Incoming& incoming, int times) override {
    void* const stream = stream_.native_handle();
    const auto queue = [nccl = nccl_, outgoing, incoming, times, stream] {
      nccl->select_gpu();
      for (int time = 0; time < times; ++time) nccl->exchange(outgoing, incoming, stream);
    };
    require(returns_by(deadline, queue), "NCCL did not connect the GPUs");
    require(nccl_->finishes_by(deadline, stream), "an exchange between the GPUs did not end");
  }

private:
  static void require(bool in_time, const char* otherwise) {
    if (!in_time) throw Failure{Blame::group, errc::rank_hung, otherwise};
  }

  c10::Stream stream_;
  std::shared_ptr<cuda::Nccl> nccl_;
};
#endif

}  // namespace

std::unique_ptr<Transport> connect_ranks(const Mesh& mesh, [[maybe_unused]] at::Device device, Link link,
                                         Deadline deadline) {
  // Only the sockets can tell which rank is missing.
  mesh.until(deadline).poll(0);
  if (link == Link::cpus || mesh.size() == 1 || mesh.is_alone()) return std::make_unique<SocketTransport>(mesh);
#if BACKLOT_CUDA
  return std::make_unique<NcclTransport>(mesh, device, link, deadline);
#else
  throw Failure{Blame::group, errc::bad_group_size, "a group of several GPUs needs NCCL; install nvcc and build again"};
#endif
}

}  // namespace backlot::tensor
