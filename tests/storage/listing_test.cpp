#include "storage/jobs/listing.hpp"

#include <random>

#include <fmt/format.h>

#include "scheduler/base/json.hpp"
#include "storage/jobs/job_text.hpp"
#include "storage/jobs/operations.hpp"
#include "storage/jobs/packer.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/redis/test_redis.hpp"

namespace backlot::test {
namespace {

constexpr Instant listing_hour = 3'600'000;

struct Listing {
  using Ids = std::vector<std::string>;

  TestRedis redis;
  JobStore store = redis.store(std::chrono::seconds{10});
  JobCards cards{store.scripts()};
  NewJob job{.request = {.tenant = "a", .profile = "h3", .family = "h3", .spec = {"a ball", {64, 64}, 124, 4}},
             .work = {562, 4, 124}};
  int submitted = 0;

  Listing() { store.sweep(); }

  /// `lag` is how long before its record the job got its id.
  std::string submit(Instant lag = 0) {
    job.id = fmt::format("video_{:014x}{:018}", 1000 * (redis.now() - lag), ++submitted);
    REQUIRE(store.submit(job, {}).verdict == Verdict::done);
    return job.id;
  }
  void pack() {
    while (pack_some_jobs(store.scripts(), {.spared = 0}) > 0) continue;
  }

