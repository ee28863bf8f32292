#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "workers/engine/exchange_trial.hpp"
#include "workers/tensor/range.hpp"

namespace backlot::tensor {

/// An exchange under way. It keeps its tensors alive, and must be finished before what it receives is read.
class [[nodiscard]] Transfer {
public:
  Transfer() = default;
  Transfer(std::vector<Tensor> held, Marker done) : held_{std::move(held)}, done_{std::move(done)} {}

  /// Orders later work after the exchange. On a GPU the host does not wait.
  void finish();

private:
  std::vector<Tensor> held_;
  Marker done_;
};

/// One rank's end of its group: sockets between CPUs, NCCL between GPUs. All ranks make the same calls in one order.
class Group {
public:
  /// Returns once all ranks have joined and passed an ExchangeTrial. If that takes longer than `join_limit` it throws
  /// a Failure, and the process must be replaced.
  ///
  /// `share_gpu` makes NCCL accept ranks that are on the same GPU, by posing as separate hosts.
  /// On a mesh that is alone, which is for measuring one rank, noise stands for what the others would send.
  Group(Mesh mesh, at::Device device, bool share_gpu = false,
        std::chrono::duration<double> join_limit = std::chrono::minutes{2});

  int rank() const { return mesh_.rank(); }
  int size() const { return mesh_.size(); }
  at::Device device() const { return device_; }
  const Mesh& mesh() const { return mesh_; }
  /// The trial's facts. A rank that has no peers has none.
  const std::map<std::string, std::string>& measured() const { return measured_; }

  /// This rank's part of `count` things.
  Range share(std::int64_t count) const { return share(count, rank()); }
  Range share(std::int64_t count, int rank) const { return Range{0, count}.share(rank, size()); }

  /// Views of each rank's part of the rows.
  std::vector<Tensor> shares(const Tensor& rows) const;

  /// Sends send[r] to rank r and fills receive[r] from it. Each is contiguous, or undefined for nothing.
  Transfer exchange(std::vector<Tensor> send, const std::vector<Tensor>& receive) const;

  /// All ranks' rows end to end, on every rank. Rank r has count_of(r) of them.
  Tensor all_gather(const Tensor& mine, const std::function<std::int64_t(int)>& count_of) const;

  /// The sum over the ranks, accumulated in float32 and in rank order so that every rank gets the same bits.
  Tensor sum(const Tensor& mine) const;

private:
  Mesh mesh_;
  at::Device device_;
  std::unique_ptr<Transport> transport_;
  std::map<std::string, std::string> measured_;
};

}  // namespace backlot::tensor
