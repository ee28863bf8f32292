#include <fmt/core.h>

#include "api/admin/routes.hpp"
#include "api/probes.hpp"
#include "scheduler/base/disk.hpp"
#include "scheduler/base/json.hpp"
#include "storage/redis/refusal.hpp"

namespace backlot {
namespace {

bool reloading(const Group& group, Instant now) { return !group.ordered.empty() && group.loading(now); }

Json group_object(const Group& group, const std::map<std::string, JobStatus>& jobs, Instant now) {
  Json shown = group.report;
  shown.erase("tokenizer");
  shown.update({{"state", state_of(group, now)},
                {"detail", group.trouble()},
                {"drained", group.drained},
                {"reloading_for", reloading(group, now) ? Json(group.ordered) : Json{}},
                {"quarantine_seconds", seconds_between(now, group.quarantined_until)},
                {"job_id", group.lease ? Json(group.lease->job) : Json{}},
                {"lease", nullptr}});
  const auto job = group.lease ? jobs.find(group.lease->job) : jobs.end();
  if (job != jobs.end() && job->second.lease() == group.lease) {
    const JobStatus& status = job->second;
    shown["lease"] = {{"fence", status.fence},
                      {"attempt", status.attempts},
                      {"expires_in_seconds", seconds_between(now, status.deadline)},
                      {"stage", status.progress.stage},
                      {"step", status.progress.step},
                      {"steps", status.work.steps}};
  }
  return shown;
}

/// All, or the one that the route names.
Json group_objects(const Call& call) {
  Overview overview = call.id.empty() ? call.api.store.overview() : call.api.store.overview_of(call.id);
  std::ranges::sort(overview.groups, {}, [](const Group& group) -> const std::string& { return group.report.id; });
  std::vector<std::string> leased;
  for (const Group& group : overview.groups) {
    if (group.lease) leased.push_back(group.lease->job);
  }
  std::map<std::string, JobStatus> jobs;
  for (const Job& job : call.api.operations.find(leased)) jobs.emplace(job.status.id, job.status);
  Json groups = Json::array();
  for (const Group& group : overview.groups) groups.push_back(group_object(group, jobs, overview.now));
  return groups;
}

}  // namespace

std::string state_of(const Group& group, Instant now) {
  if (!group.alive(now)) return "lost";
  // Its report keeps the word that every release reads.
  if (group.report.state == GroupState::draining) return "stopping";
  if (now < group.quarantined_until) return "quarantined";
  if (!group.expected_weights.empty()) return "mismatched";
  const bool loaded = group.report.state == GroupState::ready || group.report.state == GroupState::busy;
  if (group.drained && loaded) return group.lease ? "draining" : "drained";
  if (group.lease && group.report.state == GroupState::ready) return "busy";
  if (reloading(group, now)) return "loading";
  return Json(group.report.state);
}

std::string describe(const Group& group, Instant now) {
  const std::string trouble = group.trouble();
  return fmt::format("{} is {}{}{}", group.report.id, state_of(group, now), trouble.empty() ? "" : ": ", trouble);
}

Answer readiness(const Call& call) {
  if (call.api.draining) throw Failure{Blame::dependency, errc::shutting_down, "This server is shutting down."};
  if (call.api.data_disk_full) throw Failure{full_data_disk()};
  const Overview overview = call.api.store.overview();
  call.api.fleet.update(overview);
  call.api.store.scripts().require_replicas();
  // A Redis that cannot write its disk still reads, but says so to a PING.
  if (const RedisReply pong = call.api.store.scripts().call({"PING"}); pong.text.starts_with("MISCONF"))
    throw redis_refusal(call.api.store.url().where(), pong.text);

  std::string reasons;
  ErrorCode cause = errc::no_ready_group;
  for (const Group& group : overview.groups) {
    // A load balancer must not turn clients away while the only group changes its profile.
    if (group.serving(overview.now) || reloading(group, overview.now)) return ready_response(call, overview);
    if (group.alive(overview.now) && group.report.detail.starts_with(full_disk_mark)) cause = errc::disk_full;
    // A group's id names its host, and its trouble may name a path or a bucket.
    reasons +=
        "; " + (call.key.is_operator() ? describe(group, overview.now) : "one is " + state_of(group, overview.now));
  }
  throw Failure{Blame::dependency, cause,
                "No worker group is ready" + (reasons.empty() ? "; start one with `backlot worker`" : reasons)};
}

Answer show_groups(const Call& call) { return http::json_response({{"data", group_objects(call)}}); }

Answer show_group(const Call& call) {
  const Json groups = group_objects(call);
  if (!groups.empty()) return http::json_response(groups.front());
  throw Failure{Blame::request, errc::not_found,
                fmt::format("There is no group {}. `backlot admin groups` lists them.", call.id)};
}

Answer change_group(const Call& call) {
  const std::string verb = verb_of(call);
  if (act(call, "group." + verb, call.id) != Verdict::stale) return show_group(call);
  if (verb == "resume") {
    throw Failure{
        Blame::request, errc::wrong_state,
        fmt::format("The whole host of {} is drained. `backlot admin hosts resume NAME` ends that.", call.id)};
  }
  const char* const lack = verb == "restart" ? "ranks to restart" : "weights to roll out";
  throw Failure{Blame::request, errc::wrong_state,
                fmt::format("{} has no {}: it is still loading, or its worker is lost.", call.id, lack)};
}

}  // namespace backlot
