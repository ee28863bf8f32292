#include "workers/group/rank_group.hpp"

#include <condition_variable>
#include <deque>

#include "tests/support/catch.hpp"
#include "workers/group/process.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

/// Four real processes on the null backend.
class Ranks {
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<GroupEvent> events_;

public:
  explicit Ranks(const std::filesystem::path& program = program_folder() / "../bin/backlot-rank")
      : group{{.program = program, .engine = {.backend = "null"}, .size = 4}, [this](GroupEvent event) {
                const std::lock_guard lock{mutex_};
                events_.push_back(std::move(event));
                arrived_.notify_one();
              }} {}

  /// Passes over events of other kinds.
  template <class Event>
  std::optional<Event> next(std::chrono::milliseconds patience = 60s) {
    std::unique_lock lock{mutex_};
    while (arrived_.wait_for(lock, patience, [&] { return !events_.empty(); })) {
      const GroupEvent event = std::move(events_.front());
      events_.pop_front();
      if (const auto* wanted = std::get_if<Event>(&event)) return *wanted;
    }
    return std::nullopt;
  }

  void render(const std::string& prompt, int steps, Size size = {64, 64}, int frames = 124) {
    group.send(rank::Render{{prompt, size, frames, steps}, {}, 1e6});
  }

  RankGroup group;
};

TEST_CASE("a clip of the usual size leaves the ranks without waiting for the encoder") {
  Ranks ranks;
  REQUIRE(ranks.next<GroupLoaded>());
  ranks.render("", 1, {1344, 768}, 124);
  const auto ended = ranks.next<rank::RenderEnded>(20s);
  REQUIRE(ended);
  CHECK(!ended->stopped);
  CHECK(!ended->error);
}

TEST_CASE("rank 0 waits for an encoder that is far behind, and a stop reaches it there") {
  Ranks ranks;
  REQUIRE(ranks.next<GroupLoaded>().value().ranks.size() == 4);
  ranks.render(std::string(65536, '\1'), 1, {1344, 768}, 243);
  for (std::size_t bytes = 0; bytes < rank::frame_bytes_in_flight;) {
    bytes += ranks.next<rank::Frames>().value().pixels.bytes().size();
  }
  CHECK(!ranks.next<rank::Frames>(300ms));
  ranks.group.send(rank::ChunkEncoded{});
  CHECK(ranks.next<rank::Frames>());
  ranks.group.send(rank::Stop{});
  CHECK(ranks.next<rank::RenderEnded>().value().stopped);
}

TEST_CASE("a stop ends every rank's render within a step") {
  Ranks ranks;
  REQUIRE(ranks.next<GroupLoaded>());
  for (int round = 0; round < 2; ++round) {  // The second would hang if the ranks had fallen out of step.
    ranks.render("step_ms=700", 100);
    REQUIRE(ranks.next<rank::StepFinished>().value().step == 1);
    ranks.group.send(rank::Stop{});
    CHECK(ranks.next<rank::ResumePointMade>().value().step <= 2);
    CHECK(ranks.next<rank::RenderEnded>().value().stopped);
  }
}

TEST_CASE("frames outlive the ranks that made them") {
  Ranks ranks;
  REQUIRE(ranks.next<GroupLoaded>());
  ranks.render("crash=3 rank=0", 1);
  const Blob pixels = ranks.next<rank::Frames>().value().pixels;
  REQUIRE(ranks.next<GroupGone>());
  CHECK(pixels.as<std::uint8_t>().back() == 128);
}

TEST_CASE("a missing rank program is named") {
  Ranks ranks{"/nowhere/backlot-rank"};
  CHECK_THAT(ranks.next<GroupFailed>().value().error.message, ContainsSubstring("/nowhere/backlot-rank"));
}

}  // namespace
}  // namespace backlot
