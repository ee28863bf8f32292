#include <algorithm>

#include "tests/scheduler/floor.hpp"
#include "tests/support/catch.hpp"

namespace backlot::test {
namespace {

TEST_CASE("a group that has turned to another profile turns back for a job that only it has room for") {
  SharedFloor floor{2};
  floor.group("g0").report.model = {.max_rows = 2000};
  floor.group("g1").report.profile = "fast";
  floor.group("g1").report.room = {{"h3", 5000}};
  floor.submit("large", Priority::normal, "a", {3000, 10, 124}).created_at = floor.now;
  floor.sync({floor.jobs["large"]});
  CHECK(floor.proposed<Grant>().empty());

  SECTION("at once if it has nothing to do") {}
  SECTION("after a turn if it has a backlog") {
    floor.group("g0").report.profiles = {"h3"};
    floor.add("f", 50);
    CHECK(floor.proposed<Reload>().empty());
    floor.pass(4 * load);
  }
  Group& roomy = floor.order_reload();
  CHECK(roomy.report.id == "g1");
  CHECK(floor.scheduler.propose().empty());
  floor.load_ordered(roomy);
  CHECK(floor.start_next().id == "large");
  CHECK(roomy.lease);
}

TEST_CASE("a group that has the profile is preferred to a reload, until the backlog outlasts two loads") {
  SharedFloor floor{2};
  floor.group("g1").report.profile = "fast";
  floor.add("f");
  CHECK(floor.proposed<Grant>().at(0).group == "g1");
  floor.run_next();  // From here on a job is known to take 12 s.

  floor.add("f");
  JobStatus& running = floor.start_next();
  running.progress.step = 5;
  floor.sync({running});
  floor.add("f");
  CHECK(floor.scheduler.propose().empty());
  floor.add("f");
  CHECK(floor.order_reload().report.id == "g0");
  CHECK(floor.scheduler.propose().empty());
}

TEST_CASE("a drained group is neither waited for nor reloaded") {
  SharedFloor floor{2};
  floor.group("g0").drained = true;
  floor.group("g0").report.profile = GENERATE("h3", "fast");
  floor.add("f", 1, Priority::high);
  const auto reloads = floor.proposed<Reload>();
  REQUIRE(reloads.size() == 1);
  CHECK(reloads[0].group == "g1");
}

TEST_CASE("one job has one group reloaded, and only a group that offers its profile") {
  SharedFloor floor{3};
  floor.group("g0").report.profiles = {"h3"};
  floor.add("f");
  REQUIRE(floor.proposed<Reload>().size() == 1);
  Group& group = floor.order_reload();
  CHECK(group.report.id == "g1");
  CHECK(floor.scheduler.propose().empty());
  floor.load_ordered(group);
  CHECK(floor.proposed<Grant>().at(0).group == "g1");
}

TEST_CASE("profiles of one priority take turns of four loads, however their jobs are mixed") {
  SharedFloor floor;
  for (int i = 0; i < 10; ++i) {
    for (const char* prefix : {"h", "f", "t"}) floor.add(prefix);
  }
  CHECK(floor.story(17) == "hh>ff>tt>hh>ff>tt");
}

TEST_CASE("a group waits as long as a load takes for more of its profile, except for a higher priority") {
  SharedFloor floor;
  floor.add("h");
  floor.run_next();
  SECTION("the same priority") {
    floor.add("f");
    CHECK(floor.story(7) == ".....>f");
  }
  SECTION("a higher one") {
    floor.add("f", 1, Priority::high);
    CHECK(floor.story(2) == ">f");
  }
  SECTION("or if a lower one would take it meanwhile") {
    floor.add("h", 1, Priority::low);
    floor.add("f");
    CHECK(floor.story(2) == ">f");
  }
}

TEST_CASE("a client that sends one job after another does not starve another profile") {
  SharedFloor floor;
  floor.add("h");
  floor.add("f");
  std::string story;
  for (int i = 0; i < 3; ++i) {
    story += floor.story(1);
    floor.add("h");
  }
  CHECK(story + floor.story(1) == "hh>f");
}

TEST_CASE("a lower priority of another profile ages, and its reload and its job are then left alone") {
  SharedFloor floor;
  floor.add("h", 20, Priority::high);
  floor.add("f", 2);
  CHECK(floor.story(6) == "hhhhhh");
  Group& group = floor.order_reload();
  CHECK(floor.scheduler.propose().empty());
  floor.load_ordered(group);
  JobStatus& aged = floor.start_next();
  CHECK(aged.profile == "fast");
  CHECK(floor.scheduler.propose().empty());
  floor.finish(aged);
  CHECK(floor.story(3) == ">hh");
}

TEST_CASE("a reload is given up for a high job, but not for a normal one") {
  SharedFloor floor;
  floor.add("f", 1, Priority::low);
  floor.order_reload();
  floor.add("h");
  CHECK(floor.scheduler.propose().empty());
  floor.add("t", 1, Priority::high);
  CHECK(floor.order_reload().ordered == "turbo");
  floor.add("f", 1, Priority::high);
  CHECK(floor.scheduler.propose().empty());
}

TEST_CASE("a high job preempts one job of another profile, and has its group reloaded") {
  SharedFloor floor{2};
  floor.add("h", 2);
  floor.start_next();
  JobStatus& victim = floor.start_next();
  floor.add("t");
  CHECK(floor.scheduler.propose().empty());
  floor.add("f", 1, Priority::high);
  REQUIRE(floor.scheduler.propose().size() == 1);
  CHECK(floor.proposed<Preempt>().at(0).lease == victim.lease());

  victim.preempted = true;
  floor.sync({victim});
  CHECK(floor.scheduler.propose().empty());
  victim.state = JobState::waiting;
  victim.on_gpu = false;
  floor.group(victim.group).lease.reset();
  floor.sync({victim});
  REQUIRE(floor.scheduler.propose().size() == 1);
  CHECK(floor.order_reload().ordered == "fast");
  CHECK(floor.scheduler.propose().empty());
}

TEST_CASE("two backlogs come to share the groups evenly") {
  SharedFloor floor{4};
  floor.add("h");
  floor.run_next();
  floor.add("f", 400);
  floor.add("h", 400);
  floor.pass(4 * load);
  for (int i = 0; i < 2; ++i) floor.load_ordered(floor.order_reload());
  floor.pass(4 * load);
  CHECK(floor.proposed<Reload>().empty());
  CHECK(std::ranges::count(floor.groups, "fast", &Group::profile) == 2);
}

}  // namespace
}  // namespace backlot::test