  /// As a client that pages by the last job. `in_haste`, as one that gives each call no time and pages by `reached`.
  Ids listed(const JobFilter& filter, PageRequest wanted = {}, bool in_haste = false) {
    using Time = std::chrono::steady_clock::time_point;
    Ids ids;
    while (true) {
      JobListing listing{store.scripts(), job.request.tenant, wanted, filter, cards};
      const bool is_complete = listing.read_until(in_haste ? Time::min() : Time::max());
      for (const Job& each : listing.page().jobs) ids.push_back(each.status.id);
      if (is_complete && !listing.page().more) return ids;
      if (is_complete) REQUIRE(std::ssize(listing.page().jobs) == wanted.limit);
      if (!is_complete) REQUIRE(listing.reached() != wanted.after);
      wanted.after = is_complete ? ids.back() : listing.reached();
    }
  }
  Ids with_words(const std::string& query) {
    const std::string text = folded(query);
    const auto words = distinct_words(text);
    return listed({.words = {words.begin(), words.end()}});
  }
  bool asks_redis(JobCards& of, const std::string& tenant, const Ids& ids) {
    redis.call({"CONFIG", "RESETSTAT"});
    of.of(tenant, ids);
    return redis.call({"INFO", "commandstats"}).text.find("cmdstat_eval") != std::string::npos;
  }
};

TEST_CASE_METHOD(Listing, "listing: filters find what a look at every job would") {
  constexpr int count = 720;  // Enough for a list by status to take its shortcut.
  std::mt19937 random{1};
  const Instant start = redis.now();
  struct Made {
    std::string id, profile, status;
    bool is_red, is_marked;
    Instant at;
  };
  std::vector<Made> made;
  for (int number = 0; number < count; ++number) {
    const bool is_red = random() % 9 == 0;
    const bool is_marked = random() % 3 == 0;
    job.request.profile = random() % 4 == 0 ? "fast-h3" : "h3";
    job.request.spec.prompt = is_red ? "a RED ball" : "a ball";
    job.request.metadata = {{"scene", is_marked ? "1" : "12"}};
    const bool ends = random() % 20 != 0;
    made.push_back({submit(), job.request.profile, ends ? "failed" : "queued", is_red, is_marked, redis.now()});
    if (ends) store.cancel("a", job.id);
    if (number == count - 50) pack();
    redis.advance(listing_hour);
  }

  for (int trial = 0; trial < 40; ++trial) {
    JobFilter filter;
    PageRequest wanted{.limit = 30, .ascending = random() % 2 == 0};
    if (random() % 3 == 0) wanted.status = random() % 2 ? "failed" : "queued";
    if (random() % 4 != 0) filter.words = {"red", "ball"};
    if (random() % 2 == 0) filter.profile = "fast-h3";
    if (random() % 2 == 0) filter.metadata = {{"scene", "1"}};
    if (random() % 4 == 0) filter.created_from = start + listing_hour * (random() % (count / 2));
    if (random() % 4 == 0) filter.created_before = start + listing_hour * (count - random() % (count / 2));
    Ids expected;
    for (const Made& each : made) {
      if (each.status == wanted.status.value_or(each.status) && (each.is_red || filter.words.empty()) &&
          (each.profile == filter.profile || filter.profile.empty()) && (each.is_marked || filter.metadata.empty()) &&
          each.at >= filter.created_from.value_or(0) && each.at < filter.created_before.value_or(INT64_MAX)) {
        expected.push_back(each.id);
      }
    }
    if (!wanted.ascending) std::ranges::reverse(expected);
    CAPTURE(trial);
    CHECK(listed(filter, wanted, trial % 2 == 1) == expected);
  }
}

TEST_CASE_METHOD(Listing, "listing: words are found in any case and script, and are never patterns") {
  job.request.spec.prompt = "ΟΔΌΣ Straße İzmir CAFÉ 雨の街 ＡＢＣ 100% \"a.b\"" + std::string(1, '\0') + "\tend";
  job.request.metadata = {{"client", "Ærø"}};
  const std::string found = submit();
  job.request.spec.prompt = "cafe axb 100";
  job.request.metadata = {};
  job.request.plan = {.shots = {{.spec = {"The MÖWE lands"}}}};
  const std::string sequence = submit();
  if (GENERATE(false, true)) {
    store.cancel("a", found);
    pack();
  }

  for (const std::string query :
       {"οδός", "STRASSE", "izmir", "cafe\u0301", "街\u3000雨", "abc", "100%", "\"a.b\"", "END ærØ"}) {
    CAPTURE(query);
    CHECK(with_words(query) == Ids{found});
  }
  for (const std::string query : {"a.b axb", "a.*b", "client", "%d", "endærø"}) CHECK(with_words(query).empty());
  CHECK(with_words("möwe cafe") == Ids{sequence});
  CHECK(with_words(found) == Ids{found});
  for (const std::string text : {"strasse İZMIR", "ærø", "οδός"}) {
    CHECK(Operations{store.scripts()}.search({.text = text}, std::chrono::hours{1}).jobs.size() == 1);
  }
}

TEST_CASE("listing: a prompt is found by what its client wrote, too") {
  JobRequest request{.spec = {"Long"}, .original_prompt = "Short"};
  request.plan = {.shots = {{.spec = {"Shot"}, .original_prompt = "Idea"}}};
  CHECK(searched_text(request) == "long\nshort\nshot\nidea\n");
}

TEST_CASE_METHOD(Listing, "listing: a date is that of a job's record, though its id may be hours off") {
  redis.advance(100 * listing_hour);
  const Ids ids{submit(23 * listing_hour), submit(-23 * listing_hour)};
  CHECK(listed({.created_from = redis.now(), .created_before = redis.now() + 1}, {.ascending = true}) == ids);
  CHECK(listed({.created_from = redis.now() + 1}).empty());
  CHECK(listed({.created_before = redis.now()}).empty());
}

TEST_CASE_METHOD(Listing, "listing: kept cards show no deleted job, hide no new one, and stay with their tenant") {
  const Ids ids{submit(), submit(), submit()};
  REQUIRE(with_words("ball").size() == 3);
  CHECK_FALSE(asks_redis(cards, "a", ids));

  store.remove("a", ids[1]);
  const std::string latest = submit();

  CHECK(with_words("ball") == Ids{latest, ids[2], ids[0]});
  CHECK(listed({.words = {"ball"}}, {.after = ids[1]}) == Ids{ids[0]});
  CHECK(JobCards{store.scripts()}.of("a", ids)[1] == nullptr);
  job.request.tenant = "b";
  CHECK(with_words("ball").empty());
}

TEST_CASE_METHOD(Listing, "listing: when cards are too many, the largest tenant's oldest go") {
  job.request.spec.prompt = std::string(10'000, 'a');
  const Ids modest{submit()};
  job.request.tenant = "b";
  const Ids many{submit(), submit(), submit(), submit()};
  JobCards few{store.scripts(), 35'000};
  few.of("a", modest);

  CHECK(std::ranges::count(few.of("b", many), nullptr) == 0);

  CHECK_FALSE(asks_redis(few, "a", modest));
  CHECK(asks_redis(few, "b", {many[1]}));
  CHECK_FALSE(asks_redis(few, "b", {many[2], many[3]}));
}

}  // namespace
}  // namespace backlot::test
