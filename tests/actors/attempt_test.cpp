#include "actors/worker/attempt.hpp"

#include "tests/actors/effects.hpp"
#include "tests/support/catch.hpp"

namespace backlot::test::attempts {
namespace {

using namespace std::chrono_literals;
using namespace attempt;

struct Rendering {
  Clock::time_point now;
  Attempt attempt{{.status = {.id = "job", .work = {100, 2, 9}, .fence = "f", .model = Capabilities{}}},
                  {.lease = 10s, .stall_limit = 60s},
                  now};

  Rendering() { on(Start{}); }

  Effects on(const Event& event, Clock::duration after = {}) { return attempt.on(event, now += after); }

  void decode() {
    on(rank::StepFinished{2});
    on(FramesDecoded{9});
    on(LeftGroup{});
    on(rank::ChunkEncoded{});
  }
};

TEST_CASE_METHOD(Rendering, "an attempt publishes once its sink has gone, until Redis answers") {
  CHECK(attempt.phase() == Phase::rendering);
  decode();
  CHECK(!effect<Publish>(on(SinkStored{{"video"}, StoredObject{"tail"}})));
  const Publish publish = effect<Publish>(on(SinkGone{})).value();
  CHECK(attempt.phase() == Phase::recording);
  CHECK(!effect<Publish>(on(Tick{})));

  on(Answered{publish, {.error = Error{}}});
  REQUIRE(effect<Publish>(on(Tick{})));
  SECTION("and is then over") { CHECK(effect<Quit>(on(Answered{publish}))); }
  SECTION("and withdraws a video that came too late, with its tail") {
    CHECK(effect<Withdraw>(on(Answered{publish, {Verdict::stale}})).value().keys ==
          std::vector<std::string>{"video", "tail"});
  }
}

TEST_CASE_METHOD(Rendering, "a preempted attempt ends only when its last resume point is saved") {
  CHECK(
      std::holds_alternative<rank::Stop>(effect<ToRanks>(on(Answered{Renew{}, {Verdict::preempted}})).value().command));
  const auto save = effect<SaveResumePoint>(on(rank::ResumePointMade{1})).value();
  CHECK(effect<DismissSink>(on(LeftGroup{})));
  CHECK(!effect<End>(on(SinkGone{})));
  CHECK(attempt.phase() == Phase::writing);
  SECTION("at once") { CHECK(effect<End>(on(Answered{save})).value().error.code == errc::preempted); }
  SECTION("or when it has waited too long") { CHECK(effect<End>(on(Tick{}, 61s))); }
}

TEST_CASE("in a large fleet progress is told less often, but the lease is renewed as often as ever") {
  const auto first_renewal = [](int fleet_size) {
    Attempt attempt{{.status = {.work = {100, 9, 9}, .model = Capabilities{}}}, {.lease = 10s}, {}, fleet_size};
    attempt.on(Start{}, {});
    attempt.on(rank::StepFinished{1}, {});
    std::chrono::milliseconds time{};
    while (!effect<Renew>(attempt.on(Tick{}, Clock::time_point{time}))) time += 100ms;
    return time.count();
  };
  CHECK(first_renewal(1) == 200);
  CHECK(first_renewal(800) == 2000);
  CHECK(first_renewal(4000) == 2500);
}

TEST_CASE("an attempt that cannot fetch its resume point starts from noise") {
  Attempt attempt{{.status = {.resume_point = ResumePoint{.step = 3}, .model = Capabilities{}}}, {}, {}};
  const Fetch fetch = effect<Fetch>(attempt.on(Start{}, {})).value();
  const Effects effects = attempt.on(Answered{fetch, {.error = Error{Blame::dependency, errc::overloaded}}}, {});
  CHECK(!std::get<rank::Render>(effect<ToRanks>(effects).value().command).resume);
}

TEST_CASE_METHOD(Rendering, "an attempt that is decoding is not preempted") {
  on(rank::StepFinished{2});
  CHECK(!effect<ToRanks>(on(Answered{Renew{}, {Verdict::preempted}})));
}

TEST_CASE_METHOD(Rendering, "an attempt stops its ranks before its lease can have expired") {
  CHECK(!effect<ToRanks>(on(Tick{}, 8900ms)));
  CHECK(effect<ToRanks>(on(Tick{}, 200ms)));
}

}  // namespace
}  // namespace backlot::test::attempts
