#include "storage/jobs/job_store.hpp"

#include <fmt/format.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"
#include "storage/jobs/idempotency.hpp"

namespace backlot {

BACKLOT_JSON_ENUM(Verdict, "done", "stale", "missing", "expired", "deposed", "preempted", "queue_full", "over_quota",
                  "key_reused")
BACKLOT_JSON(JobAnswer, verdict, job)
BACKLOT_JSON(GroupOrders, job, profile, expected_weights)
BACKLOT_JSON(WebhookTarget, url, key, origin)
BACKLOT_JSON(JobPage, jobs, more)
BACKLOT_JSON(Overview, now, waiting, running, leader, groups, paused)
BACKLOT_JSON(Term, holder, number)
BACKLOT_JSON(PendingCleanup, job, mark, discarded)
BACKLOT_JSON(Sweep, cleanups, more)

std::chrono::milliseconds QueueLimits::afterlife() const {
  constexpr std::chrono::milliseconds week = std::chrono::days{7};
  return std::min(retention.value_or(week), week);
}

std::string new_job_id() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return fmt::format("video_{:014x}{}", std::chrono::duration_cast<std::chrono::microseconds>(now).count(),
                     random_hex(18));
}

JobAnswer JobStore::submit(const NewJob& job, const QueueLimits& limits) {
  const JobRequest& request = job.request;
  const Json status{{"id", job.id},
                    {"tenant", request.tenant},
                    {"profile", request.profile},
                    {"priority", request.priority},
                    {"allowance", job.allowance},
                    {"key", job.key},
                    {"request_id", job.request_id},
                    {"work", job.work},
                    {"needs", needs_of(request)},
                    {"retention_ms", limits.afterlife().count()},
                    {"session", request.delivery.session.empty() ? Json{} : Json(request.delivery.session)}};
  Json args{{"status", status},
            {"download_token", random_hex(32)},
            {"webhook", job.webhook},
            {"max_jobs", limits.max_jobs},
            {"max_bytes", limits.max_bytes}};
  if (!job.idempotency_key.empty()) {
    args["idempotency_key"] = stored_key(request.tenant, job.idempotency_key);
    args["digest"] = job.digest;
  }
  return scripts_.run("submit", std::move(args), to_text(request));
}

JobAnswer JobStore::find(const std::optional<std::string>& tenant, const std::string& job) {
  return scripts_.run("find", {{"tenant", tenant}, {"job", job}});
}

JobAnswer JobStore::find_by_video(const std::string& tenant, const std::string& sha256) {
  return scripts_.run("find_by_video", {{"tenant", tenant}, {"sha256", sha256}});
}

JobPage JobStore::list(const std::string& tenant, const PageRequest& page) {
  JobPage found;
  for (std::optional<std::string> after = page.after;;) {
    const Json reply = scripts_.run("list", {{"tenant", tenant},
                                             {"after", after},
                                             {"limit", page.limit - std::ssize(found.jobs)},
                                             {"ascending", page.ascending},
                                             {"status", page.status}});
    JobPage slice = reply;
    std::ranges::move(slice.jobs, std::back_inserter(found.jobs));
    found.more = slice.more;
    if (!reply.contains("next")) return found;
    after = reply["next"].get<std::string>();
  }
}

JobAnswer JobStore::cancel(const std::string& tenant, const std::string& job) {
  return scripts_.run("cancel", {{"tenant", tenant}, {"job", job}});
}

Verdict JobStore::remove(const std::string& tenant, const std::string& job) {
  return scripts_.run("delete",
                      {{"tenant", tenant}, {"job", job}, {"nonce", scripts_.options().make_nonce()}})["verdict"];
}

std::vector<JobEvent> JobStore::history(const std::string& job) { return scripts_.run("history", {{"job", job}}); }

Overview JobStore::overview() { return scripts_.run("overview", Json::object()); }

std::optional<Term> JobStore::lead(const std::string& holder, std::chrono::milliseconds duration) {
  const Json reply = scripts_.run("lead", {{"holder", holder}, {"duration_ms", duration.count()}});
  if (reply["verdict"].get<Verdict>() != Verdict::done) return std::nullopt;
  return Term{holder, reply["number"]};
}

Changes JobStore::changes(const ChangeCursor& cursor) { return scripts_.run("changes", {{"cursor", cursor}}); }

Verdict JobStore::commit(const Term& term, const Proposal& proposal) {
  if (const auto* grant = std::get_if<Grant>(&proposal)) {
    return scripts_.run("grant",
                        {{"term", term}, {"grant", *grant}, {"nonce", scripts_.options().make_nonce()}})["verdict"];
  }
  if (const auto* expire = std::get_if<Expire>(&proposal)) {
    return scripts_.run("expire", {{"term", term}, {"lease", expire->lease}})["verdict"];
  }
  if (const auto* reload = std::get_if<Reload>(&proposal)) {
    return scripts_.run("reload", {{"term", term}, {"reload", *reload}})["verdict"];
  }
  return scripts_.run("preempt", {{"term", term}, {"lease", std::get<Preempt>(proposal).lease}})["verdict"];
}

void JobStore::announce(const Forecast& forecast) { scripts_.run("forecast", Json::object(), to_text(forecast)); }

GroupOrders JobStore::report_group(const GroupReport& report, const std::string& holding, const std::string& finished) {
  return scripts_.run("report_group", {{"report", report}, {"holding", holding}, {"finished", finished}});
}

void JobStore::remove_group(const std::string& group) { scripts_.run("remove_group", {{"group", group}}); }

Verdict JobStore::renew(const Lease& lease, const Progress& progress, int serial) {
  return scripts_.run("renew", {{"lease", lease}, {"progress", progress}, {"serial", serial}})["verdict"];
}

Verdict JobStore::record_resume_point(const Lease& lease, const ResumePoint& resume_point) {
  return scripts_.run("record_resume_point", {{"lease", lease}, {"resume_point", resume_point}})["verdict"];
}

Verdict JobStore::end_attempt(const Lease& lease, const Error& error, std::chrono::milliseconds delay) {
  return scripts_.run("end_attempt", {{"lease", lease}, {"error", error}, {"delay_ms", delay.count()}})["verdict"];
}

Verdict JobStore::publish(const Lease& lease, const StoredObject& video, const Progress& progress,
                          const std::optional<StoredObject>& tail, const std::vector<Warning>& warnings) {
  const Json args{{"lease", lease}, {"video", video}, {"progress", progress}, {"tail", tail}, {"warnings", warnings}};
  return scripts_.run("publish", args)["verdict"];
}

void JobStore::forget_weights() { scripts_.run("forget_weights", Json::object()); }

Sweep JobStore::sweep(Retention retention) {
  return scripts_.run("sweep", {{"retention_ms", retention ? Json(retention->count()) : Json{}}});
}

void JobStore::finish_cleanup(const PendingCleanup& cleanup) { scripts_.run("finish_cleanup", {{"cleanup", cleanup}}); }

void JobStore::postpone_cleanup(const PendingCleanup& cleanup) {
  scripts_.run("finish_cleanup", {{"cleanup", cleanup}, {"postpone", true}});
}

std::string JobStore::get_or_set(const std::string& name, const std::string& offer) {
  return scripts_.run("get_or_set", {{"name", name}, {"offer", offer}})["value"];
}

Json JobStore::dump() { return scripts_.run("dump", Json::object()); }

}  // namespace backlot
