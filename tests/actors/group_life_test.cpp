#include "actors/worker/group_life.hpp"

#include "tests/actors/effects.hpp"
#include "tests/support/catch.hpp"

namespace backlot::test::groups {
namespace {

using namespace std::chrono_literals;
using namespace group;

struct Loaded {
  Clock::time_point now;
  GroupLife life{{.id = "g", .setup = {{"version", "v"}}},
                 {{{.profile = "a", .features = {"old"}}, {.profile = "b"}}, 0, 50s},
                 {.lease = 10s},
                 now,
                 0};

  Loaded() {
    on(Start{});
    on(GroupLoaded{.capabilities = {.max_rows = 7}, .ranks = {{}}});
  }

  Effects on(const Event& event, Clock::duration after = {}) { return life.on(event, now += after); }

  Effects grant(Features needs = {"old"}, Work work = {.rows = 1, .steps = 9}) {
    const Job job{
        .status = {.id = "job", .profile = "a", .work = std::move(work), .needs = std::move(needs), .fence = "f"}};
    return on(Answered{Report{}, {.job = job}});
  }
};

TEST_CASE_METHOD(Loaded, "ranks that die are charged to a job only if they had begun it") {
  REQUIRE(effect<StartAttempt>(grant()));
  CHECK(life.phase() == Phase::preparing);
  const bool begun = GENERATE(false, true);
  if (begun) on(ToRanks{"f", rank::Render{}});

  const auto released = effect<ReleaseAttempt>(on(GroupFailed{{Blame::group, errc::rank_died}})).value();
  CHECK(released.message.error.value().blame == (begun ? Blame::group : Blame::dependency));
  CHECK(life.phase() == Phase::failing);
  CHECK(effect<StartRanks>(on(GroupGone{})));
  CHECK(life.report().restarts == 1);
  CHECK(life.report().room == std::map<std::string, int>{{"a", 7}});
}

TEST_CASE_METHOD(Loaded, "a lease that a new primary hands out again is not begun twice") {
  REQUIRE(effect<StartAttempt>(grant()));
  on(ToRanks{"f", rank::Render{}});
  on(rank::RenderEnded{});

  const Effects again = grant();
  CHECK_FALSE(effect<StartAttempt>(again));
  CHECK_FALSE(effect<Decline>(again));
  CHECK(effect<Report>(again).value().finished == "f");
}

TEST_CASE_METHOD(Loaded, "what a load has measured is logged, and replaces the last load's in the report") {
  const auto reload = [&](const std::map<std::string, std::string>& setup) {
    on(GroupFailed{{Blame::group, errc::rank_died}});
    on(GroupGone{});
    on(Tick{}, 1min);
    std::map<logging::Level, std::string> lines;
    for (const auto& each : on(GroupLoaded{.ranks = {{}}, .setup = setup})) {
      if (const auto line = held_in<LogLine>(each)) lines[line->level] += line->text;
    }
    return lines;
  };

  auto lines = reload({{"exchange_rate", "20 GB/s"}, {"exchange_warning", "too slow"}});
  CHECK_THAT(lines[logging::Level::info], ContainsSubstring("each rank exchanges 20 GB/s"));
  CHECK_THAT(lines[logging::Level::warning], ContainsSubstring("too slow"));

  CHECK_FALSE(reload({{"exchange_rate", "300 GB/s"}}).contains(logging::Level::warning));
  CHECK(life.report().setup == std::map<std::string, std::string>{{"exchange_rate", "300 GB/s"}, {"version", "v"}});
}

TEST_CASE_METHOD(Loaded, "a job that needs a missing feature is handed back, until Redis has heard") {
  const Effects effects = grant({"old", "new"});
  CHECK(!effect<StartAttempt>(effects));
  const Decline decline = effect<Decline>(effects).value();
  on(Answered{.call = decline, .error = Error{}});
  CHECK(effect<Decline>(on(Tick{})));
  on(Answered{decline});
  CHECK(!effect<Decline>(on(Tick{})));
}

TEST_CASE_METHOD(Loaded, "a reload ends the ranks first, and is no failure") {
  CHECK(effect<AbortRanks>(on(Answered{Report{}, {.profile = "b"}})));
  CHECK(life.phase() == Phase::unloading);
  on(GroupFailed{});
  CHECK(effect<StartRanks>(on(GroupGone{})));
  CHECK(life.report().profile == "b");
  CHECK(life.report().restarts == 0);
}

TEST_CASE_METHOD(Loaded, "a step that takes ten times as long as the slowest is a hang") {
  grant();
  on(ToRanks{"f", rank::Render{}});
  on(RanksAdvanced{1}, 5s);
  CHECK(!effect<AbortRanks>(on(Tick{}, 49s)));
  CHECK(effect<AbortRanks>(on(Tick{}, 2s)).value().reason.code == errc::rank_hung);
}

TEST_CASE_METHOD(Loaded, "a step of a heavier stage has longer, by its weight") {
  grant({"old"}, {.rows = 1, .steps = 2, .weights = {0.5, 4}});
  on(ToRanks{"f", rank::Render{}});
  on(RanksAdvanced{1}, 5s);
  CHECK(!effect<AbortRanks>(on(Tick{}, 399s)));
  CHECK(effect<AbortRanks>(on(Tick{}, 2s)));
}

TEST_CASE_METHOD(Loaded, "a very long sequence has longer for its first step, by the square of its rows") {
  const auto [rows, limit] = GENERATE(table<int, std::chrono::seconds>({{100'000, 600s}, {3 << 17, 5400s}}));
  grant({"old"}, {.rows = rows, .steps = 9});
  on(ToRanks{"f", rank::Render{}});
  CHECK(!effect<AbortRanks>(on(Tick{}, limit - 1s)));
  CHECK(effect<AbortRanks>(on(Tick{}, 2s)));
}

}  // namespace
}  // namespace backlot::test::groups
