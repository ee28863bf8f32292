#include <cstdlib>

#include <fmt/format.h>

#include "tests/simulation/simulator.hpp"
#include "tests/support/catch.hpp"

namespace backlot::test {
namespace {

std::uint64_t setting(const char* variable, std::uint64_t otherwise) {
  const char* value = std::getenv(variable);
  return value ? std::stoull(value) : otherwise;
}

JobStore simulated_store(TestRedis& redis, const std::string& cut = {}, const std::string& paste = {}) {
  return redis.store(simulated_lease, cut, paste, true);
}

TEST_CASE("the promise holds under every seed") {
  const std::uint64_t first = setting("SIMULATION_FIRST_SEED", 0);
  const std::uint64_t seeds = setting("SIMULATION_SEEDS", 1000);
  TestRedis redis;
  JobStore store = simulated_store(redis);
  std::map<std::string, int> counts;
  for (std::uint64_t seed = first; seed < first + seeds; ++seed) {
    const SimulationResult result = simulate(redis, store, seed);
    INFO("SIMULATION_FIRST_SEED=" << seed << " SIMULATION_SEEDS=1 replays this: " << result.trace);
    CAPTURE(result.findings);
    REQUIRE(result.findings.empty());
    for (const auto& [name, count] : result.counts) counts[name] += count;
  }

  if (seeds < 1000) return;
  // A fault that never fired tested nothing.
  for (const char* outcome :
       {"handed_back: preempted", "handed_back: not_delivered", "retried: worker_lost", "failed: rank_died",
        "cancelled: cancelled", "queue full", "reloaded", "reprioritised", "paused", "released: worker_lost",
        "sequence succeeded", "sequence failed", "retake succeeded", "unconfirmed"}) {
    counts.try_emplace(outcome, 0);
  }
  for (const auto& [name, count] : counts) {
    fmt::print("{:>8}  {}\n", count, name);
    CHECK(count > 0);
  }
}

TEST_CASE("the promise holds when the scheduler reads groups as it would those of a large fleet, with no hints") {
  TestRedis redis;
  JobStore store = simulated_store(redis, "fleet.size <= GROUPS_AT_ONCE", "false");
  for (std::uint64_t seed = 0; seed < setting("SIMULATION_SEEDS", 1000) / 20; ++seed) {
    const SimulationResult result = simulate(redis, store, seed);
    CAPTURE(seed, result.findings);
    REQUIRE(result.findings.empty());
  }
}

TEST_CASE("a seed replays exactly") {
  TestRedis redis;
  JobStore store = simulated_store(redis);
  const std::string trace = simulate(redis, store, 7).trace;
  CHECK(simulate(redis, store, 8).trace != trace);
  TestRedis other_redis;
  JobStore other_store = simulated_store(other_redis);
  CHECK(simulate(other_redis, other_store, 7).trace == trace);
}

TEST_CASE("taking a check out of the scripts is noticed", "[mutants]") {
  const auto [cut, paste, expected] = GENERATE(table<std::string, std::string, std::string>({
      {"job.fence == args.lease.fence", "job.fence", "did not bear the current fence"},
      {"if not ended(job) then cancel_job(job) end\nreturn", "return", "runs on after a cancel"},
      {"if deposed() then return verdict('deposed') end", "", "a deposed scheduler"},
      {"or group.lease or group.report.state ~= 'ready'", "", "already leased"},
      {"  queue_webhook(job)\n", "", "a webhook is queued with the final state"},
      {"if earlier then", "if false then", "not one job for each order"},
      {" and not peek_job(id) then", " then", "a history begins with its one acceptance"},
      {"0, 0, 0\n  open_batch(batch)", "0, batch.failed or 0, 0\n  open_batch(batch)", "batch: "},
      {"-- Accepts a job", "-- Needs no replica: ", "an acknowledged job is lost"},
      {"-- Points the job at a video", "-- Needs no replica: ", "more were told that they published"},
      {"if args.confirmed and", "if false and", "an end that a client saw was undone"},
  }));
  TestRedis redis;
  JobStore store = simulated_store(redis, cut, paste);
  std::string findings;
  for (std::uint64_t seed = 0; seed < 1000 && findings.find(expected) == std::string::npos; ++seed) {
    try {
      findings = fmt::format("{}", fmt::join(simulate(redis, store, seed).findings, "\n"));
    } catch (const std::exception& problem) {
      findings = problem.what();  // It broke something else first, and another seed must show what is expected.
    }
  }
  CHECK_THAT(findings, ContainsSubstring(expected));
}

}  // namespace
}  // namespace backlot::test
