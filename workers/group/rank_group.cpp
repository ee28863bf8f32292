#include "workers/group/rank_group.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "scheduler/base/json.hpp"
#include "workers/group/process.hpp"

namespace backlot {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// A rank cannot speak until the loader has mapped libtorch, which may come from a cold or remote disk.
constexpr auto first_word_limit = 5min;

/// A rank that has lost a peer is only a witness. The peer's own end, which says why, is awaited for this long.
constexpr auto cause_limit = 500ms;

/// Turns what the ranks say into what the group says.
class RankEvents {
public:
  RankEvents(const std::vector<Process>& processes, const std::function<void(GroupEvent)>& listener)
      : listener_{listener} {
    for (const Process& process : processes) loaded_.ranks.push_back({.pid = process.pid()});
  }

  void hear(std::size_t /*rank*/, const rank::Alive&) {}
  void hear(std::size_t /*rank*/, const rank::Fault& fault) { throw Failure{fault.error}; }

  void hear(std::size_t rank, const rank::Loaded& loaded) {
    if (answers_ == 0) {
      build_ = loaded.build;
      loaded_.capabilities = loaded.capabilities;
      loaded_.setup = loaded.setup.facts;
    }
    if (loaded.build != build_)
      throw Failure{Blame::group, errc::mixed_builds, "backlot-rank changed while ranks started"};
    loaded_.capabilities.max_rows = std::min(loaded_.capabilities.max_rows, loaded.capabilities.max_rows);
    loaded_.ranks[rank].device = loaded.device;
    loaded_.ranks[rank].gpu = loaded.setup.gpu;
    if (all_answered()) listener_(loaded_);
  }

  void hear(std::size_t /*rank*/, const rank::RenderEnded& ended) {
    ended_.stopped |= ended.stopped;
    if (!ended_.error) ended_.error = ended.error;
    if (all_answered()) listener_(std::exchange(ended_, {}));
  }

  void hear(std::size_t rank, const auto& step_or_media) {
    if (rank == 0) listener_(step_or_media);
  }

private:
  bool all_answered() {
    answers_ = (answers_ + 1) % loaded_.ranks.size();
    return answers_ == 0;
  }

  const std::function<void(GroupEvent)>& listener_;
  std::size_t answers_ = 0;
  std::string build_;
  GroupLoaded loaded_;
  rank::RenderEnded ended_;
};

}  // namespace

RankGroup::RankGroup(RankGroupOptions options, std::function<void(GroupEvent)> listener)
    : options_{std::move(options)},
      listener_{std::move(listener)},
      memory_(options_.size),
      wakeup_{::eventfd(0, EFD_CLOEXEC)},
      thread_{&RankGroup::supervise, this} {}

RankGroup::~RankGroup() {
  abort({Blame::dependency, errc::worker_stopped, "the worker is stopping"});
  thread_.join();
}

void RankGroup::abort(Error reason) {
  const std::lock_guard lock{mutex_};
  if (!abort_reason_) abort_reason_ = std::move(reason);
  ::eventfd_write(wakeup_.get(), 1);
}

void RankGroup::measure(std::vector<RankInfo>& ranks) {
  const std::lock_guard lock{mutex_};
  for (std::size_t rank = 0; rank < std::min(ranks.size(), memory_.size()); ++rank) ranks[rank].memory = memory_[rank];
}

void RankGroup::send(const rank::Command& command) {
  const std::size_t count = std::holds_alternative<rank::ChunkEncoded>(command) ? 1 : channels_.size();
  try {
    for (std::size_t rank = 0; rank < count; ++rank) {
      // A rank that has gone is for watch() to report, with the cause.
      if (!channels_[rank].send(command) && errno == EAGAIN) {
        abort({Blame::group, errc::rank_hung, fmt::format("rank {} has stopped reading its commands", rank)});
      }
    }
  } catch (const Failure& failure) {
    abort(failure.error());
  }
}

/// The ranks ask to be killed when their parent dies, and for the kernel that is the thread that started them. So
/// this thread starts them, and stays until they have gone.
void RankGroup::supervise() {
  std::vector<Process> processes;
  Error cause;
  try {
    start(processes);
    cause = watch(processes);
  } catch (...) {
    cause = current_error();
  }
  for (Process& process : processes) process.kill();
  listener_(GroupFailed{std::move(cause)});
  processes.clear();
  listener_(GroupGone{});
}

