#include "storage/jobs/job_store.hpp"

#include <fmt/format.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"
#include "storage/jobs/budgets.hpp"
#include "storage/jobs/idempotency.hpp"
#include "storage/jobs/rehearsal.hpp"

namespace backlot {

BACKLOT_JSON_ENUM(Verdict, "done", "stale", "missing", "expired", "deposed", "preempted", "queue_full", "over_quota",
                  "key_reused", "watched", "input_gone")
BACKLOT_JSON(JobAnswer, verdict, job)
BACKLOT_JSON(GroupOrders, job, profile, expected_weights, fleet_size)
BACKLOT_JSON(WebhookTarget, url, key, origin)
BACKLOT_JSON(Overview, now, waiting, running, leader, paused, held)
BACKLOT_JSON(Term, holder, number)
BACKLOT_JSON(PendingCleanup, job, mark, discarded)
BACKLOT_JSON(Sweep, cleanups, more)

namespace {

/// One script stores them all, and any script may have to read one whole.
void require_bounded(const Json& jobs) {
  constexpr std::size_t most_bytes = 768 << 10;
  std::size_t bytes = 0;
  for (const Json& job : jobs) bytes += job["request"].get_ref<const std::string&>().size();
  if (bytes <= most_bytes) return;
  throw Failure{Blame::request, errc::request_too_large,
                fmt::format("Its takes or shots come to {} KiB as JSON, each with its own prompt, and may have {} KiB. "
                            "Shorten the prompts, or ask for fewer at once.",
                            bytes >> 10, most_bytes >> 10)};
}

}  // namespace

std::chrono::milliseconds QueueLimits::afterlife() const {
  constexpr std::chrono::milliseconds week = std::chrono::days{7};
  return std::min(retention.value_or(week), week);
}

std::string new_job_id() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return fmt::format("video_{:014x}{}", std::chrono::duration_cast<std::chrono::microseconds>(now).count(),
                     random_hex(18));
}

Json to_accept(const NewJob& job, const QueueLimits& limits) {
  const JobRequest& request = job.request;
  Json status{{"id", job.id},
              {"version", record_version_of(request)},
              {"tenant", request.tenant},
              {"profile", request.profile},
              {"priority", request.priority},
              {"allowance", job.allowance},
              {"key", job.key},
              {"request_id", job.request_id},
              {"work", job.work},
              {"needs", needs_of(request)},
              {"retention_ms", limits.afterlife().count()}};
  // No script decodes a request, so the status has what they must know of it.
  const auto is_slow = [](const Deliverable& each) { return each.format != FileFormat::wav; };
  if (!request.delivery.session.empty()) status["session"] = request.delivery.session;
  if (!request.batch.empty()) status["batch"] = request.batch;
  if (request.is_shot()) status["is_shot"] = true;
  if (request.pause_after_step > 0) status["pauses"] = true;
  if (!request.formats.empty()) status["has_formats"] = true;
  if (std::ranges::any_of(request.formats, is_slow)) status["is_slow"] = true;
  if (const std::set<std::string> shared = shared_inputs_of(request); !shared.empty()) status["shared"] = shared;
  if (request.plan) {
    Json& own_shots = status["own_shots"] = Json::array();
    for (const PlannedShot& shot : request.plan->shots) {
      if (!shot.copy) own_shots.push_back(shot.video);
    }
  }
  Json all{{"status", status}, {"request", to_text(request)}, {"download_token", random_hex(32)}};
  if (job.webhook) all["webhook"] = *job.webhook;
  return all;
}

namespace {

Json submit_arguments(std::span<const NewJob> jobs, const QueueLimits& limits) {
  const NewJob& first = jobs.front();
  const JobRequest& request = first.request;
  Json args{{"max_jobs", limits.max_jobs}, {"max_bytes", limits.max_bytes}, {"reused", Json::object()}};
  for (const NewJob& job : jobs) args["jobs"].push_back(to_accept(job, limits));
  require_bounded(args["jobs"]);
  if (!request.origin.empty()) args["origin"] = request.origin;
  for (std::size_t index = 0; request.plan && index < request.plan->shots.size(); ++index) {
    if (const PlannedShot& shot = request.plan->shots[index]; shot.reused) args["reused"][shot.video] = true;
  }
  if (!first.idempotency_key.empty()) {
    args["idempotency_key"] = stored_key(request.tenant, first.idempotency_key);
    args["digest"] = first.digest;
  }
  return args;
}

}  // namespace

JobAnswer JobStore::submit_takes(std::span<const NewJob> jobs, const QueueLimits& limits) {
  return unless_budget_spent(scripts_.run("submit", submit_arguments(jobs, limits)));
}

JobAnswer rehearse_submit(ScriptRunner& scripts, std::span<const NewJob> jobs, const QueueLimits& limits) {
  Json args = submit_arguments(jobs, limits);
  args["rehearsal"] = true;
  return unless_budget_spent(scripts.run("submit", std::move(args)));
}

JobAnswer JobStore::find(const std::optional<std::string>& tenant, const std::string& job) {
  return scripts_.run("find", {{"tenant", tenant}, {"job", job}});
}

