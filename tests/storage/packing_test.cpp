#include <fmt/format.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"
#include "storage/jobs/batch_store.hpp"
#include "storage/jobs/idempotency.hpp"
#include "storage/jobs/invariants.hpp"
#include "storage/jobs/operations.hpp"
#include "storage/jobs/outbox.hpp"
#include "storage/jobs/packer.hpp"
#include "storage/redis/pack_dictionary.hpp"
#include "storage/redis/packs.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/redis/test_redis.hpp"

namespace backlot::test {
namespace {

using namespace std::chrono_literals;
using Ids = std::vector<std::string>;

struct Packing {
  TestRedis redis;
  JobStore store = redis.store(10s);
  Term term = store.lead("scheduler", 1000h).value();
  Operations operations{store.scripts()};
  Outbox outbox{store.scripts()};
  NewJob job{
      .request = {.tenant = "a", .profile = "h3", .family = "h3", .spec = {"a ball", {64, 64}, 124, 4, INT64_MAX}},
      .work = {562, 4, 124}};

  Packing() { store.sweep(); }
  ~Packing() {
    for (const std::string& finding : audit(store, nullptr)) FAIL_CHECK(finding);
  }

  static std::string id_of(int number) { return fmt::format("video_{:032}", number); }
  static Rendered video_of(const Lease& lease) { return {{attempt_key(lease, "video.mp4"), 1, sha256_hex(lease.job)}}; }

