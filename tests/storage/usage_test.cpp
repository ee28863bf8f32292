#include "storage/jobs/usage.hpp"

#include "scheduler/base/json.hpp"
#include "storage/jobs/budgets.hpp"
#include "storage/jobs/invariants.hpp"
#include "storage/jobs/key_store.hpp"
#include "storage/jobs/operations.hpp"
#include "storage/jobs/packer.hpp"
#include "storage/objects/object_names.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/redis/test_redis.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;
using std::chrono::sys_days;
using Metadata = std::map<std::string, std::string>;
using Report = std::map<std::string, UsageAmounts>;

constexpr std::int64_t ms_in_a_day = 86'400'000;
constexpr std::int64_t clip_ms = 5167;  // 124 frames.

/// One group of two GPUs. The clock starts on 2027-01-15.
struct Accounts {
  test::TestRedis redis;
  JobStore store = redis.store(10s);
  KeyStore keys{store.scripts()};

  ~Accounts() {
    for (const std::string& finding : audit(store, nullptr)) FAIL_CHECK(finding);
  }

  void submit(const std::string& id, const Metadata& metadata = {}, const std::string& key = {},
              const std::string& tenant = "a") {
    const NewJob job{.id = id,
                     .request = {.tenant = tenant,
                                 .profile = "h3",
                                 .family = "h3",
                                 .spec = {"a", {64, 64}, 124, 4},
                                 .metadata = metadata},
                     .work = {562, 4, 124},
                     .key = key};
    const Verdict verdict = store.submit(job, {}).verdict;
    REQUIRE(verdict == Verdict::done);
  }
  JobStatus status(const std::string& id) { return store.find(std::nullopt, id).job.value().status; }
  Term term() { return store.lead("scheduler", 10s).value(); }

  std::optional<Job> report(const std::string& finished = {}) {
    const GroupReport group{
        .id = "g", .profile = "h3", .state = GroupState::ready, .ranks = {{}, {}}, .model = {{"m"}}};
    return store.report_group(group, "", finished).job;
  }
  Verdict grant(const std::string& id) {
    report();
    return store.commit(term(), Grant{id, status(id).attempts + 1, "g"});
  }
  Lease run_for(const std::string& id, std::int64_t ms) {
    REQUIRE(grant(id) == Verdict::done);
    const Lease lease = report().value().status.lease();
    redis.advance(ms);
    return lease;
  }
  void publish(const Lease& lease) { store.publish(lease, {{attempt_key(lease, "video.mp4")}}, {}); }
  void render(const std::string& id, const Metadata& metadata = {}, const std::string& key = {},
              const std::string& tenant = "a", std::int64_t ms = 500) {
    submit(id, metadata, key, tenant);
    publish(run_for(id, ms));
  }

  void go_to(sys_days day, std::int64_t ms = 0) {
    redis.advance(day.time_since_epoch().count() * ms_in_a_day + ms - redis.now());
  }
  void review() {
    while (review_budgets(store.scripts())) continue;
  }

  /// By the groups' words. Without an end, it has all the time so far.
  Report usage(UsageQuery query = {}) {
    query.now = redis.now();
    if (query.end == sys_days{}) query.end = utc_day(query.now) + std::chrono::days{1};
    Report rows;
    for (const auto& [group, amounts] : read_usage(store.scripts(), query)) {
      std::string name = group.period;
      for (const std::string& word : {group.tenant, group.key, group.model, group.value})
        name += word.empty() ? "" : " " + word;
      rows[name + (group.kind == UsageGroup::Kind::overflow ? " (overflow)" : "")] = amounts;
    }
    return rows;
  }
};

UsageAmounts clips_of(int count) { return {1000 * count, count, 0, clip_ms * count}; }

TEST_CASE_METHOD(Accounts, "usage has each attempt once, however it ends and however often that is said") {
  submit("j", {{"project", "x"}});
  const Lease preempted = run_for("j", 101);
  for (int times = 0; times < 2; ++times) store.end_attempt(preempted, {Blame::dependency, errc::preempted, ""});
  const Lease crashed = run_for("j", 1000);
  for (int times = 0; times < 2; ++times) store.end_attempt(crashed, {Blame::group, errc::rank_died, ""});
  const Lease last = run_for("j", 3000);
  report(last.fence);
  redis.advance(700);  // Its upload needs no GPU.
  for (int times = 0; times < 2; ++times) publish(last);

  submit("failed");
  store.end_attempt(run_for("failed", 20), {Blame::request, errc::too_large, ""});
  submit("deleted");
  const Lease deleted = run_for("deleted", 7);
  store.remove("a", "deleted");
  publish(deleted);

  CHECK(status("j").gpu_seconds == 8.202);
  CHECK(usage({.by_metadata = "project"}) == Report{{"2027-01 x", {8202, 1, 0, clip_ms}}, {"2027-01", {54, 0, 1, 0}}});
}

