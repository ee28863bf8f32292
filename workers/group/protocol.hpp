#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "scheduler/base/error.hpp"
#include "scheduler/job/capabilities.hpp"
#include "scheduler/job/clip.hpp"
#include "scheduler/job/group.hpp"
#include "workers/contract/diagnosis.hpp"
#include "workers/contract/options.hpp"
#include "workers/group/blob.hpp"

/// What a supervisor and its ranks say to each other. A message is one datagram of JSON, and bulk goes with it as
/// blobs.
namespace backlot::rank {

inline constexpr int protocol_version = 7;

/// A rank finds its supervisor on this descriptor, and its peers on those after it.
inline constexpr int supervisor_fd = 3;

/// Rank 0 waits once frames of this size are on their way to the encoder. Five seconds at 1344x768 take less, so GPUs
/// that decode faster than x264 encodes are free for their next job.
inline constexpr std::size_t frame_bytes_in_flight = std::size_t{256} << 20;

// To a rank.

struct Load {
  int version = protocol_version;
  EngineOptions options;
  Placement placement;
};
/// Between renders: see GenerationBackend::turn_to. It is answered as a Load is.
struct Turn {
  EngineOptions options;
};
struct Render {
  ClipSpec spec;
  Blob resume;
  double resume_point_seconds = 5;
  Blob inputs;  ///< However many there are, end to end.
  bool tail_wanted = false;
  int pause_after_step = 0;  ///< See RenderListener::pause_after_step. 0: never.
  bool watched = false;      ///< Whether Previews follow steps, as often as 2% of the time allows.
};
/// Changes `watched` during a render. Ignored between renders.
struct Watch {
  bool watched = false;
};
/// Ends the render at the next step or chunk. Ignored between renders.
struct Stop {};
struct ChunkEncoded {};
using Command = std::variant<Load, Turn, Render, Watch, Stop, ChunkEncoded>;

// From a rank.

/// Several times a second, from a thread of its own: the process runs, whether or not it gets anywhere.
struct Alive {
  MemoryUse memory;
};
struct Loaded {
  Capabilities capabilities;
  std::string device;
  std::string build;  ///< Differs between two executables.
  RankSetup setup;
};
struct StepFinished {
  int step = 0;
};
/// The clean clip as that step estimates it: small frames of 8-bit RGB, evenly spaced, in the delivered shape.
struct Preview {
  int step = 0;
  Size size;
  Blob pixels;
};
struct ResumePointMade {
  int step = 0;
  Blob state;
};
struct Audio {
  Blob samples;
};
struct Frames {
  Blob pixels;
};
struct Tail {
  Blob bytes;
};
struct RenderEnded {
  bool stopped = false;
  std::optional<Error> error;  ///< One that the rank survives.
};
/// The rank's last words.
struct Fault {
  Error error;
};
using Event =
    std::variant<Alive, Loaded, StepFinished, Preview, ResumePointMade, Audio, Frames, Tail, RenderEnded, Fault>;

/// One end of a connection. One thread may receive while others send.
class Channel {
public:
  explicit Channel(Descriptor socket) : socket_{std::move(socket)} {}
  static std::pair<Descriptor, Descriptor> connected_pair();

  int fd() const { return socket_.get(); }

  /// False if the other end has gone. A command never blocks, and also fails if the rank has stopped reading.
  bool send(const Command& command) const;
  bool send(const Event& event) const;

  /// Blocks. Nothing: the other end has gone. Throws a Failure for a message that makes no sense.
  std::optional<Command> receive_command() const;
  std::optional<Event> receive_event() const;

private:
  Descriptor socket_;
};

}  // namespace backlot::rank
