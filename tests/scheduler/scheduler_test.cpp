#include "scheduler/policy/scheduler.hpp"

#include "tests/scheduler/floor.hpp"
#include "tests/support/catch.hpp"

namespace backlot::test {
namespace {

TEST_CASE("jobs go by priority and then by age") {
  Floor floor;
  floor.submit("l", Priority::low);
  floor.submit("1");
  floor.submit("2");
  floor.submit("h", Priority::high);
  CHECK(floor.run(4) == "h12l");
}

TEST_CASE("a job whose priority is changed leaves its old place, and keeps its age") {
  Floor floor;
  floor.submit("1", Priority::low).created_at = 5;
  floor.submit("2");
  floor.submit("3");
  floor.submit("4");
  floor.jobs["1"].priority = Priority::normal;
  floor.jobs["2"].priority = Priority::low;
  floor.jobs["4"].priority = Priority::high;
  floor.sync({floor.jobs["1"], floor.jobs["2"], floor.jobs["4"]});

  std::vector<std::tuple<Priority, int, Instant>> backlogs;
  for (const Backlog& backlog : floor.scheduler.forecast().backlogs) {
    backlogs.emplace_back(backlog.priority, backlog.waiting, backlog.oldest);
  }
  CHECK(backlogs == decltype(backlogs){{Priority::low, 1, 0}, {Priority::normal, 2, 5}, {Priority::high, 1, 0}});
  CHECK(floor.run(4) == "4132");
  CHECK(floor.scheduler.forecast().places.empty());
}

TEST_CASE("one tenant's thousand jobs do not delay another's first, however long they have waited") {
  Floor floor;
  for (int i = 0; i < 1000; ++i) floor.submit("a" + std::to_string(i));
  floor.run(GENERATE(0, 1, 30));
  floor.submit("b", Priority::normal, "b");
  CHECK(floor.run_next() == "b");
}

TEST_CASE("tenants share seconds, not jobs, and absence earns no credit") {
  Floor floor;
  for (int i = 0; i < 100; ++i) floor.submit("a" + std::to_string(i));
  floor.run(20);
  for (int i = 0; i < 100; ++i) floor.submit("b" + std::to_string(i), Priority::normal, "b", {1000, 30, 124});
  const std::string order = floor.run(40);
  CHECK(std::ranges::count(order, 'b') == 10);
  CHECK(order.find("bb") == std::string::npos);
}

TEST_CASE("a tenant's weight scales its share") {
  Floor floor;
  for (int i = 0; i < 50; ++i) floor.submit("a" + std::to_string(i));
  floor.allowance.weight = 3;
  for (int i = 0; i < 50; ++i) floor.submit("b" + std::to_string(i), Priority::normal, "b");
  CHECK(std::ranges::count(floor.run(40), 'b') == 30);
}

TEST_CASE("a tenant at its limit of running jobs holds up no one, and preempts no one") {
  Floor floor{2};
  floor.allowance.max_running = 1;
  for (int i = 0; i < 1500; ++i) floor.submit("a" + std::to_string(i), Priority::high);
  floor.submit("b", Priority::low, "b");
  CHECK(floor.proposed<Grant>().size() == 2);
  CHECK(floor.start_next().id == "a0");
  CHECK(floor.start_next().id == "b");
  CHECK(floor.scheduler.propose().empty());
}

TEST_CASE("one round shares several idle groups among tenants") {
  Floor floor{2};
  floor.submit("a1");
  floor.submit("a2");
  floor.submit("b1", Priority::normal, "b");
  floor.submit("b2", Priority::normal, "b");
  const auto grants = floor.proposed<Grant>();
  REQUIRE(grants.size() == 2);
  CHECK(std::set{grants[0].job, grants[1].job} == std::set<std::string>{"a1", "b1"});
  CHECK(grants[0].group != grants[1].group);
}

TEST_CASE("a priority that is passed over gets a turn, which cannot be preempted") {
  Floor floor;
  floor.submit("l1", Priority::low);
  floor.submit("l2", Priority::low);
  for (int i = 0; i < 30; ++i) floor.submit("n" + std::to_string(i));
  CHECK(floor.run(14) == "nnnnnnlnnnnnnl");
  CHECK(!floor.jobs["l1"].preemptible);
  CHECK(floor.jobs["n0"].preemptible);
}

TEST_CASE("a high job preempts the lowest job that is still denoising") {
  Floor floor{3};
  floor.submit("normal");
  floor.submit("low", Priority::low);
  floor.submit("high", Priority::high);
  for (int i = 0; i < 3; ++i) floor.start_next();
  floor.submit("another normal");
  CHECK(floor.proposed<Preempt>().empty());

  floor.submit("urgent", Priority::high);
  REQUIRE(floor.proposed<Preempt>().size() == 1);
  CHECK(floor.proposed<Preempt>()[0].lease.job == "low");

  SECTION("once") { floor.jobs["low"].preempted = true; }
  SECTION("unless a group is about to come free") { floor.jobs["low"].progress.stage = Stage::decoding; }
  floor.sync({floor.jobs["low"]});
  CHECK(floor.proposed<Preempt>().empty());

  floor.submit("urgent 2", Priority::high);
  floor.submit("urgent 3", Priority::high);
  REQUIRE(floor.proposed<Preempt>().size() == 1);
  CHECK(floor.proposed<Preempt>()[0].lease.job == "normal");
}

TEST_CASE("a retry waits out its backoff, and for a group that has not failed it") {
  Floor floor{2};
  floor.submit("busy");
  floor.start_next();
  JobStatus& retry = floor.submit("retry");
  retry.failed_on = {"g1"};
  retry.not_before = floor.now + 5000;
  floor.sync({retry});
  floor.submit("fresh");
  CHECK(floor.proposed<Grant>().at(0).job == "fresh");
  floor.group("g0").quarantined_until = floor.now + 5000;
  floor.pass(4999);
  CHECK(floor.proposed<Grant>().at(0).job == "fresh");
  floor.pass(1);
  CHECK(floor.proposed<Grant>().at(0).job == "fresh");
  floor.group("g0").quarantined_until = INT64_MAX;
  floor.sync();
  CHECK(floor.proposed<Grant>().at(0).job == "retry");
}

TEST_CASE("only a live, ready group of the job's profile is granted") {
  Floor floor;
  Group& group = floor.group("g0");
  SECTION("silent") { group.deadline = floor.now; }
  SECTION("loading") { group.report.state = GroupState::loading; }
  SECTION("at its bound of sinks") { group.report.state = GroupState::busy; }
  SECTION("another model") { group.report.profile = "other"; }
  floor.submit("job");
  CHECK(floor.proposed<Grant>().empty());
}

TEST_CASE("of two idle groups, the one last heard from is granted") {
  Floor floor{2};
  floor.group("g0").deadline = floor.now + lease / 2;
  floor.submit("job");
  CHECK(floor.proposed<Grant>().at(0).group == "g1");
}

TEST_CASE("a large job waits for a group that has room for it") {
  Floor floor{2};
  floor.group("g0").report.model = {.max_rows = 5000};
  floor.group("g1").report.model = {.max_rows = 2000};
  floor.submit("first");
  floor.start_next();
  floor.submit("large", Priority::normal, "a", {3000, 10, 124});
  CHECK(floor.proposed<Grant>().empty());
  floor.submit("small");
  CHECK(floor.proposed<Grant>().at(0).job == "small");
}

TEST_CASE("a prompt's rows count towards the room that a job needs") {
  Floor floor{2};
  floor.group("g0").report.model = {.max_rows = 3100};
  floor.group("g1").report.model = {.max_rows = 5000};
  floor.submit("wordy", Priority::normal, "a", {.rows = 3000, .steps = 10, .frames = 124, .prompt_rows = 101});
  CHECK(floor.proposed<Grant>().at(0).group == "g1");
}

TEST_CASE("a large job waits while the group that has room is away, and is refused if there is none") {
  Floor floor{2};
  floor.group("g0").report.model = {.max_rows = 2000};
  Group& roomy = floor.group("g1");
  roomy.report.model = {.max_rows = 5000};
  roomy.drained = true;
  floor.submit("large", Priority::normal, "a", {3000, 10, 124});
  CHECK(floor.proposed<Grant>().empty());

  roomy = {.report = {.id = "g1", .profile = "h3", .state = GroupState::loading}, .deadline = INT64_MAX};
  floor.sync();
  CHECK(floor.proposed<Grant>().empty());

  roomy.report.state = GroupState::failed;
  roomy.report.room = {{"h3", 5000}};
  floor.sync();
  CHECK(floor.proposed<Grant>().empty());

  SECTION("because it has died") { roomy.deadline = 0; }
  SECTION("because it has other weights") { roomy.expected_weights = "those of g0"; }
  floor.sync();
  CHECK(floor.proposed<Grant>().at(0).group == "g0");
}

TEST_CASE("a job goes only to a group that has its features, and holds up no other") {
  Floor floor{2};
  JobStatus& job = floor.submit("novel");
  job.needs = {family_feature("h3"), parameter_feature("novelty")};
  floor.sync({job});
  CHECK(floor.proposed<Grant>().empty());
  floor.submit("plain");
  CHECK(floor.start_next().id == "plain");

  floor.group("g1").report.features.insert(parameter_feature("novelty"));
  floor.sync();
  CHECK(floor.start_next().id == "novel");
}

TEST_CASE("after a silence, holders get a lease period before they are expired") {
  Floor floor;
  floor.submit("job");
  JobStatus& job = floor.start_next();
  job.deadline = floor.now + lease;
  floor.now += 3 * lease;
  floor.sync({job});
  floor.pass(lease - 1);
  CHECK(floor.proposed<Expire>().empty());
  floor.pass(1);
  CHECK(floor.proposed<Expire>().at(0).lease == job.lease());
}

}  // namespace
}  // namespace backlot::test