  void submit(const std::string& id) {
    job.id = id;
    REQUIRE(store.submit(job, {}).verdict == Verdict::done);
  }
  void cancel(const std::string& id) {
    submit(id);
    store.cancel(job.request.tenant, id);
  }
  Lease render(const std::string& id) {
    submit(id);
    const GroupReport group{.id = "g", .profile = "h3", .state = GroupState::ready, .ranks = {{}}, .model = {{"m"}}};
    store.report_group(group, "", "");
    REQUIRE(store.commit(term, Grant{id, 1, "g"}) == Verdict::done);
    Lease lease = store.report_group(group, "", "").job.value().status.lease();
    REQUIRE(store.publish(lease, video_of(lease), {}) == Verdict::done);
    return lease;
  }
  int pack(PackingPolicy policy = {.spared = 0}) {
    int packed = 0;
    while (const int some = pack_some_jobs(store.scripts(), policy)) packed += some;
    return packed;
  }
  Json shown(const std::string& id) {
    return {store.find("a", id).job.value(), store.history(id), operations.webhook_target(id), operations.find({id})};
  }
  Ids listed(PageRequest wanted) {
    Ids ids;
    for (bool more = true; more; wanted.after = ids.empty() ? "" : ids.back()) {
      const JobPage page = store.list("a", wanted);
      for (const Job& each : page.jobs) ids.push_back(each.status.id);
      more = page.more;
      CHECK((!more || std::ssize(page.jobs) == wanted.limit));
    }
    return ids;
  }
  Ids searched(JobSearch search) {
    Ids ids;
    do {
      const FoundJobs found = operations.search(search, 0s);
      for (const Job& each : found.jobs) ids.push_back(each.status.id);
      CHECK(std::ssize(found.jobs) <= search.limit);
      search.after = found.next;
    } while (!search.after.empty());
    return ids;
  }
  std::size_t keys(const std::string& pattern) { return redis.call({"KEYS", "{backlot}:" + pattern}).items.size(); }
};

TEST_CASE_METHOD(Packing, "packing: a job reads as it did, and only to its tenant") {
  job.request.spec.prompt = std::string{"\"雨\"\0\1\2\\/\n", 11};
  job.request.spec.parameters.set("flow_shift", 0.1 + 0.2);
  job.request.metadata = {{"k", ""}};
  job.webhook = {"http://receiver/", "key", "http://origin"};
  render("done");
  cancel("cancelled");
  submit("long");
  for (int change = 0; change < 250; ++change) operations.act({"job.priority", "long", change % 2 ? "low" : "high"});
  store.cancel("a", "long");
  const Json before{shown("done"), shown("cancelled"), shown("long"), store.list("a", {}).jobs};

  CHECK(pack() == 3);

  CHECK(Json{shown("done"), shown("cancelled"), shown("long"), store.list("a", {}).jobs} == before);
  CHECK(store.cancel("a", "done").job.value().status.state == JobState::succeeded);
  CHECK(store.find("b", "done").verdict == Verdict::missing);
  CHECK(store.remove("b", "done") == Verdict::missing);
  CHECK(store.find_by_video("a", sha256_hex("done")).job.value().status.id == "done");
  CHECK(store.find_by_video("b", sha256_hex("done")).verdict == Verdict::missing);
}

TEST_CASE_METHOD(Packing, "packing: the latest and the recent are spared") {
  for (int number = 0; number < 5; ++number) cancel(id_of(number));
  redis.advance(1000);
  cancel(id_of(5));
  CHECK(pack({.spared = 4}) == 2);
  CHECK(pack({.spared = 0, .age = 1s}) == 3);
}

TEST_CASE_METHOD(Packing, "packing: it begins a day after an upgrade") {
  redis.call({"DEL", "{backlot}:packing_from"});
  cancel("old");
  CHECK(pack() == 0);
  store.sweep();
  redis.advance(86'399'000);
  CHECK(pack() == 0);
  redis.advance(1000);
  CHECK(pack() == 1);
}

TEST_CASE_METHOD(Packing, "packing: keys, reruns and late calls work as before") {
  job.idempotency_key = "key";
  job.digest = std::string(64, 'a') + std::string(64, 'b');
  const Lease lease = render("first");
  pack();
  CHECK(redis.call({"OBJECT", "ENCODING", "{backlot}:job:first"}).text == "listpack");

  CHECK(store.publish(lease, video_of(lease), {}) == Verdict::done);
  CHECK(store.publish({"first", "other"}, video_of({"first", "other"}), {}) == Verdict::stale);
  CHECK(store.sweep().cleanups.at(0).discarded.empty());
  CHECK(store.commit(term, Grant{"first", 1, "g"}) == Verdict::missing);

  CHECK(find_keyed_job(store.scripts(), "a", "key").value().digest == job.digest);
  job.id = "second";
  CHECK(store.submit(job, {}).job.value().status.id == "first");
  job.digest = "other";
  CHECK(store.submit(job, {}).verdict == Verdict::key_reused);

  job.idempotency_key.clear();
  job.request.origin = "first";
  submit("rerun");
  CHECK(store.find("a", "first").job.value().status.repeats == Ids{"rerun"});

  store.remove("a", "first");
  CHECK(keys("idempotency:*") + keys("job:first") + keys("pack:*") + keys("packed_videos:*") == 0);
}

TEST_CASE_METHOD(Packing, "packing: a job that changes meanwhile is read again") {
  cancel("first");
  Json offer = store.scripts().run("jobs_to_pack", {{"spared", 0}, {"age_ms", 0}}).at(0).at("job");
  job.request.origin = "first";
  submit("rerun");
  offer.update({{"bytes", 1}, {"opened_bytes", 1}});
  CHECK(store.scripts().run("pack_jobs", {{"jobs", {offer}}}, "x")["packed"] == 0);
  CHECK(pack() == 1);
}

TEST_CASE_METHOD(Packing, "packing: a webhook is replayed with its first body, even after its job has gone") {
  job.webhook = {.url = "http://receiver/"};
  render("done");
  const std::string body = R"({"a": "\"雨\""})";
  const Webhook first = outbox.claim({}, 1, 1).at(0);
  outbox.body(first, [&](const Json&) { return std::string{body}; });
  outbox.record(first, {.status = 204}, WebhookState::delivered, {});
  pack();
  CHECK(redis.call({"HEXISTS", "{backlot}:webhook:done", "body"}).text == "0");

  CHECK(outbox.find("a", "done", true).value().log.size() == 1);
  if (GENERATE(false, true)) store.remove("a", "done");
  CHECK(outbox.body(outbox.claim({}, 1, 1).at(0), [](const Json&) { return "another"; }) == body);
}

TEST_CASE_METHOD(Packing, "packing: an operator's retry takes a packed job's place in its batch") {
  BatchStore batches{store.scripts()};
  job.request.batch = "b";
  batches.submit({"b", {job}}, {});
  batches.feed({});
  job.request.origin = batches.find("a", "b", 0, 1).items.at(0).video;
  store.cancel("a", job.request.origin);
  CHECK(pack() == 1);
  submit("retry");
  CHECK(batches.find("a", "b", 0, 1).items.at(0).video == "retry");
}