JobAnswer JobStore::find_by_video(const std::string& tenant, const std::string& sha256) {
  const JobAnswer found = scripts_.run("find_by_video", {{"tenant", tenant}, {"sha256", sha256}});
  return found.job && found.job->status.video.value().sha256 == sha256 ? found : JobAnswer{Verdict::missing};
}

JobAnswer JobStore::cancel(const std::string& tenant, const std::string& job) {
  return scripts_.run("cancel", {{"tenant", tenant}, {"job", job}});
}

Verdict JobStore::remove(const std::string& tenant, const std::string& job) {
  return scripts_.run("delete",
                      {{"tenant", tenant}, {"job", job}, {"nonce", scripts_.options().make_nonce()}})["verdict"];
}

JobAnswer JobStore::watch(const std::string& job) { return scripts_.run("watch", {{"job", job}}); }

JobAnswer JobStore::resume(const std::string& tenant, const std::string& job) {
  return unless_budget_spent(scripts_.run("continue", {{"tenant", tenant}, {"job", job}}));
}

std::vector<JobEvent> JobStore::history(const std::string& job) {
  constexpr std::size_t slice = 200;
  std::vector<JobEvent> events;
  while (true) {
    const Json found = scripts_.run("history", {{"job", job}, {"first", events.size()}, {"count", slice}});
    if (found.contains("all")) return found["all"];
    for (const Json& event : found["some"]) events.push_back(event.get<JobEvent>());
    if (found["some"].size() < slice) return events;
  }
}

Overview JobStore::overview() {
  const Json reply = scripts_.run("overview", Json::object());
  Overview overview = reply;
  GroupNews fleet = read_fleet(reply.at("fleet"));
  overview.groups = fleet.is_whole() ? std::move(fleet.groups) : large_fleet_.as_of(overview.now, scripts_);
  return overview;
}

Overview JobStore::overview_of(const std::string& group) {
  const Json reply = scripts_.run("overview", {{"group", group}});
  Overview overview = reply;
  overview.groups = read_fleet(reply.at("fleet")).groups;
  std::erase_if(overview.groups, [&](const Group& other) { return other.report.id != group; });
  return overview;
}

std::optional<Term> JobStore::lead(const std::string& holder, std::chrono::milliseconds duration) {
  const Json reply = scripts_.run("lead", {{"holder", holder}, {"duration_ms", duration.count()}});
  if (reply["verdict"].get<Verdict>() != Verdict::done) return std::nullopt;
  return Term{holder, reply["number"]};
}

Changes JobStore::changes(const ChangeCursor& cursor, const GroupQuery& groups) {
  const Json reply = scripts_.run("changes", {{"cursor", cursor}, {"groups", groups}});
  Changes changes{.now = reply.at("now"),
                  .fleet = read_fleet(reply.at("fleet")),
                  .paused = reply.at("paused"),
                  .cursor = reply.at("cursor"),
                  .more = reply.at("more")};
  changes.fleet.named = groups.named;
  read_field(reply, "deleted", changes.deleted);
  for (const Json& status : reply.at("jobs")) {
    if (status.at("version") <= reply.at("version")) changes.jobs.push_back(status);
  }
  return changes;
}

std::vector<Verdict> JobStore::grant(const Term& term, std::span<const Grant> grants) {
  constexpr std::size_t grants_at_once = 25;
  std::vector<Verdict> verdicts;
  for (std::size_t first = 0; first < grants.size(); first += grants_at_once) {
    Json some = Json::array();
    for (const Grant& grant : grants.subspan(first, std::min(grants_at_once, grants.size() - first))) {
      some.emplace_back(grant)["nonce"] = scripts_.options().make_nonce();
    }
    const Json reply = scripts_.run("grant", {{"term", term}, {"grants", std::move(some)}});
    if (reply["verdict"].get<Verdict>() == Verdict::deposed) break;
    for (const Json& verdict : reply["verdicts"]) verdicts.push_back(verdict);
  }
  verdicts.resize(grants.size(), Verdict::deposed);
  return verdicts;
}

Verdict JobStore::commit(const Term& term, const Proposal& proposal) {
  if (const auto* one = std::get_if<Grant>(&proposal)) return grant(term, {one, 1}).front();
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
  Json args{{"holding", holding}, {"finished", finished}};
  const std::string details = take_details(args["report"] = report);
  return scripts_.run("report_group", std::move(args), details);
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

Verdict JobStore::record_preview(const Lease& lease, const StoredPreview& preview) {
  return scripts_.run("record_preview", {{"lease", lease}, {"preview", preview}})["verdict"];
}

Verdict JobStore::pause(const Lease& lease, const ResumePoint& resume_point, const StoredPreview& preview,
                        const Progress& progress) {
  const Json args{{"lease", lease}, {"resume_point", resume_point}, {"preview", preview}, {"progress", progress}};
  return scripts_.run("pause", args)["verdict"];
}

Verdict JobStore::publish(const Lease& lease, const Rendered& rendered, const Progress& progress) {
  const auto& [video, tail, warnings, master] = rendered;
  const Json args{{"lease", lease}, {"video", video},       {"progress", progress},
                  {"tail", tail},   {"warnings", warnings}, {"master", master}};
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
