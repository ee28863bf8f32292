#include "workers/engine/mesh.hpp"

#include <cerrno>
#include <system_error>

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include "scheduler/base/error.hpp"

namespace backlot::tensor {
namespace {

/// Drops from `rest` what a send or a receive that returned `moved` has dealt with.
template <class Byte>
void advance(std::span<Byte>& rest, ssize_t moved, int peer) {
  if (moved > 0) {
    rest = rest.subspan(moved);
  } else if (moved == 0 || (errno != EAGAIN && errno != EINTR)) {
    const std::string reason = moved == 0 ? "it closed its connection" : std::generic_category().message(errno);
    throw Failure{Blame::group, errc::peer_lost, fmt::format("lost rank {} of this group: {}", peer, reason)};
  }
}

}  // namespace

Mesh::Mesh(int rank, std::vector<int> sockets) : rank_{rank}, sockets_{std::move(sockets)} {
  invariant(rank >= 0 && rank < size(), "a rank lies within its group");
}

Mesh Mesh::alone(int size) {
  Mesh mesh{0, std::vector(size, -1)};
  mesh.alone_ = true;
  return mesh;
}

Mesh Mesh::until(Deadline deadline) const {
  Mesh mesh = *this;
  mesh.deadline_ = deadline;
  return mesh;
}

int Mesh::milliseconds_left(const Outgoing& outgoing, const Incoming& incoming) const {
  if (!deadline_) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(*deadline_ - Deadline::clock::now());
  if (left.count() > 0) return static_cast<int>(left.count());

  std::vector<int> late;
  for (int peer = 0; peer < size(); ++peer) {
    if (!outgoing[peer].empty() || !incoming[peer].empty()) late.push_back(peer);
  }
  throw Failure{Blame::group, errc::rank_hung, fmt::format("rank {} did not answer", fmt::join(late, " and rank "))};
}

void Mesh::exchange(Outgoing outgoing, Incoming incoming) const {
  if (alone_) return;
  outgoing.at(rank_) = {};
  incoming.at(rank_) = {};
  std::vector<pollfd> waiting;
  while (true) {
    waiting.clear();
    for (int peer = 0; peer < size(); ++peer) {
      const int socket = sockets_[peer];
      auto& out = outgoing.at(peer);
      auto& in = incoming.at(peer);
      if (!out.empty()) advance(out, send(socket, out.data(), out.size(), MSG_DONTWAIT | MSG_NOSIGNAL), peer);
      if (!in.empty()) advance(in, recv(socket, in.data(), in.size(), MSG_DONTWAIT), peer);
      const int events = (out.empty() ? 0 : POLLOUT) | (in.empty() ? 0 : POLLIN);
      if (events != 0) waiting.push_back({socket, static_cast<short>(events), 0});
    }
    if (waiting.empty()) return;
    if (::poll(waiting.data(), waiting.size(), milliseconds_left(outgoing, incoming)) < 0 && errno != EINTR) {
      throw_errno(Blame::group, errc::peer_lost, "waiting for the other ranks");
    }
  }
}

std::vector<std::int64_t> Mesh::poll(std::int64_t mine) const {
  std::vector<std::int64_t> all(size(), mine);
  Incoming incoming;
  for (std::int64_t& value : all) incoming.push_back(std::as_writable_bytes(std::span{&value, 1}));
  exchange(Outgoing(size(), std::as_bytes(std::span{&mine, 1})), incoming);
  return all;
}

void Mesh::broadcast(std::span<std::byte> bytes) const {
  Incoming incoming(size());
  incoming[0] = bytes;
  exchange(rank_ == 0 ? Outgoing(size(), bytes) : Outgoing(size()), incoming);
}

}  // namespace backlot::tensor