void RankGroup::start(std::vector<Process>& processes) {
  const int size = options_.size;
  std::vector<Descriptor> mesh(static_cast<std::size_t>(size) * size);
  for (int a = 0; a < size; ++a) {
    for (int b = a + 1; b < size; ++b) {
      int ends[2];
      if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        throw_errno(Blame::group, errc::rank_failed, "connecting the ranks");
      }
      mesh[a * size + b] = Descriptor{ends[0]};
      mesh[b * size + a] = Descriptor{ends[1]};
    }
  }
  for (int rank = 0; rank < size; ++rank) {
    auto [ours, theirs] = rank::Channel::connected_pair();
    std::vector<int> descriptors{theirs.get()};
    Placement placement{.rank = rank,
                        .gpu = options_.engine.share_gpu ? 0 : options_.first_gpu + rank,
                        .peers = std::vector<int>(size, -1)};
    for (int peer = 0; peer < size; ++peer) {
      if (peer == rank) continue;
      placement.peers[peer] = rank::supervisor_fd + static_cast<int>(descriptors.size());
      descriptors.push_back(mesh[rank * size + peer].get());
    }
    processes.emplace_back(std::vector<std::string>{options_.program, "serve"}, descriptors);
    channels_.emplace_back(std::move(ours)).send(rank::Load{.options = options_.engine, .placement = placement});
  }
}

Error RankGroup::watch(std::vector<Process>& processes) {
  RankEvents events{processes, listener_};
  std::vector<Clock::time_point> deadlines(processes.size(), Clock::now() + first_word_limit);
  std::vector<pollfd> watched;
  watched.reserve(channels_.size() + 1);
  for (const rank::Channel& channel : channels_) watched.push_back({.fd = channel.fd(), .events = POLLIN});
  watched.push_back({.fd = wakeup_.get(), .events = POLLIN});

  std::optional<Clock::time_point> peer_lost_at_;
  while (true) {
    const Clock::time_point now = Clock::now();  // Taken first: a pause of our own must not look like a rank's silence.
    if (::poll(watched.data(), watched.size(), 100) < 0) continue;
    if (const std::lock_guard lock{mutex_}; abort_reason_) return *abort_reason_;

    if (peer_lost_at_ && now > *peer_lost_at_ + cause_limit)
      return {Blame::group, errc::peer_lost, "the ranks lost touch with each other"};

    for (std::size_t rank = 0; rank < processes.size(); ++rank) {
      Process& process = processes[rank];
      const auto named = [&](std::string_view what) {
        return fmt::format("rank {} (pid {}) {}", rank, process.pid(), what);
      };
      if (watched[rank].revents == 0) {
        if (now > deadlines[rank]) return {Blame::group, errc::rank_hung, named("stopped answering")};
        continue;
      }
      deadlines[rank] = Clock::now() + options_.silence_limit;
      const std::optional<rank::Event> event = channels_[rank].receive_event();
      if (!event) {
        process.kill();
        return {Blame::group, errc::rank_died, named(process.wait())};
      }
      if (const auto* fault = std::get_if<rank::Fault>(&*event); fault && fault->error.code == errc::peer_lost) {
        peer_lost_at_ = peer_lost_at_.value_or(now);
        watched[rank].fd = -1;
        continue;
      }
      if (const auto* alive = std::get_if<rank::Alive>(&*event)) {
        const std::lock_guard lock{mutex_};
        memory_[rank] = alive->memory;
      }
      std::visit([&](const auto& said) { events.hear(rank, said); }, *event);
    }
  }
}

static Json ask(const std::filesystem::path& program, const char* question, const EngineOptions& engine) {
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) throw_errno(Blame::group, errc::spawn_failed, "creating a pipe");
  const Descriptor reading{ends[0]};
  Process process{{program, question, to_text(engine)}, {Descriptor{ends[1]}.get()}};

  std::string text;
  char buffer[4096];
  for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(::read(reading.get(), buffer, sizeof buffer))) > 0;) {
    text.append(buffer, count);
  }
  const std::string end = process.wait();
  const Json answer = Json::parse(text, nullptr, false);
  if (end.ends_with("status 127")) {  // The dynamic loader's.
    throw Failure{Blame::group, errc::no_libtorch,
                  fmt::format("{} cannot load its libraries; run backlot-libtorch to install libtorch 2.11, or set "
                              "TORCH_ROOT to a copy of it",
                              program.string())};
  }
  if (!answer.is_object()) throw Failure{Blame::group, errc::rank_died, fmt::format("{} {}", program.string(), end)};
  if (answer.contains("error")) throw Failure{answer["error"].get<Error>()};
  return answer;
}

MachineInfo machine_info(const std::filesystem::path& program, const EngineOptions& engine) {
  return ask(program, "machine-info", engine);
}

Diagnosis diagnose_machine(const std::filesystem::path& program, const EngineOptions& engine) {
  return ask(program, "diagnose", engine);
}

}  // namespace backlot
