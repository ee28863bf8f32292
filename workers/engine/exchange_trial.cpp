#include "workers/engine/exchange_trial.hpp"

#include <algorithm>

#include <ATen/ops/arange.h>
#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot::tensor {
namespace {

/// All that 16 lanes of PCIe 5 can carry one way.
constexpr double pcie_bytes_per_second = 64e9;

struct TrialSize {
  std::int64_t message_bytes;
  int times;
};

/// Over NVLink, only messages as large as a layer's, and many of them, take longer than starting the clock does.
TrialSize trial_size(Link link) {
  if (link == Link::gpus) return {32 << 20, 32};
  return link == Link::one_gpu ? TrialSize{4 << 20, 2} : TrialSize{256 << 10, 1};
}

/// One rank's messages to all others, and room for theirs.
class Patterns {
public:
  Patterns(const Mesh& mesh, at::Device device, std::int64_t message_bytes)
      : mesh_{mesh}, device_{device}, words_{message_bytes / 4} {
    for (int peer = 0; peer < mesh.size(); ++peer) {
      const Tensor& sent = sent_.emplace_back(message(mesh.rank(), peer));
      const Tensor& received = received_.emplace_back(sent.new_empty({words_}));
      outgoing_.emplace_back(static_cast<const std::byte*>(sent.const_data_ptr()), sent.nbytes());
      incoming_.emplace_back(static_cast<std::byte*>(received.data_ptr()), received.nbytes());
    }
  }

  /// Returns the time that the slowest rank took.
  std::chrono::nanoseconds exchange(Transport& transport, int times, Deadline deadline) const {
    for (const Tensor& received : received_) received.zero_();
    Marker{device_}.wait();
    mesh_.poll(0);
    const auto start = Deadline::clock::now();
    transport.exchange_by(deadline, outgoing_, incoming_, times);
    const std::chrono::nanoseconds taken = Deadline::clock::now() - start;
    require_intact();
    return std::chrono::nanoseconds{std::ranges::max(mesh_.poll(taken.count()))};
  }

private:
  /// No word comes twice in a group, so one that goes astray shows too. The odd factor stirs all of its bits.
  Tensor message(int from, int to) const {
    const std::int64_t first = 1 + (from * mesh_.size() + to) * words_;
    return at::arange(first, first + words_, at::TensorOptions{at::kLong}.device(device_))
        .mul_(std::int64_t{0x9E3779B1})
        .to(at::kInt);
  }

  void require_intact() const {
    constexpr int nobody = -1;
    int garbled = nobody;
    for (int peer = 0; peer < mesh_.size(); ++peer) {
      if (peer != mesh_.rank() && !received_[peer].equal(message(peer, mesh_.rank()))) garbled = peer;
    }
    const std::vector<std::int64_t> senders = mesh_.poll(garbled);
    const auto sender = std::ranges::max_element(senders);
    if (*sender == nobody) return;
    throw Failure{
        Blame::group, errc::engine_error,
        fmt::format("rank {} received other bytes than rank {} sent, so this group would make wrong clips; {}",
                    sender - senders.begin(), *sender,
                    device_.is_cuda() ? "see nvidia-smi nvlink -e, and the host's IOMMU and ACS settings. "
                                        "NCCL_P2P_DISABLE=1 avoids the direct path, at a cost in speed"
                                      : "test the host's memory")};
  }

  Mesh mesh_;
  at::Device device_;
  std::int64_t words_;
  std::vector<Tensor> sent_;
  std::vector<Tensor> received_;
  Outgoing outgoing_;
  Incoming incoming_;
};

}  // namespace

ExchangeTrial ExchangeTrial::run(const Mesh& mesh, Transport& transport, at::Device device, Link link,
                                 Deadline deadline) {
  const auto [message_bytes, times] = trial_size(link);
  const Patterns patterns{mesh.until(deadline), device, message_bytes};
  patterns.exchange(transport, 1, deadline);  // NCCL connects the ranks in this one.

  // The best of three, since a busy host can hold up any.
  std::chrono::duration<double> best = std::chrono::nanoseconds::max();
  for (int pass = 0; pass < 3; ++pass)
    best = std::min<decltype(best)>(best, patterns.exchange(transport, times, deadline));
  return {link, static_cast<double>(message_bytes * times * (mesh.size() - 1)) / best.count()};
}

std::map<std::string, std::string> ExchangeTrial::facts() const {
  const std::string rate = fmt::format("{:.2f} GB/s", bytes_per_second / 1e9);
  if (link != Link::gpus || bytes_per_second >= pcie_bytes_per_second) return {{"exchange_rate", rate}};
  return {{"exchange_rate", rate},
          {"exchange_warning",
           fmt::format("the GPUs exchange only {}, far below NVLink's rate, so every step will wait for them; see that "
                       "nvidia-smi topo -m shows NVLink between them, that nothing else uses them, and that "
                       "NCCL_P2P_DISABLE is not set",
                       rate)}};
}

}  // namespace backlot::tensor
