#include <fmt/core.h>

#include "actors/control/leader.hpp"
#include "scheduler/base/json.hpp"
#include "storage/jobs/invariants.hpp"
#include "storage/jobs/operations.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/redis/test_redis.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

/// More groups than one script reads, all of them busy until a test says otherwise.
struct LargeFleet {
  static constexpr int size = 300;

  test::TestRedis redis;
  JobStore store = redis.store(10s);
  Leader leader{store, "scheduler", {}};

  LargeFleet() {
    REQUIRE(leader.campaign(100h));
    report_all(GroupState::busy);
  }
  ~LargeFleet() {
    for (const std::string& finding : audit(store, nullptr)) FAIL_CHECK(finding);
  }

  GroupOrders report(int number, GroupState state, const std::string& weights = "m") {
    return store.report_group(
        {.id = fmt::format("g{}", number), .profile = "h3", .state = state, .ranks = {{}}, .model = {{weights}}}, "",
        "");
  }
  void report_all(GroupState state) {
    for (int number = 0; number < size; ++number) report(number, state);
  }
  void submit(int count) {
    while (count-- > 0) {
      store.submit(
          {.id = fmt::format("j{}", count), .request = {.profile = "h3", .family = "h3"}, .work = {562, 4, 124}}, {});
    }
  }
  std::vector<Grant> planned() {
    std::vector<Grant> grants;
    for (const Proposal& proposal : leader.plan()) grants.push_back(std::get<Grant>(proposal));
    return grants;
  }
  long bytes_sent() {
    const std::string stats = redis.call({"INFO", "stats"}).text;
    constexpr std::string_view field = "total_net_output_bytes:";
    return std::stol(stats.substr(stats.find(field) + field.size()));
  }
};

TEST_CASE_METHOD(LargeFleet, "a new scheduler sees all of a large fleet, and grants each group one job") {
  report_all(GroupState::ready);
  submit(size + 5);
  const std::vector<Grant> grants = planned();
  REQUIRE(grants.size() == size);
  store.cancel("default", grants[30].job);
  leader.commit(grants);

  const std::vector<Grant> again = planned();
  REQUIRE(again.size() == 1);
  CHECK(again[0].group == grants[30].group);
  std::set<std::string> fences;
  for (const Group& group : store.overview().groups) {
    if (group.lease) fences.insert(group.lease->fence);
  }
  CHECK(fences.size() == size - 1);
}

TEST_CASE_METHOD(LargeFleet, "a round reads only the groups that may have changed") {
  submit(1);
  const long at_first = bytes_sent();
  CHECK(planned().empty());
  const long before = bytes_sent();
  report(7, GroupState::ready);
  leader.doubt("g7");
  CHECK(planned().at(0).group == "g7");
  CHECK(bytes_sent() - before < (before - at_first) / 20);
}

