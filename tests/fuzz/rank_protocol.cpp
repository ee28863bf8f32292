// A letter (c for a command, else an event), a datagram, and after each of up to three newlines a blob.

#include <vector>

#include <sys/socket.h>

#include "api/request/text.hpp"
#include "tests/fuzz/target.hpp"
#include "workers/group/protocol.hpp"

void fuzz(std::string_view input) {
  using namespace backlot;
  if (input.empty()) return;
  const bool is_command = input.front() == 'c';
  input.remove_prefix(1);
  std::string datagram{request::take_before(input, '\n')};
  std::vector<Blob> blobs;
  while (!input.empty() && blobs.size() < 3) blobs.push_back(Blob::copy_of(request::take_before(input, '\n')));

  iovec data{datagram.data(), datagram.size()};
  alignas(cmsghdr) char control[CMSG_SPACE(3 * sizeof(int))]{};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  cmsghdr* const rights = CMSG_FIRSTHDR(&message);
  *rights = {.cmsg_len = CMSG_LEN(blobs.size() * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  for (std::size_t i = 0; i < blobs.size(); ++i) reinterpret_cast<int*>(CMSG_DATA(rights))[i] = blobs[i].fd();
  message.msg_controllen = CMSG_SPACE(blobs.size() * sizeof(int));

  auto [sender, receiver] = rank::Channel::connected_pair();
  invariant(::sendmsg(sender.get(), &message, MSG_DONTWAIT) >= 0, "the datagram is sent");
  const rank::Channel channel{std::move(receiver)};
  const bool understood = is_command ? channel.receive_command().has_value() : channel.receive_event().has_value();
  invariant(understood != datagram.empty(), "only an empty datagram reads as the end");
}
