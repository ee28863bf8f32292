// No script may do much more than its budget, whatever is stored, and its caller must still get everything.

#include <fmt/format.h>

#include "scheduler/base/json.hpp"
#include "storage/jobs/batch_store.hpp"
#include "storage/jobs/invariants.hpp"
#include "storage/jobs/kept_objects.hpp"
#include "storage/jobs/key_store.hpp"
#include "storage/jobs/listing.hpp"
#include "storage/jobs/operations.hpp"
#include "storage/jobs/outbox.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/redis/test_redis.hpp"

namespace backlot::test {
namespace {

/// Goes into every script, and fails one that has read too much. It owes nothing to the scripts' own accounts.
constexpr const char* meter = R"(
local real, bytes_read, commands = redis, 0, 0
local function size_of(reply)
  if type(reply) ~= 'table' then return type(reply) == 'string' and #reply or 0 end
  local size = 0
  for _, item in ipairs(reply) do size = size + 20 + size_of(item) end
  return size
end
local redis = setmetatable({call = function(...)
  local reply = real.call(...)
  bytes_read, commands = bytes_read + size_of(reply), commands + 1
  if bytes_read > 900000 or commands > 5000 then error({err = ARGV[1] .. ' did too much'}) end
  return reply
end}, {__index = real})
local RECORD_VERSION =)";

struct Metered {
  TestRedis redis;
  JobStore store = redis.store(std::chrono::seconds{10}, "local RECORD_VERSION =", meter);
  JobStore unmetered = redis.store(std::chrono::seconds{10});
  Operations operations{store.scripts()};
  BatchStore batches{store.scripts()};
  Outbox outbox{store.scripts()};
  /// JSON has six bytes for each of its characters.
  NewJob job{.request = {.tenant = "a", .profile = "h3", .spec = {std::string(60'000, '\1'), {64, 64}, 124, 4}},
             .work = {562, 4, 124}};

  ~Metered() {
    for (const std::string& finding : audit(unmetered, nullptr)) FAIL_CHECK(finding);
  }

  std::vector<std::string> submit(int count) {
    std::vector<std::string> ids;
    for (int number = 0; number < count; ++number) {
      job.id = ids.emplace_back(fmt::format("j{:04}", number));
      REQUIRE(store.submit(job, {}).verdict == Verdict::done);
    }
    return ids;
  }

  static void add_ids(std::vector<std::string>& ids, const std::vector<Job>& jobs) {
    for (const Job& each : jobs) ids.push_back(each.status.id);
  }

  static std::map<std::string, std::string> largest_metadata() {
    std::map<std::string, std::string> metadata;
    for (int pair = 0; pair < 16; ++pair) metadata[std::to_string(pair)] = std::string(512, '\1');
    return metadata;
  }
};

TEST_CASE_METHOD(Metered, "budget: pages of huge jobs are short, and miss none") {
  const std::vector<std::string> ids = submit(14);
  PageRequest wanted{.limit = 100, .ascending = true};
  wanted.status = GENERATE(std::optional<std::string>{}, std::optional<std::string>{"queued"});
  std::vector<std::string> listed;
  int pages = 0;
  for (bool more = true; more; ++pages) {
    const JobPage page = store.list("a", wanted);
    add_ids(listed, page.jobs);
    wanted.after = listed.back();
    more = page.more;
  }
  CHECK(listed == ids);
  CHECK(pages == 2);
}

TEST_CASE_METHOD(Metered, "budget: a page of ordinary jobs is whole, however many calls it takes") {
  job.request.spec.prompt = std::string(12'000, 'a');
  submit(101);
  const JobPage page = store.list("a", {.limit = 100});
  CHECK(page.jobs.size() == 100);
  CHECK(page.more);
  CHECK_FALSE(store.list("a", {.after = "j0100", .limit = 100}).more);
}

TEST_CASE_METHOD(Metered, "budget: a filter goes through huge jobs") {
  submit(6);
  JobCards cards{store.scripts()};
  JobListing listing{store.scripts(), "a", {}, {.words = {"\1"}}, cards};
  CHECK(listing.read_until(std::chrono::steady_clock::time_point::max()));
  CHECK(listing.page().jobs.size() == 6);
}

TEST_CASE_METHOD(Metered, "budget: operators find all huge jobs") {
  std::vector<std::string> ids = submit(4);
  std::ranges::reverse(ids);
  std::vector<std::string> found;
  add_ids(found, operations.find(ids));
  CHECK(found == ids);
  found.clear();
  add_ids(found, operations.search({.limit = 100}, std::chrono::hours{1}).jobs);
  CHECK(found == ids);
}

TEST_CASE_METHOD(Metered, "budget: takes that are too large together are refused whole") {
  std::vector<NewJob> takes(5, job);
  for (int number = 0; NewJob & take : takes) take.id = std::to_string(number++);
  CHECK_THROWS_WITH(store.submit_takes(takes, {}), ContainsSubstring("Shorten the prompts"));
  CHECK(store.overview().waiting == 0);
}

TEST_CASE_METHOD(Metered, "budget: a batch of huge requests is fed, cancelled and taken apart") {
  job.request.batch = "b";
  job.webhook = {.url = "http://receiver"};
  REQUIRE(batches.submit({"b", std::vector(6, job)}, {}).batch);
  while (batches.feed({})) {
  }
  CHECK(store.overview().waiting == 6);

  SECTION("by its caller") { batches.change("a", "b", "cancel"); }
  SECTION("by a feeder, if its caller dies") {
    CHECK(store.scripts().run("change_batch", {{"batch", "b"}, {"change", "cancel"}}).contains("more"));
    CHECK(batches.change("a", "b", "retry").verdict == Verdict::stale);
    while (batches.feed({})) {
    }
  }
  const Batch batch = batches.find("a", "b").batch.value();
  CHECK((batch.cancelled == 6 && batch.ended_at > 0));
  CHECK(store.overview().waiting == 0);

  batches.change("a", "b", "delete");
  while (batches.tidy({})) {
  }
  CHECK(redis.call({"KEYS", "{backlot}:batch*:*"}).items.empty());
}

TEST_CASE_METHOD(Metered, "budget: batches with the largest metadata are all listed, and all fed") {
  job.request.spec.prompt = "a ball";
  for (int number = 10; number < 35; ++number) {
    job.request.batch = fmt::format("b{}", number);
    REQUIRE(batches.submit({job.request.batch, {job}, largest_metadata()}, {}).batch);
  }
  CHECK(batches.list("a", {.limit = 100}).size() == 25);
  CHECK(batches.list(std::nullopt, {.limit = 24}).size() == 24);
  while (batches.feed({})) {
  }
  CHECK(store.overview().waiting == 25);
}

TEST_CASE_METHOD(Metered, "budget: webhooks with long addresses are all listed, claimed and renewed") {
  job.request.spec.prompt = "a ball";
  job.webhook = {.url = "http://receiver/" + std::string(8000, '/')};
  const std::vector<std::string> ids = submit(60);
  for (const std::string& id : ids) store.cancel("a", id);
  CHECK(outbox.list({.limit = 59}).size() == 59);
  CHECK(outbox.claim({}, 100, 20).size() == 20);
  const std::vector sending(ids.begin(), ids.begin() + 20);
  for (int round = 0; round < 2; ++round) {
    redis.advance(6000);
    CHECK(outbox.claim(sending, 100, 20).empty());
  }
  CHECK(outbox.claim({}, 100, 100).size() == 40);
}

TEST_CASE_METHOD(Metered, "budget: a long history is read whole") {
  job.request.spec.prompt = "a ball";
  submit(1);
  for (int change = 0; change < 400; ++change) operations.act({"job.priority", job.id, change % 2 ? "low" : "high"});
  const std::vector<JobEvent> history = store.history(job.id);
  CHECK(history.size() == 401);
  CHECK(history.back().number == 401);
}

TEST_CASE_METHOD(Metered, "budget: thousands of tenants' keys and figures are read whole") {
  redis.call({"EVAL", R"(for n = 1, 20000 do
      redis.call('HSET', '{backlot}:tally:gpu_seconds', 'tenant-' .. n .. ' key_0123456789ab', n)
      if n <= 2000 then redis.call('HSET', '{backlot}:keys', n, cjson.encode({id = 'k' .. n, name = ('n'):rep(500)})) end
    end)",
              "0"});
  CHECK(KeyStore{store.scripts()}.list().keys.size() == 2000);
  const auto users = operations.figures().tallies.at("gpu_seconds");
  CHECK(users.size() == 20'000);
  CHECK(users.at("tenant-7 key_0123456789ab") == 7);
}

TEST_CASE_METHOD(Metered, "budget: an unused LoRA is let go without reading the queue") {
  redis.call({"ZADD", "{backlot}:lora_use", "1", "digest"});
  redis.call({"HSET", "{backlot}:lora_files", "digest", "loras/1/file"});
  job.request.spec.prompt = "a ball";
  job.request_id = std::string(10'000, 'r');  // Stands for a long queue.
  submit(100);
  CHECK(doomed_objects(store.scripts(), {}) == std::vector<std::string>{"loras/1/file"});
}

}  // namespace
}  // namespace backlot::test
