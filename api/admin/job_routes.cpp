#include <fmt/format.h>

#include "api/access/redaction.hpp"
#include "api/admin/retry.hpp"
#include "api/admin/routes.hpp"
#include "api/videos/links.hpp"
#include "api/videos/video_object.hpp"
#include "scheduler/base/json.hpp"
#include "scheduler/base/printable.hpp"
#include "storage/jobs/job_counts.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

constexpr auto search_patience = 250ms;
constexpr std::size_t listed_prompt_bytes = 160;

const std::vector<std::string> priorities{"low", "normal", "high"};
const std::vector<std::string> states{"waiting",   "running",   "paused", "shooting",
                                      "finishing", "succeeded", "failed", "cancelled"};

Json or_null(const std::string& text) { return text.empty() ? Json{} : Json(text); }

std::string one_of(const char* name, const std::string& value, const std::vector<std::string>& allowed) {
  if (std::ranges::find(allowed, value) != allowed.end()) return value;
  throw Failure{Blame::request, errc::invalid_value,
                fmt::format("{} must be one of: {}.", name, fmt::join(allowed, ", ")), name};
}

JobSearch requested_search(const http::Request& request) {
  const PageRequest page = requested_page(request);
  if (page.after && !is_search_cursor(*page.after)) {
    throw Failure{Blame::request, errc::invalid_value, "after must be the `next` of an earlier page.", "after"};
  }
  JobSearch search = requested_filters(request);
  search.after = page.after.value_or("");
  search.limit = page.limit;
  return search;
}

Json operators_view(const Call& call, const Job& job) {
  const JobStatus& status = job.status;
  Json shown = video_object(call.api, call.request, job);
  shown.update({{"state", status.state},
                {"tenant", status.tenant},
                {"profile", status.profile},
                {"key", or_null(status.key)},
                {"request_id", or_null(status.request_id)},
                {"session", or_null(status.session)},
                {"group", or_null(status.group)},
                {"gpu_seconds", status.gpu_seconds},
                {"video_path", nullptr}});
  hide_links_from(call.key, shown);
  if (shown.contains("data")) {
    // The same all day, since at each new link the console would fetch its posters and start its player again.
    const auto today = std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now());
    shown["video_path"] = link_path(job, std::chrono::system_clock::to_time_t(today), {call.key.id, call.key.hash});
  }
  return shown;
}

/// For a profile that no group is serving.
std::string why_unserved(const Overview& overview, const std::string& profile) {
  const auto any_group = [&](const auto& condition) { return std::ranges::any_of(overview.groups, condition); };
  if (any_group([&](const Group& group) { return group.profile() == profile && group.loading(overview.now); })) {
    return fmt::format("A group is loading the profile {}.", profile);
  }
  if (any_group([&](const Group& group) {
        return group.offers(profile) && (group.serving(overview.now) || group.loading(overview.now));
      })) {
    return fmt::format("No group has the profile {} loaded. One will load it when it has its turn.", profile);
  }
  std::string reason = fmt::format("No group is serving the profile {}", profile);
  for (const Group& group : overview.groups) {
    if (group.profile() != profile && !group.offers(profile) && group.report.detail.empty()) continue;
    reason += "; " + describe(group, overview.now);
  }
  return reason + ".";
}

std::string why_waiting(ApiContext& api, const Job& job) {
  const JobStatus& status = job.status;
  const Overview overview = api.store.overview();
  if (overview.paused) return "The queue is paused.";
  if (overview.leader.empty()) return "No scheduler is leading.";
  if (overview.now < status.not_before) {
    return fmt::format("It rests for another {:.0f} s after its last attempt.",
                       std::ceil(seconds_between(overview.now, status.not_before)));
  }
  int serving = 0;
  int with_features = 0;
  int with_room = 0;
  std::vector<std::string> leased;
  for (const Group& group : overview.groups) {
    if (group.lease) leased.push_back(group.lease->job);
    if (group.report.profile != status.profile || !group.serving(overview.now)) continue;
    ++serving;
    with_features += group.has_features_for(status);
    with_room += group.has_features_for(status) && group.has_room_for(status);
  }
  if (serving == 0) return why_unserved(overview, status.profile);
  if (with_features == 0) {
    return fmt::format(
        "It needs {}, and no group of its profile has all of that. Upgrade the workers, and give them the "
        "API's profiles.",
        fmt::join(status.needs, ", "));
  }
  if (with_room == 0)
    return "The groups that are serving have too little memory for it. It waits for one that has more.";
  const auto of_tenant = [&](const Job& other) { return other.status.tenant == status.tenant; };
  if (const int most = status.allowance.max_running;
      most > 0 && std::ranges::count_if(api.operations.find(leased), of_tenant) >= most) {
    return fmt::format("Its key lets the tenant have {} job(s) on GPUs at once, and it has.", most);
  }
  const int ahead = api.fleet.place_of(job).position - 1;
  if (ahead <= 0) return "It is next, when a group comes free.";
  return fmt::format("{} job(s) are ahead of it, for {} group(s).", ahead, serving);
}

