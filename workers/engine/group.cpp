#include "workers/engine/group.hpp"

#include <numeric>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot::tensor {
namespace {

Link link_of(at::Device device, bool share_gpu) {
  if (!device.is_cuda()) return Link::cpus;
  return share_gpu ? Link::one_gpu : Link::gpus;
}

std::string how_to_connect(at::Device device) {
  std::string remedy = "see that no rank is stopped, or short of memory or cores";
  if (!device.is_cuda()) return remedy;
  return remedy +
         ", and that nvidia-smi answers. On a host with NVSwitch, nvidia-fabricmanager must run. NCCL_DEBUG=INFO shows "
         "how far the ranks get, and NCCL_P2P_DISABLE=1 avoids the direct path between GPUs, at a cost in speed";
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

Group::Group(Mesh mesh, at::Device device, bool share_gpu, std::chrono::duration<double> join_limit)
    : mesh_{std::move(mesh)}, device_{device} {
  const Deadline deadline = Deadline::clock::now() + std::chrono::duration_cast<Deadline::duration>(join_limit);
  const Link link = link_of(device, share_gpu);
  try {
    transport_ = connect_ranks(mesh_, device, link, deadline);
    if (size() == 1 || mesh_.is_alone()) return;
    measured_ = ExchangeTrial::run(mesh_, *transport_, device, link, deadline).facts();
  } catch (const Failure& failure) {
    if (failure.error().code != errc::rank_hung) throw;
    throw Failure{Blame::group, errc::rank_hung,
                  fmt::format("the {} ranks did not connect within {:g} s: {}; {}", size(), join_limit.count(),
                              failure.what(), how_to_connect(device))};
  } catch (const std::runtime_error& error) {  // NCCL's.
    throw Failure{Blame::group, errc::engine_error,
                  fmt::format("the {} ranks could not connect: {}; {}", size(), error.what(), how_to_connect(device))};
  }
  if (device.is_cuda()) trim_gpu_memory(device);
}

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
