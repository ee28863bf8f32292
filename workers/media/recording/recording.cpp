#include "workers/media/recording/recording.hpp"

#include <array>

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include "scheduler/base/json.hpp"
#include "workers/group/process.hpp"
#include "workers/media/recording/task.hpp"
#include "workers/media/turns.hpp"

namespace backlot {

BACKLOT_JSON(Excerpt, format, frames, start_seconds, sound_only)
BACKLOT_JSON(Passage, sample_rate, channels, start_seconds, samples)
BACKLOT_JSON(Recording, kind, shape, seconds, goes_on)

namespace recording {

BACKLOT_JSON(Task, offset, bytes, excerpt, writes, size, passage)

void refuse(std::string message) { throw Failure{Blame::request, errc::invalid_media, std::move(message)}; }

namespace {

/// The message names no path, since a client reads it.
[[noreturn]] void fail_to_start() {
  throw Failure{Blame::group, errc::decoder_missing,
                "the server cannot start backlot-media, which reads videos and sounds; have its operator see that it "
                "lies beside backlot and that `ldd` finds its libraries"};
}

[[noreturn]] void refuse_after(std::string_view end) {
  refuse(
      fmt::format("the file could not be read (its decoder {}); save the part that you need as an MP4 with H.264, or "
                  "as a WAV",
                  end));
}

Process start_decoder(const Task& task, const std::vector<int>& descriptors) {
  try {
    return Process{{program_folder() / "backlot-media", to_text(task)}, descriptors};
  } catch (const Failure&) {
    fail_to_start();
  }
}

/// The decoder is silent until it is done.
std::string await_answer(const Descriptor& socket, const std::function<void()>& on_wait) {
  constexpr int wait_ms = 250;
  const auto deadline = std::chrono::steady_clock::now() + max_recording_time;
  for (pollfd answer{.fd = socket.get(), .events = POLLIN}; ::poll(&answer, 1, wait_ms) <= 0;) {
    if (std::chrono::steady_clock::now() > deadline)
      refuse_after(fmt::format("took over {} s", max_recording_time.count()));
    if (on_wait) on_wait();
  }
  std::array<char, 4096> text{};
  const ssize_t count = TEMP_FAILURE_RETRY(::recv(socket.get(), text.data(), text.size(), 0));
  return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
}

Recording ask(const Content& content, Task task, const Descriptor* out, const std::function<void()>& on_wait = {}) {
  check_recording_bytes(content.size());
  const Content file = content.in_file();
  task.offset = file.offset();
  task.bytes = file.size();
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_to_start();
  const Descriptor ours{ends[0]};
  Descriptor theirs{ends[1]};
  std::vector descriptors{theirs.get(), file.fd()};
  if (out) descriptors.push_back(out->get());
  Process process = start_decoder(task, descriptors);
  theirs = {};

  const Json answer = Json::parse(await_answer(ours, on_wait), nullptr, false);
  if (answer.contains("error")) throw Failure{answer["error"].get<Error>()};
  if (answer.is_object()) return answer;
  const std::string end = process.wait();
  if (end.ends_with("status 127")) fail_to_start();  // The loader's, for a library that is missing.
  refuse_after(end);
}

Recording ask_in_turn(const Content& content, const Task& task) {
  static Turns turns{4};
  const std::lock_guard turn{turns};
  return ask(content, task, nullptr);
}

}  // namespace
}  // namespace recording

void check_recording_bytes(std::int64_t count) {
  if (count <= max_recording_bytes) return;
  recording::refuse(fmt::format(
      "the file has {} bytes, and the limit for a video or a sound is {} MiB; cut it to the part that you need", count,
      max_recording_bytes >> 20));
}

Recording measure_recording(const Content& file, const Excerpt& excerpt) {
  return recording::ask_in_turn(file, {.excerpt = excerpt});
}

double sound_seconds(const Content& file) {
  return recording::ask_in_turn(file, {.passage = Passage{.channels = 2}}).seconds;
}

bool decode_passage(const Content& file, const Passage& passage, const Descriptor& out,
                    const std::function<void()>& on_wait) {
  return recording::ask(file, {.writes = true, .passage = passage}, &out, on_wait).goes_on;
}

void decode_recording(const Content& file, const Excerpt& excerpt, const MediaShape& shape, const Descriptor& out) {
  const MediaShape found = recording::ask(file, {.excerpt = excerpt, .writes = true, .size = shape.size}, &out).shape;
  if (found.frames == shape.frames && found.samples == shape.samples) return;
  throw Failure{
      Blame::group, errc::invalid_media,
      fmt::format("a reference had {} frames and {} samples when it was accepted, and has {} and {} here; give "
                  "the API nodes and the workers the same version of FFmpeg",
                  shape.frames, shape.samples, found.frames, found.samples)};
}

}  // namespace backlot
