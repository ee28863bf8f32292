#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "storage/jobs/batch_store.hpp"
#include "storage/jobs/finishing_store.hpp"
#include "storage/jobs/job_news.hpp"
#include "storage/jobs/key_store.hpp"
#include "storage/jobs/outbox.hpp"
#include "storage/jobs/sequence_store.hpp"
#include "storage/jobs/session_store.hpp"
#include "storage/objects/object_names.hpp"
#include "tests/storage/rendering.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/redis/test_redis.hpp"

namespace backlot::test {
namespace {

struct Tenants {
  TestRedis redis;
  JobStore store = redis.store(std::chrono::seconds{10});
  BatchStore batches{store.scripts()};
  QueueLimits limits;
  JobRequest request{.profile = "h3", .spec = {"a ball", {64, 64}, 124, 4}};
  int serial = 1000;

  void make_a_key() { KeyStore{store.scripts()}.create({.id = "key_1", .tenant = "a"}); }

  NewJob new_job(const std::string& tenant) {
    request.tenant = tenant;
    return {.id = tenant + std::to_string(++serial), .request = request, .work = {562, 4, 124}};
  }
  std::string submit(const NewJob& job) {
    redis.advance(1);
    return store.submit(job, limits).job.value().status.id;
  }
  /// Until it is refused.
  std::vector<std::string> flood(const std::string& tenant) {
    std::vector<std::string> ids;
    while (const auto job = store.submit(new_job(tenant), limits).job) ids.push_back(job->status.id);
    return ids;
  }
  Verdict submit_batch(const std::string& tenant, int count) {
    redis.advance(1);
    request.batch = tenant + std::to_string(++serial);
    return batches.submit({request.batch, std::vector(count, new_job(tenant))}, limits).verdict;
  }
};

TEST_CASE_METHOD(Tenants, "shares: a tenant leaves room in the queue, by count and by bytes") {
  if (GENERATE(true, false)) {
    limits.max_jobs = 100;
  } else {
    limits.max_bytes = 100 * std::ssize(to_text(new_job("a").request));
  }
  const std::vector<std::string> alone = flood("a");
  CHECK(alone.size() == 100);
  make_a_key();
  for (std::size_t index = 0; index < 20; ++index) store.cancel("a", alone[index]);
  CHECK(flood("a").size() == 10);
  CHECK(flood("b").size() == 9);
}

TEST_CASE_METHOD(Tenants, "shares: a tenant's batches leave room for another's batches and jobs") {
  make_a_key();
  const bool by_count = GENERATE(true, false);
  limits = by_count ? QueueLimits{.max_jobs = 20} : QueueLimits{.max_bytes = 40'000};
  if (!by_count) flood("a");
  for (int count = 0; count < 200 && submit_batch("a", 1) == Verdict::done; ++count) batches.feed(limits);
  CHECK(submit_batch("b", 1) == Verdict::done);
  request.batch.clear();
  CHECK(store.submit(new_job("b"), limits).verdict == Verdict::done);
}

TEST_CASE_METHOD(Tenants, "shares: a batch is fed at once behind any number of another tenant's") {
  for (int count = 0; count < 100; ++count) submit_batch("a", 1);
  submit_batch("b", 1);
  batches.feed(limits);
  CHECK(!batches.find("b", request.batch, 0, 1).items.at(0).video.empty());
}

TEST_CASE_METHOD(Tenants, "shares: the feeder looks at a sequence at once behind any number of another tenant's") {
  request.plan = SequencePlan{.shots = {{.video = "shot", .spec = request.spec}}};
  for (int count = 0; count < 20; ++count) submit(new_job("a"));
  const std::string id = submit(new_job("b"));
  const std::vector<SequenceView> due = SequenceStore{store.scripts()}.due();
  CHECK(std::ranges::count(due, id, [](const SequenceView& view) { return view.sequence.status.id; }) == 1);
}

TEST_CASE_METHOD(Tenants, "shares: tenants take turns at the finishers") {
  request.formats = {{FileFormat::webm}};
  for (const char* tenant : {"a", "a", "a", "a", "b", "b"}) render_job(store, submit(new_job(tenant)));
  std::string order;
  for (; const auto job = FinishingStore{store.scripts()}.claim(true); redis.advance(1)) order += job->status.id + " ";
  CHECK(order == "a1001 b1005 a1002 b1006 a1003 a1004 ");
}

TEST_CASE_METHOD(Tenants, "shares: a tenant's dead endpoints leave couriers for another's webhook") {
  make_a_key();
  const auto announce = [&](const std::string& tenant, int port) {
    NewJob job = new_job(tenant);
    job.webhook = {fmt::format("http://receiver.test:{}/", port)};
    store.cancel(tenant, submit(job));
    return job.id;
  };
  for (int port = 1; port <= 30; ++port) announce("a", port);
  Outbox outbox{store.scripts()};
  std::vector<std::string> sending;
  for (const Webhook& webhook : outbox.claim({}, 20, 16)) sending.push_back(webhook.job);
  CHECK(sending.size() == 18);

  const std::string id = announce("b", 80);
  const std::vector<Webhook> claimed = outbox.claim(sending, 2, 16);
  REQUIRE(claimed.size() == 1);
  CHECK(claimed.front().job == id);
  redis.advance(1000);
  CHECK(outbox.claim({}, 20, 16).size() == 12);
}

TEST_CASE_METHOD(Tenants, "shares: tenants take turns in the line of live sessions") {
  SessionStore sessions{store.scripts()};
  const std::chrono::seconds hold{10};
  for (const std::string id : {"a4", "a3", "a2", "a1", "b2", "b1", "c1"})
    sessions.create({id, "owner"}, id.substr(0, 1), "secret", "{}", hold);
  sessions.save({"a4", "owner"}, "", SessionNeed::busy, hold);
  sessions.save({"b2", "owner"}, "", SessionNeed::waiting, hold);
  for (int ahead = 0; const char* id : {"a4", "b2", "c1", "a3", "b1", "a2", "a1"})
    CHECK(sessions.line(id).ahead == ahead++);
}

TEST_CASE_METHOD(Tenants, "shares: news of jobs has their states and places") {
  const std::string first = submit(new_job("a")), second = submit(new_job("a"));
  store.remove("a", first);
  const std::vector<JobNews> news = read_news(store.scripts(), {{first}, {second, true}});
  CHECK(news.at(0).deleted);
  CHECK(news.at(1).status.value().id == second);
  CHECK(news.at(1).arrival_position == 1);
  CHECK(store.watch(second).verdict == Verdict::watched);
}

}  // namespace
}  // namespace backlot::test
