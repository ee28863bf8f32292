#include "tests/scheduler/floor.hpp"
#include "tests/support/catch.hpp"

namespace backlot::test {
namespace {

TEST_CASE("a group is held for a session until a second after its segment has ended") {
  SharedFloor floor;
  floor.group("g0").report.load_ms = 1;
  floor.session = "s";
  floor.add("h", 1, Priority::high);
  floor.session.clear();
  JobStatus& segment = floor.start_next();
  const auto [waiting, priority] = GENERATE(table<std::string, Priority>(
      {{"h", Priority::low}, {"h", Priority::normal}, {"f", Priority::normal}, {"f", Priority::high}}));
  floor.add(waiting, 1, priority);
  segment.on_gpu = false;
  floor.group("g0").lease.reset();
  floor.sync({segment});
  floor.pass(3 * ageing);
  CHECK(floor.scheduler.propose().empty());

  SECTION("published") { floor.finish(segment); }
  SECTION("deleted") { floor.scheduler.forget(segment.id); }
  floor.pass(999);
  CHECK(floor.scheduler.propose().empty());
  floor.pass(1);
  CHECK(floor.scheduler.propose().size() == 1);
}

TEST_CASE("a group is not held for a session that may not have high priority") {
  Floor floor{1};
  floor.session = "s";
  floor.submit("first segment", Priority::normal);
  floor.run_next();
  floor.submit("second segment", Priority::normal);
  CHECK(floor.scheduler.propose().size() == 1);
}

TEST_CASE("a job that has aged behind one session goes before the next session") {
  Floor floor{1};
  floor.submit("patient", Priority::normal);
  floor.session = "s";
  floor.submit("first segment", Priority::high);
  JobStatus& segment = floor.start_next();
  floor.pass(ageing);
  floor.finish(segment);
  SECTION("but not before that session's next segment") {
    floor.submit("second segment", Priority::high);
    CHECK(floor.start_next().id == "second segment");
  }
  SECTION("when the hold has ended") {
    floor.session = "another";
    floor.submit("its first segment", Priority::high);
    CHECK(floor.scheduler.propose().empty());
    floor.pass(1000);
    CHECK(floor.start_next().id == "patient");
  }
}

TEST_CASE("a session keeps to its group, which another high job takes last") {
  Floor floor{2};
  floor.session = "s";
  floor.submit("first segment", Priority::high);
  const std::string held = floor.jobs[floor.run_next()].group;
  floor.group(held).deadline = GENERATE(INT64_MAX - 1, INT64_MAX);
  SECTION("the session") {
    floor.submit("second segment", Priority::high);
    CHECK(floor.start_next().group == held);
  }
  SECTION("others") {
    floor.session.clear();
    floor.submit("one", Priority::high);
    floor.submit("two", Priority::high);
    CHECK(floor.start_next().group != held);
    CHECK(floor.start_next().group == held);
  }
}

}  // namespace
}  // namespace backlot::test