TEST_CASE_METHOD(Accounts, "usage of a lost worker ends with its lease, however late that is noticed") {
  submit("j");
  const Lease lease = run_for("j", 4000);
  store.renew(lease, {}, 1);
  redis.advance(7 * ms_in_a_day);
  const auto metric = [&] { return Operations{store.scripts()}.figures().tallies["gpu_seconds"]["a "]; };
  CHECK(metric() == 28);
  REQUIRE(store.commit(term(), Expire{lease}) == Verdict::done);
  CHECK(metric() == 28);
  CHECK(status("j").gpu_seconds == 28);
  CHECK(usage() == Report{{"2027-01", {28'000}}});
}

TEST_CASE_METHOD(Accounts, "usage outlives packing, deletion and expiry") {
  store.sweep();
  for (const char* id : {"1", "2"}) render(id, {{"project", "x"}});
  redis.advance(1000);
  REQUIRE(pack_some_jobs(store.scripts(), {.spared = 0, .age = 0ms}) == 2);
  store.remove("a", "1");
  store.sweep(1ms);
  REQUIRE(store.find("a", "2").verdict == Verdict::expired);
  CHECK(usage({.by_metadata = "project"}) == Report{{"2027-01 x", clips_of(2)}});
}

TEST_CASE_METHOD(Accounts, "usage is grouped by any of its parts, within the days that are asked for") {
  render("1", {{"project", "x"}, {"user", "u"}}, "k1");
  render("2", {{"project", "x"}}, "k2");
  redis.advance(ms_in_a_day);
  render("3", {{"project", "y"}, {"user", ""}}, "k1");
  render("4", {}, "", "b");

  CHECK(usage({.by_tenant = true}) == Report{{"2027-01 a", clips_of(3)}, {"2027-01 b", clips_of(1)}});
  CHECK(usage({.tenant = "a", .by_key = true, .by_model = true}) ==
        Report{{"2027-01 k1 h3", clips_of(2)}, {"2027-01 k2 h3", clips_of(1)}});
  CHECK(usage({.by_day = true, .by_metadata = "project"}) ==
        Report{{"2027-01-15 x", clips_of(2)}, {"2027-01-16 y", clips_of(1)}, {"2027-01-16", clips_of(1)}});
  CHECK(usage({.by_metadata = "user"}) == Report{{"2027-01 u", clips_of(1)}, {"2027-01", clips_of(3)}});
  CHECK(usage({.by_metadata = "unused"}) == Report{{"2027-01", clips_of(4)}});
  const sys_days second = 2027y / 1 / 16;
  CHECK(usage({.end = second, .by_metadata = "project"}) == Report{{"2027-01 x", clips_of(2)}});
  CHECK(usage({.start = second, .tenant = "a", .by_metadata = "project"}) == Report{{"2027-01 y", clips_of(1)}});
}

TEST_CASE_METHOD(Accounts, "usage and budgets follow the calendar") {
  keys.create({.id = "k"}, {.monthly_gpu_seconds = 100});
  for (auto month = 2027y / 2; month < 2102y / 1;
       month += std::chrono::months{month < 2029y / 1 || month >= 2100y / 1 ? 1 : 71 * 12}) {
    const sys_days first = month / 1;
    go_to(first, -1);
    REQUIRE(find_budget(store.scripts(), "k").value().resets_at == redis.now() + 1);
    go_to(first);
    REQUIRE(utc_day(find_budget(store.scripts(), "k").value().resets_at) == (month + std::chrono::months{1}) / 1);
  }
  go_to(2104y / 2 / 29, ms_in_a_day - 501);
  render("leap");
  render("march");
  CHECK(usage({.start = 2104y / 1 / 1, .by_day = true}) ==
        Report{{"2104-02-29", clips_of(1)}, {"2104-03-01", clips_of(1)}});
}

TEST_CASE_METHOD(Accounts, "usage past the limit on values takes no more room, and is in a row of its own") {
  render("first", {{"order", "first"}, {"project", "x"}});
  redis.call({"EVAL", R"(
    for n = 2, 9999 do
      redis.call('HSET', '{backlot}:usage_values:2027-01:a:' .. redis.call('HGET', KEYS[1], 'order'), 'unused' .. n, n)
    end)",
              "1", "{backlot}:usage_names:2027-01:a"});
  render("last", {{"order", "last"}});
  render("over", {{"order", "over"}});
  const auto entries = [&] {
    return redis
        .call({"EVAL", R"(
      local count = 0
      for _, hash in ipairs(redis.call('KEYS', '*:usage*:a*')) do count = count + redis.call('HLEN', hash) end
      return tostring(count))",
               "0"})
        .text;
  };
  const std::string before = entries();
  REQUIRE(std::stoi(before) > 10'000);
  for (const char* id : {"1", "2", "3"}) render(id, {{"order", id}, {"project", "x"}});
  render("again", {{"order", "first"}});
  render("plain");

  CHECK(entries() == before);
  CHECK(usage({.by_metadata = "order"}) == Report{{"2027-01 first", clips_of(2)},
                                                  {"2027-01 last", clips_of(1)},
                                                  {"2027-01 (overflow)", clips_of(4)},
                                                  {"2027-01", clips_of(1)}});
  CHECK(usage({.by_metadata = "project"}) == Report{{"2027-01 x", clips_of(4)}, {"2027-01", clips_of(4)}});
}

TEST_CASE_METHOD(Accounts,
                 "usage past the limit on names, or two years old, is not taken for that of jobs without the name") {
  for (int name = 0; name < 32; ++name) render(std::to_string(name), {{std::to_string(name), "x"}});
  render("over", {{"32", "x"}, {"33", "x"}, {"0", "x"}});
  CHECK(usage({.by_metadata = "32"}) == Report{{"2027-01 (overflow)", clips_of(1)}, {"2027-01", clips_of(32)}});

  go_to(2029y / 1 / 31);
  CHECK(usage({.by_metadata = "0"}) == Report{{"2027-01 x", clips_of(2)}, {"2027-01", clips_of(31)}});
  go_to(2029y / 2 / 1);
  render("later", {{"32", "x"}});
  CHECK(usage({.by_metadata = "0"}) ==
        Report{{"2027-01 (overflow)", clips_of(2)}, {"2027-01", clips_of(31)}, {"2029-02", clips_of(1)}});
  CHECK(usage({.start = 2029y / 1 / 1, .by_metadata = "32"}) == Report{{"2029-02 x", clips_of(1)}});
}

TEST_CASE_METHOD(Accounts, "usage with too many rows is refused, and can be had by month") {
  render("first", {{"order", "first"}});
  for (int day = 1; day <= 10; ++day) {
    redis.call({"EVAL", R"(
      for n = 1, 10000 do
        if n > 1 then redis.call('HSET', KEYS[1], 'order' .. n, n) end
        redis.call('HSET', KEYS[2], cjson.encode({tonumber(ARGV[1]), '', 'h3', n}), '[1,0,0,0]')
      end)",
                "2", "{backlot}:usage_values:2027-01:a:1", "{backlot}:usage_by_value:2027-01:a:1",
                std::to_string(day)});
  }

  CHECK(usage({.end = 2027y / 1 / 11, .by_day = true, .by_metadata = "order"}).size() == 100'000);
  CHECK_THROWS_WITH(usage({.by_day = true, .by_metadata = "order"}), ContainsSubstring("over 100000 rows"));
  CHECK(usage({.by_metadata = "order"}).size() == 10'000);
}

TEST_CASE_METHOD(Accounts, "usage of a whole budget postpones the key's jobs until it is raised or the month ends") {
  keys.create({.id = "k"}, {.monthly_gpu_seconds = 2});
  constexpr int queued = 600;  // More than one script goes through.
  for (int n = 0; n < queued; ++n) submit(std::to_string(n), {}, "k");
  submit("colleague", {}, "other");
  publish(run_for("0", 999));
  require_budget(store.scripts(), "k");
  publish(run_for("1", 1));

  CHECK_THROWS_WITH(submit("new", {}, "k"),
                    ContainsSubstring("2.000 of its 2 GPU-seconds") && ContainsSubstring("2027-02-01T00:00:00Z"));
  submit("1", {}, "k");  // A repeat finds its job.
  CHECK(grant("2") == Verdict::stale);
  CHECK(status("2").warnings.at(0).code == "budget_exceeded");
  review();
  CHECK(store.overview().waiting == 1);
  store.cancel("a", "3");
  CHECK(find_budget(store.scripts(), "k").value().postponed == queued - 3);
  publish(run_for("colleague", 1));

  keys.edit("k", {.monthly_gpu_seconds = 3});
  review();
  CHECK(store.overview().waiting == queued - 3);
  CHECK(status("2").warnings.empty());
  publish(run_for("2", 500));
  go_to(2027y / 2 / 1, -1);
  review();
  CHECK(store.overview().waiting == 0);

  redis.advance(1);
  review();
  CHECK(store.overview().waiting == queued - 4);
  CHECK(store.overview().held == 0);
  publish(run_for("4", 1));
  CHECK(find_budget(store.scripts(), "k").value().used_ms == 2);
}

}  // namespace
}  // namespace backlot
