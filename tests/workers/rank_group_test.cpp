#include "workers/group/rank_group.hpp"

#include <condition_variable>
#include <deque>

#include "tests/support/catch.hpp"
#include "workers/group/process.hpp"
#include "workers/rank/preview_pace.hpp"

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

  /// Of the rest of a render: "step1 preview1 save1 stopped".
  std::string story() {
    std::string story;
    for (std::unique_lock lock{mutex_}; arrived_.wait_for(lock, 60s, [&] { return !events_.empty(); });) {
      const GroupEvent event = std::move(events_.front());
      events_.pop_front();
      if (const auto* it = std::get_if<rank::StepFinished>(&event)) story += "step" + std::to_string(it->step) + " ";
      if (const auto* it = std::get_if<rank::Preview>(&event)) story += "preview" + std::to_string(it->step) + " ";
      if (const auto* it = std::get_if<rank::ResumePointMade>(&event)) story += "save" + std::to_string(it->step) + " ";
      if (const auto* it = std::get_if<rank::RenderEnded>(&event))
        return story + (it->stopped ? "stopped" : "finished");
    }
    return story;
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

TEST_CASE("a pause sends its step, one preview and a resume point, whether or not anybody watches") {
  Ranks ranks;
  REQUIRE(ranks.next<GroupLoaded>());
  const auto story_of = [&](int pause_after_step, bool watched) {
    ranks.group.send(rank::Render{.spec = {"", {64, 64}, 124, 3},
                                  .resume_point_seconds = 1e6,
                                  .pause_after_step = pause_after_step,
                                  .watched = watched});
    return ranks.story();
  };
  CHECK(story_of(2, false) == "step1 step2 preview2 save2 stopped");
  CHECK(story_of(1, true) == "step1 preview1 save1 stopped");
  CHECK(story_of(3, false) == "step1 step2 step3 preview3 save3 stopped");
  CHECK(story_of(0, false) == "step1 step2 step3 save3 finished");
}

TEST_CASE("previews come only while a render is watched") {
  Ranks ranks;
  REQUIRE(ranks.next<GroupLoaded>());
  ranks.group.send(rank::Watch{true});  // The next render says for itself.
  ranks.render("", 3);
  CHECK_THAT(ranks.story(), !ContainsSubstring("preview"));

  ranks.render("step_ms=20", 5000, {96, 64});
  REQUIRE(ranks.next<rank::StepFinished>());
  ranks.group.send(rank::Watch{true});
  const rank::Preview preview = ranks.next<rank::Preview>().value();
  CHECK(preview.size == Size{12, 8});
  CHECK(preview.pixels.bytes().size() == 8 * rgb_bytes(preview.size));
  ranks.group.send(rank::Stop{});
  CHECK(ranks.next<rank::RenderEnded>().value().stopped);
}

TEST_CASE("the next preview waits a hundred times as long as the last one took") {
  PreviewPace pace;
  const auto start = std::chrono::steady_clock::now();
  REQUIRE(pace.begin(start));
  pace.end(start + 10ms);
  CHECK(!pace.begin(start + 1009ms));
  CHECK(pace.begin(start + 1010ms));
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