TEST_CASE_METHOD(LargeFleet, "operators get a group's details, and the scheduler is spared them") {
  const GroupReport sent{.id = "g7",
                         .profile = "h3",
                         .ranks = {{.pid = 1, .memory = {.resident = 2}}, {.pid = 3, .memory = {.gpu_used = 4}}},
                         .last_restarts = {{.at = 5}},
                         .setup = {{"notes", std::string(100'000, 'x')}}};
  store.report_group(sent, "", "");
  const long before = bytes_sent();
  CHECK(store.changes({}, {.named = {"g7"}}).fleet.groups.at(0).report.ranks.size() == 2);
  CHECK(bytes_sent() - before < 10'000);

  for (const Overview& overview : {store.overview(), store.overview_of("g7")}) {
    const auto group = std::ranges::find(overview.groups, "g7", [](const Group& each) { return each.report.id; });
    REQUIRE(group != overview.groups.end());
    CHECK(Json(group->report) == Json(sent));
  }
}

TEST_CASE_METHOD(LargeFleet, "a group learns with its job how large the fleet is") {
  report(7, GroupState::ready);
  submit(1);
  leader.commit(planned());
  CHECK(report(7, GroupState::ready).fleet_size == size);
}

TEST_CASE_METHOD(LargeFleet, "a group whose hint is lost is found all the same, and one that has left is given up") {
  submit(1);
  planned();
  report(7, GroupState::ready);
  for (int round = 0; round < 8; ++round) {
    redis.advance(250);
    planned();
  }
  const std::vector<Grant> grants = planned();
  REQUIRE(grants.at(0).group == "g7");

  store.remove_group("g7");
  leader.commit(grants);
  CHECK(planned().empty());
  CHECK(leader.fleet_size() == size - 1);
}

TEST_CASE_METHOD(LargeFleet, "after a silence the scheduler reads every group before it decides") {
  submit(size);
  planned();
  redis.advance(500);
  planned();
  redis.advance(60'000);
  report_all(GroupState::ready);
  CHECK(planned().size() == size);
}

TEST_CASE_METHOD(LargeFleet, "a scheduler keeps its term while it reads a long queue, or finds that it has lost it") {
  submit(3000);
  REQUIRE(leader.campaign(1s));
  redis.advance(2000);
  SECTION("kept") {
    leader.plan();
    CHECK(!store.lead("standby", 1s));
  }
  SECTION("lost") {
    REQUIRE(store.lead("standby", 1s));
    leader.plan();
    CHECK(!leader.leading());
  }
}

TEST_CASE_METHOD(LargeFleet, "an overview has every group of a large fleet, and one group is always fresh") {
  CHECK(store.overview().groups.size() == size);
  Operations{store.scripts()}.act({"group.drain", "g7"});
  CHECK(store.overview_of("g7").groups.at(0).drained);
  CHECK(store.overview_of("unknown").groups.empty());
  redis.advance(60'000);
  CHECK(std::ranges::count_if(store.overview().groups, &Group::drained) == 1);
}

TEST_CASE_METHOD(LargeFleet, "new weights are rolled out beside all the groups of a large fleet") {
  const auto mismatched = [&] {
    redis.advance(60'000);
    return std::ranges::count_if(store.overview().groups,
                                 [](const Group& group) { return !group.expected_weights.empty(); });
  };
  report(size, GroupState::ready, "new");
  CHECK(mismatched() == 1);
  Operations operations{store.scripts()};
  CHECK(operations.act({"group.roll-out", fmt::format("g{}", size)}) == Verdict::done);
  CHECK(mismatched() == 0);
  CHECK(operations.audit_log({}, 10).size() == 1);
  report(size + 1, GroupState::ready, "m");
  CHECK(mismatched() == 1);
}

TEST_CASE_METHOD(LargeFleet, "a profile's weights make way only when the last of a large fleet has left") {
  constexpr int with_first_weights = 5;
  for (int number = with_first_weights; number < size; ++number) report(number, GroupState::ready, "other");
  for (int number = 0; number < with_first_weights; ++number) {
    CHECK(report(size + number, GroupState::ready, "new").expected_weights == "m");
    store.remove_group(fmt::format("g{}", number));
  }
  CHECK(report(2 * size, GroupState::ready, "new").expected_weights.empty());
}

TEST_CASE_METHOD(LargeFleet, "the figures count every attempt of a large fleet once, on its GPUs or off them") {
  report_all(GroupState::ready);
  submit(size);
  leader.commit(planned());
  redis.advance(2000);
  store.cancel("default", "j7");
  redis.advance(1000);
  CHECK(Operations{store.scripts()}.figures().tallies["gpu_seconds"]["default "] == 3 * size - 1);
}

TEST_CASE_METHOD(LargeFleet, "a few sweeps remove all the silent groups of a large fleet") {
  redis.advance(45'000);
  for (int number = 0; number < size; number += 2) report(number, GroupState::ready);
  for (int sweep = 0; sweep < 6; ++sweep) store.sweep();
  CHECK(store.overview().groups.size() == size / 2);
}

}  // namespace
}  // namespace backlot
