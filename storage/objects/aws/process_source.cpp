#include <array>
#include <chrono>
#include <csignal>

#include <fcntl.h>
#include <fmt/chrono.h>
#include <poll.h>

#include "scheduler/base/descriptor.hpp"
#include "scheduler/base/error.hpp"
#include "storage/objects/aws/sources.hpp"
#include "workers/group/process.hpp"

namespace backlot::aws {
namespace {

using namespace std::chrono_literals;

constexpr auto process_time_limit = 30s;
constexpr std::size_t max_output_bytes = 1 << 20;

/// Appends what comes within a moment. False if nothing did.
bool read_some(const Descriptor& pipe, std::string& output) {
  pollfd waiting{.fd = pipe.get(), .events = POLLIN};
  std::array<char, 16 * 1024> room;
  const ssize_t count = ::poll(&waiting, 1, 10) > 0 ? ::read(pipe.get(), room.data(), room.size()) : 0;
  if (count > 0) output.append(room.data(), count);
  return count > 0;
}

/// Its stderr is backlot's. The pipe's end is not waited for, since the command may leave an agent running.
std::string output_of(const std::string& command) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno(Blame::dependency, errc::store_unavailable, "making a pipe");
  const Descriptor reading{ends[0]};
  const Descriptor writing{ends[1]};
  std::optional<Process> shell;
  try {
    shell.emplace(std::vector<std::string>{"/bin/sh", "-c", "exec >&3 3>&-; " + command}, std::vector{writing.get()});
  } catch (const Failure& failure) {
    throw Failure{Blame::dependency, errc::store_unavailable, failure.what()};
  }
  const auto deadline = std::chrono::steady_clock::now() + process_time_limit;
  std::string output;
  for (bool was_running = true; read_some(reading, output) || was_running; was_running = shell->running()) {
    if (output.size() <= max_output_bytes && std::chrono::steady_clock::now() < deadline) continue;
    if (shell->running()) ::kill(-shell->pid(), SIGKILL);  // With what it has started.
    refuse(fmt::format("it ran for over {}, or wrote over 1 MiB", process_time_limit));
  }
  if (const std::string end = shell->wait(); end != "exited with status 0") refuse("it " + end);
  return output;
}

}  // namespace

Source process_source(const std::string& command) {
  return {"the profile's credential_process", [command] { return credentials_from_json(output_of(command), "it"); }};
}

}  // namespace backlot::aws