TEST_CASE_METHOD(Packing, "packing: lists and searches miss nothing, wherever the jobs are") {
  Ids failed;
  Ids queued;
  Ids red;
  for (int number = 0; number < 700; ++number) {
    job.request.spec.prompt = number % 50 == 7 ? "a RED ball" : "a ball";
    if (number % 50 == 7) red.insert(red.begin(), id_of(number));
    if (number == 3 || number == 690) {
      submit(queued.emplace_back(id_of(number)));
    } else if (number < 3 || number % 100 == 99) {
      cancel(failed.emplace_back(id_of(number)));
    } else {
      render(id_of(number));
    }
  }
  store.remove("a", id_of(10));
  pack({.spared = 120});

  CHECK(listed({.limit = 100}).size() == 699);
  CHECK(listed({.limit = 2, .ascending = true, .status = "failed"}) == failed);
  CHECK(listed({.limit = 100, .ascending = true, .status = "queued"}) == queued);
  std::ranges::reverse(failed);
  CHECK(listed({.limit = 4, .status = "failed"}) == failed);
  CHECK(listed({.limit = 1, .status = "queued"}) == Ids{queued[1], queued[0]});
  CHECK(searched({.fields = {{"state", "cancelled"}}, .limit = 3}) == failed);
  CHECK(searched({.text = "red B", .limit = 3}) == red);
  CHECK(searched({.text = id_of(5)}) == Ids{id_of(5)});
  CHECK(searched({.fields = {{"tenant", "b"}}}).empty());

  // The jobs that it has seen are packed behind it.
  const FoundJobs first = operations.search({.text = "red", .limit = 1}, 1h);
  pack();
  CHECK(searched({.text = "red", .after = first.next}) == Ids(red.begin() + 1, red.end()));

  // Two slices of the tenant's jobs, the live ones, and a slice of those.
  redis.call({"CONFIG", "RESETSTAT"});
  store.list("a", {.status = "in_progress"});
  CHECK_THAT(redis.call({"INFO", "commandstats"}).text, ContainsSubstring("cmdstat_zrevrangebylex:calls=2,"));
}

TEST_CASE_METHOD(Packing, "packing: retention removes packed jobs in their time, and leaves nothing") {
  for (int number = 0; number < 150; ++number) {
    if (number == 100) redis.advance(1000);
    number % 2 ? cancel(id_of(number)) : void(render(id_of(number)));
  }
  pack();
  const auto sweep = [&] {
    for (Sweep found{.more = true}; found.more;) {
      found = store.sweep(1s);
      for (const PendingCleanup& cleanup : found.cleanups) store.finish_cleanup(cleanup);
    }
  };
  sweep();
  CHECK(listed({}).size() == 50);
  CHECK(store.find("a", id_of(99)).verdict == Verdict::expired);
  redis.advance(1000);
  sweep();
  CHECK(keys("job:*") + keys("pack:*") + keys("packs") + keys("packed_videos:*") + keys("packed_failures:*") == 0);
}

TEST_CASE_METHOD(Packing, "packing: the audit notices a job that has lost its place") {
  render("done");
  pack();
  const std::string place = redis.call({"HGET", "{backlot}:job:done", "place"}).text;
  redis.call({"HDEL", "{backlot}:job:done", "place"});
  CHECK(audit(store, nullptr) == Ids{"done: the indexes disagree with its state"});
  redis.call({"HSET", "{backlot}:job:done", "place", place});
}

TEST_CASE("packing: the dictionary is the one that stored packs were made with") {
  CHECK(sha256_hex(pack_dictionary) == "20e1b9d516615c0eb9fcff4f4ec8af74dd6a98603da3c1e545a83c7e3b54d813");
}

TEST_CASE("packing: a pack that was cut short is an error") {
  const std::string pack = make_pack("1\n[2]\n");
  CHECK(with_packs_opened(fmt::format("\1{}:{}\0022", pack.size(), pack)) == "[2]");
  CHECK_THROWS_WITH(with_packs_opened(fmt::format("\1{}:{}\0022", 2, pack.substr(0, 2))), ContainsSubstring("damaged"));
}

}  // namespace
}  // namespace backlot::test
