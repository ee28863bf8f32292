#include "workers/group/protocol.hpp"

#include <cerrno>
#include <cstring>
#include <vector>

#include <sys/socket.h>

#include "scheduler/base/json.hpp"

namespace backlot::rank {

BACKLOT_JSON(Load, version, options, placement)
BACKLOT_JSON(Loaded, capabilities, device, build, setup)
BACKLOT_JSON(RenderEnded, stopped, error)

namespace {

constexpr std::size_t max_datagram = 32 * 1024;
constexpr std::size_t max_blobs = 3;

/// libtorch's messages can carry a whole stack trace.
Error shortened(Error error) {
  error.message.resize(std::min<std::size_t>(error.message.size(), 2000));
  return error;
}

struct Packet {
  std::string type;
  Json body;
  std::vector<Blob> blobs;
};

Packet pack(const Load& load) { return {"load", load}; }
Packet pack(const Turn& turn) { return {"turn", turn.options}; }
Packet pack(const Watch& watch) { return {"watch", watch.watched}; }
Packet pack(const Stop&) { return {"stop"}; }
Packet pack(const ChunkEncoded&) { return {"chunk_encoded"}; }
Packet pack(const Render& render) {
  const auto or_empty = [](const Blob& blob) { return blob ? blob : Blob::copy_of(std::string_view{}); };
  // A prompt can be longer than a datagram.
  return {"render",
          Json::array({render.resume_point_seconds, render.tail_wanted, render.pause_after_step, render.watched}),
          {Blob::copy_of(to_text(render.spec)), or_empty(render.resume), or_empty(render.inputs)}};
}

Command unpack_command(const Packet& packet) {
  if (packet.type == "load") return packet.body.get<Load>();
  if (packet.type == "turn") return Turn{packet.body.get<EngineOptions>()};
  if (packet.type == "watch") return Watch{packet.body.get<bool>()};
  if (packet.type == "stop") return Stop{};
  if (packet.type == "chunk_encoded") return ChunkEncoded{};
  if (packet.type != "render") throw std::out_of_range{"unknown command " + packet.type};
  const auto& [type, body, blobs] = packet;
  return Render{
      Json::parse(blobs.at(0).text()), blobs.at(1), body.at(0), blobs.at(2), body.at(1), body.at(2), body.at(3)};
}

Packet pack(const Alive& alive) { return {"alive", alive.memory}; }
Packet pack(const Loaded& loaded) { return {"loaded", loaded}; }
Packet pack(const StepFinished& finished) { return {"step", finished.step}; }
Packet pack(const Preview& preview) { return {"preview", Json::array({preview.step, preview.size}), {preview.pixels}}; }
Packet pack(const ResumePointMade& resume_point) { return {"resume_point", resume_point.step, {resume_point.state}}; }
Packet pack(const Audio& audio) { return {"audio", {}, {audio.samples}}; }
Packet pack(const Frames& frames) { return {"frames", {}, {frames.pixels}}; }
Packet pack(const Tail& tail) { return {"tail", {}, {tail.bytes}}; }
Packet pack(const Fault& fault) { return {"fault", shortened(fault.error)}; }
Packet pack(RenderEnded ended) {
  if (ended.error) ended.error = shortened(*ended.error);
  return {"render_ended", ended};
}

Event unpack_event(const Packet& packet) {
  if (packet.type == "alive") return Alive{packet.body.get<MemoryUse>()};
  if (packet.type == "loaded") return packet.body.get<Loaded>();
  if (packet.type == "step") return StepFinished{packet.body};
  if (packet.type == "preview") return Preview{packet.body.at(0), packet.body.at(1), packet.blobs.at(0)};
  if (packet.type == "resume_point") return ResumePointMade{packet.body, packet.blobs.at(0)};
  if (packet.type == "audio") return Audio{packet.blobs.at(0)};
  if (packet.type == "frames") return Frames{packet.blobs.at(0)};
  if (packet.type == "tail") return Tail{packet.blobs.at(0)};
  if (packet.type == "render_ended") return packet.body.get<RenderEnded>();
  if (packet.type == "fault") return Fault{packet.body.get<Error>()};
  throw std::out_of_range{"unknown event " + packet.type};
}

/// A message header with room for descriptors.
struct Envelope {
  iovec data;
  alignas(cmsghdr) char control[CMSG_SPACE(max_blobs * sizeof(int))]{};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
};

bool send_packet(int socket, const Packet& packet, int flags) {
  invariant(packet.blobs.size() <= max_blobs, "a packet's descriptors fit in its envelope");
  std::string text = to_text(Json::array({packet.type, packet.body}));
  Envelope envelope{.data = {text.data(), text.size()}};
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(packet.blobs.size() * sizeof(int));
  for (std::size_t i = 0; i < packet.blobs.size(); ++i) {
    const int fd = packet.blobs[i].fd();
    std::memcpy(CMSG_DATA(rights) + i * sizeof fd, &fd, sizeof fd);
  }
  envelope.header.msg_controllen = packet.blobs.empty() ? 0 : CMSG_SPACE(packet.blobs.size() * sizeof(int));
  return TEMP_FAILURE_RETRY(::sendmsg(socket, &envelope.header, flags | MSG_NOSIGNAL)) >= 0;
}

template <class Message>
std::optional<Message> receive_message(int socket, Message (*unpack)(const Packet&)) {
  char text[max_datagram];
  Envelope envelope{.data = {text, sizeof text}};
  ssize_t size = 0;
  // A reset only says that the peer left messages unread. Its own last words are still to be had.
  do {
    size = ::recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC);
  } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
  if (size <= 0) return std::nullopt;

  std::vector<Descriptor> files;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header)) {
    for (std::size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(rights) + at, sizeof fd);
      files.emplace_back(fd);
    }
  }
  if ((envelope.header.msg_flags & MSG_CTRUNC) != 0) {
    errno = EMFILE;
    throw_errno(Blame::group, errc::rank_failed, "receiving shared memory");
  }
  try {
    const Json json = Json::parse(text, text + size);
    Packet packet{json.at(0), json.at(1)};
    for (Descriptor& file : files) packet.blobs.push_back(Blob::adopt(std::move(file)));
    return unpack(packet);
  } catch (const std::exception& problem) {
    throw Failure{
        Blame::group, errc::rank_protocol,
        std::string{"backlot and backlot-rank do not understand each other; are they of one build? "} + problem.what()};
  }
}

}  // namespace

std::pair<Descriptor, Descriptor> Channel::connected_pair() {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
    throw_errno(Blame::group, errc::rank_failed, "creating a socket for a rank");
  }
  return {Descriptor{ends[0]}, Descriptor{ends[1]}};
}

bool Channel::send(const Command& command) const {
  return send_packet(fd(), std::visit([](const auto& message) { return pack(message); }, command), MSG_DONTWAIT);
}

bool Channel::send(const Event& event) const {
  return send_packet(fd(), std::visit([](const auto& message) { return pack(message); }, event), 0);
}

std::optional<Command> Channel::receive_command() const { return receive_message(fd(), unpack_command); }

std::optional<Event> Channel::receive_event() const { return receive_message(fd(), unpack_event); }

}  // namespace backlot::rank