Job named_job(const Call& call) { return job_or_refuse(call.api.store.find(std::nullopt, call.id), call.id); }

Answer job_details(const Call& call, const Job& job) {
  const JobStatus& status = job.status;
  const Cost& measured = status.progress.measured;
  JobRequest request = job.request;
  request.webhook_url = url_shown_to(call.key, request.webhook_url);
  Json shown = operators_view(call, job);
  shown.update({{"history", call.api.store.history(status.id)},
                {"request", request},
                {"stage_seconds",
                 {{"step", rounded(measured.step)},
                  {"decode", rounded(measured.decode)},
                  {"finalize", rounded(measured.finalize)}}},
                {"waiting_because", status.state == JobState::waiting ? Json(why_waiting(call.api, job)) : Json{}}});
  return http::json_response(shown);
}

Answer change_job(const Call& call, const char* action, const std::string& detail, std::string_view rule) {
  const Verdict verdict = act(call, action, call.id, detail);
  const Job job = named_job(call);
  if (verdict != Verdict::done) throw wrong_state(job, rule);
  return job_details(call, job);
}

}  // namespace

bool is_search_cursor(std::string_view text) {
  const std::string_view index = text.substr(0, text.find(':'));
  if (index == text) return false;
  const std::string_view place = text.substr(index.size() + 1);
  const bool known = index == "running" || index == "waiting" || index == "held" || index == "ended";
  return known && place.size() < 18 && place.find_first_not_of("0123456789") == std::string_view::npos;
}

JobSearch requested_filters(const http::Request& request) {
  JobSearch search{.text = query_value(request, "q").value_or("")};
  if (const auto state = query_value(request, "state")) search.fields["state"] = one_of("state", *state, states);
  if (const auto priority = query_value(request, "priority")) {
    search.fields["priority"] = one_of("priority", *priority, priorities);
  }
  for (const char* name : {"tenant", "profile"}) {
    if (const auto value = query_value(request, name)) search.fields[name] = *value;
  }
  return search;
}

Json job_summary(const Call& call, const Job& job) {
  Json shown = operators_view(call, job);
  shown["prompt"] = abridged(job.request.spec.prompt, listed_prompt_bytes);
  for (const char* bulky : {"data", "metadata", "original_prompt", "revised_prompt", "warnings"}) shown.erase(bulky);
  return shown;
}

Answer search_jobs(const Call& call) {
  const FoundJobs found = call.api.operations.search(requested_search(call.request), search_patience);
  Json jobs = Json::array();
  for (const Job& job : found.jobs) jobs.push_back(job_summary(call, job));
  return http::json_response({{"data", jobs}, {"next", or_null(found.next)}});
}

Answer show_job_counts(const Call& call) {
  const JobCounts counts = count_jobs(call.api.store.scripts());
  return http::json_response({{"states", counts.states}, {"exact", counts.exact}});
}

Answer show_job(const Call& call) {
  const bool watches = query_flag(call.request, "watch") && call.key.role != KeyRole::read_only;
  return job_details(call, watches ? job_or_refuse(call.api.store.watch(call.id), call.id) : named_job(call));
}

Answer show_job_preview(const Call& call) {
  return Deferred{SlowPool::previews,
                  [call, job = named_job(call)] { return preview_reply(call.api, call.request, job); }};
}

Answer cancel_job(const Call& call) { return change_job(call, "job.cancel", "", "It has already ended."); }

Answer reprioritise_job(const Call& call) {
  const Json body = Json::parse(call.request.body.size() < 1024 ? call.request.body.read() : "", nullptr, false);
  const bool given = body.contains("priority") && body["priority"].is_string();
  if (!given)
    throw Failure{Blame::request, errc::invalid_json, R"(Send JSON, such as {"priority": "high"}.)", "priority"};
  const std::string priority = one_of("priority", body["priority"].get<std::string>(), priorities);
  return change_job(call, "job.priority", priority, "Only a waiting job's priority can be changed.");
}

Answer retry_job(const Call& call) {
  return Deferred{SlowPool::files, [call, old = named_job(call)] { return job_details(call, retry(call, old)); }};
}

}  // namespace backlot
