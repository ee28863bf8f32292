#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace backlot::tensor {

using Deadline = std::chrono::steady_clock::time_point;
using Outgoing = std::vector<std::span<const std::byte>>;
using Incoming = std::vector<std::span<std::byte>>;

/// The sockets between the ranks of a group. Every rank makes the same calls in the same order, from one thread.
/// A peer that has gone is a Failure with the code "peer_lost".
class Mesh {
public:
  /// A connected stream socket to each rank, and -1 for this one. They stay the caller's.
  Mesh(int rank, std::vector<int> sockets);

  /// Rank 0 of a group whose other ranks do not exist. Its exchanges move nothing.
  static Mesh alone(int size);

  /// The same sockets. A wait past the deadline is a Failure with the code "rank_hung", after which they are of no use.
  Mesh until(Deadline deadline) const;

  bool is_alone() const { return alone_; }
  int rank() const { return rank_; }
  int size() const { return static_cast<int>(sockets_.size()); }

  /// Sends outgoing[r] to each other rank r and fills incoming[r] from it, all at once so that no size can deadlock.
  void exchange(Outgoing outgoing, Incoming incoming) const;

  /// Every rank's value, by rank.
  std::vector<std::int64_t> poll(std::int64_t mine) const;

  /// Fills the other ranks' `bytes` with rank 0's.
  void broadcast(std::span<std::byte> bytes) const;

private:
  /// For poll(2). Throws if the deadline has passed, and names the ranks that still have bytes to take or give.
  int milliseconds_left(const Outgoing& outgoing, const Incoming& incoming) const;

  int rank_;
  std::vector<int> sockets_;
  bool alone_ = false;
  std::optional<Deadline> deadline_;
};

}  // namespace backlot::tensor
