#include "workers/engine/group.hpp"

#include <numeric>

#include "scheduler/base/error.hpp"
#include "workers/engine/cuda/nccl.hpp"

namespace backlot::tensor {
namespace {

class SocketTransport final : public Transport {
public:
  explicit SocketTransport(Mesh mesh) : mesh_{std::move(mesh)} {}

  Marker exchange(const Outgoing& outgoing, const Incoming& incoming) override {
    mesh_.exchange(outgoing, incoming);
    return {};
  }

private:
  Mesh mesh_;
};

#if BACKLOT_CUDA
/// Exchanges run on a stream of their own, beside whatever is queued after them.
class NcclTransport final : public Transport {
public:
  NcclTransport(const Mesh& mesh, at::Device device, bool share_gpu)
      : stream_{side_stream(device)}, nccl_{shared_id(mesh, share_gpu), mesh.rank(), mesh.size(), device.index()} {}

  Marker exchange(const Outgoing& outgoing, const Incoming& incoming) override {
    Marker{stream_.device()}.hold(stream_);
    nccl_.exchange(outgoing, incoming, stream_.native_handle());
    return Marker{stream_};
  }

private:
  static cuda::Nccl::Id shared_id(const Mesh& mesh, bool share_gpu) {
    if (share_gpu) cuda::Nccl::pose_as_own_host(mesh.rank());
    cuda::Nccl::Id id = mesh.rank() == 0 ? cuda::Nccl::new_id() : cuda::Nccl::Id{};
    mesh.broadcast(id);
    return id;
  }

  c10::Stream stream_;
  cuda::Nccl nccl_;
};
#endif

std::unique_ptr<Transport> transport_for(const Mesh& mesh, at::Device device, [[maybe_unused]] bool share_gpu) {
  if (!device.is_cuda() || mesh.size() == 1 || mesh.is_alone()) return std::make_unique<SocketTransport>(mesh);
#if BACKLOT_CUDA
  return std::make_unique<NcclTransport>(mesh, device, share_gpu);
#else
  throw Failure{Blame::group, errc::bad_group_size, "a group of several GPUs needs NCCL; install nvcc and build again"};
#endif
}

std::span<std::byte> bytes_of(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  invariant(tensor.is_contiguous(), "an exchanged tensor is contiguous");
  return {static_cast<std::byte*>(tensor.data_ptr()), tensor.nbytes()};
}

}  // namespace

void Transfer::finish() {
  const auto on_gpu = std::ranges::find_if(held_, [](const Tensor& held) { return held.defined() && held.is_cuda(); });
  if (on_gpu != held_.end()) done_.hold(current_stream(on_gpu->device()));
  held_.clear();
}

Group::Group(Mesh mesh, at::Device device, bool share_gpu)
    : mesh_{std::move(mesh)}, device_{device}, transport_{transport_for(mesh_, device, share_gpu)} {}

std::vector<Tensor> Group::shares(const Tensor& rows) const {
  std::vector<Tensor> parts;
  for (int rank = 0; rank < size(); ++rank) {
    const Range part = share(rows.size(0), rank);
    parts.push_back(rows.narrow(0, part.first, part.count));
  }
  return parts;
}

Transfer Group::exchange(std::vector<Tensor> send, const std::vector<Tensor>& receive) const {
  Outgoing outgoing;
  Incoming incoming;
  for (int peer = 0; peer < size(); ++peer) {
    outgoing.emplace_back(bytes_of(send.at(peer)));
    incoming.push_back(bytes_of(receive.at(peer)));
  }
  Marker done = transport_->exchange(outgoing, incoming);
  for (int peer = 1; mesh_.is_alone() && peer < size(); ++peer) {
    if (receive[peer].defined()) receive[peer].normal_();
  }
  if (const Tensor& mine = receive[rank()]; mine.defined()) mine.copy_(send[rank()].view_as(mine));
  send.insert(send.end(), receive.begin(), receive.end());
  return {std::move(send), std::move(done)};
}

Tensor Group::all_gather(const Tensor& mine, const std::function<std::int64_t(int)>& count_of) const {
  if (size() == 1) return mine;
  std::vector<std::int64_t> counts(size());
  for (int rank = 0; rank < size(); ++rank) counts[rank] = count_of(rank);
  auto shape = mine.sizes().vec();
  shape[0] = std::reduce(counts.begin(), counts.end());
  Tensor all = mine.new_empty(shape);
  exchange(std::vector(size(), mine.contiguous()), all.split_with_sizes(counts)).finish();
  return all;
}

Tensor Group::sum(const Tensor& mine) const {
  if (size() == 1) return mine;
  return all_gather(mine.unsqueeze(0), [](int) { return 1; }).sum(0);
}

}  // namespace backlot::tensor
