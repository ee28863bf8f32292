#include "ops/backlot/client/admin.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "ops/backlot/client/bulk_action.hpp"
#include "ops/backlot/client/host_wait.hpp"
#include "ops/backlot/client/http.hpp"
#include "ops/backlot/client/key_actions.hpp"
#include "ops/backlot/client/table.hpp"
#include "ops/backlot/client/usage_table.hpp"
#include "scheduler/base/error.hpp"
#include "scheduler/base/json.hpp"

namespace backlot::client {
namespace {

struct Action {
  std::string_view subject;
  std::string_view name;
  bool posts;
  std::string_view path;  ///< Under /admin/api/. {} stands for the id.
  std::vector<Table> tables;
};

const Column time_column{"at", Format::time};

const std::vector<Table> queue_tables{
    {"backlogs", {"profile", "priority", "tenant", "waiting", "longest_wait_seconds"}},
    {"data", {"queue_position", "id", "tenant", "priority", "profile", "stage", "step", "eta_seconds", "prompt"}}};
const std::vector<Table> trend_tables{
    {"data", {time_column, "accepted", "succeeded", "failed", "mean_wait_seconds", "mean_latency_seconds"}}};
const std::vector<Table> job_list{
    {"data", {"id", "state", "tenant", "priority", "profile", "attempts", "error/code", "prompt"}}};
const std::vector<Table> job_tables{
    {"history", {time_column, "type", "attempt", "group", "step", "note", "error/message"}}};
const std::vector<Table> batch_list{
    {"data", {"id", "tenant", {"created_at", Format::unix_time}, "counts/total", "counts/completed", "counts/failed"}}};
const std::vector<Table> group_list{
    {"data", {"id", "state", "profile", "job_id", "lease/step", "lease/steps", "restarts", "detail"}}};
const std::vector<Table> group_tables{{"ranks",
                                       {"pid",
                                        "device",
                                        "gpu",
                                        {"memory/resident", Format::bytes},
                                        {"memory/gpu_used", Format::bytes},
                                        {"memory/gpu_total", Format::bytes}}},
                                      {"last_restarts", {time_column, "cause/code", "cause/message"}}};
const std::vector<Table> host_list{{"data",
                                    {"name",
                                     "state",
                                     "present",
                                     "processes",
                                     "groups",
                                     "job_count",
                                     {"drained_at", Format::unix_time},
                                     "drained_by"}}};
const std::vector<Table> actor_tables{
    {"processes", {"id", "role", "host", "pid", "state"}},
    {"data", {"process", {"role", Format::indented}, "state", "backlog", "messages", "restarts", "job", "detail"}}};
const std::vector<Table> key_list{{"data",
                                   {"id",
                                    "tenant",
                                    "name",
                                    "role",
                                    "weight",
                                    "max_priority",
                                    "max_queued",
                                    "max_running",
                                    "requests_per_minute",
                                    {"revoked_at", Format::unix_time},
                                    "gpu_seconds",
                                    "gpu_seconds_this_month",
                                    "monthly_gpu_seconds"}}};
const std::vector<Table> webhook_list{
    {"data", {"job_id", "tenant", "state", {"next_try_at", Format::unix_time}, "url"}}};
const std::vector<Table> webhook_tables{{"deliveries", {{"at", Format::unix_time}, "status", "milliseconds", "error"}}};

const std::vector<Action> actions{
    {"queue", "list", false, "queue", queue_tables},
    {"queue", "pause", true, "queue/pause"},
    {"queue", "resume", true, "queue/resume"},
    {"queue", "trend", false, "trend", trend_tables},
    {"jobs", "list", false, "jobs", job_list},
    {"jobs", "show", false, "jobs/{}", job_tables},
    {"jobs", "cancel", true, "jobs/{}/cancel", job_tables},
    {"jobs", "retry", true, "jobs/{}/retry", job_tables},
    {"jobs", "priority", true, "jobs/{}/priority", job_tables},
    {"batches", "list", false, "batches", batch_list},
    {"batches", "cancel", true, "batches/{}/cancel"},
    {"groups", "list", false, "groups", group_list},
    {"groups", "show", false, "groups/{}", group_tables},
    {"groups", "drain", true, "groups/{}/drain"},
    {"groups", "resume", true, "groups/{}/resume"},
    {"groups", "restart", true, "groups/{}/restart"},
    {"groups", "unquarantine", true, "groups/{}/unquarantine"},
    {"groups", "roll-out", true, "groups/{}/roll-out"},
    {"hosts", "list", false, "hosts", host_list},
    {"hosts", "show", false, "hosts/{}"},
    {"hosts", "drain", true, "hosts/{}/drain"},
    {"hosts", "resume", true, "hosts/{}/resume"},
    {"actors", "list", false, "actors", actor_tables},
    {"keys", "list", false, "keys", key_list},
    {"keys", "create", true, "keys"},
    {"keys", "edit", true, "keys/{}/edit"},
    {"keys", "rotate-key", true, "keys/{}/rotate-key"},
    {"keys", "revoke", true, "keys/{}/revoke"},
    {"keys", "rotate", true, "keys/{}/rotate"},
    {"webhooks", "list", false, "webhooks", webhook_list},
    {"webhooks", "show", false, "webhooks/{}", webhook_tables},
    {"webhooks", "replay", true, "webhooks/{}/replay", webhook_tables},
    {"webhooks", "secret", false, "webhook-secret"},
    {"usage", "list", false, "usage"},
    {"audit", "list", false, "audit", {{"data", {time_column, "by", "action", "subject", "detail"}}}},
};

Failure usage_error(const std::string& message) { return Failure{Blame::request, errc::invalid_option, message}; }

const Action& chosen_action(const AdminOptions& options) {
  std::vector<std::string_view> known;
  for (const Action& action : actions) {
    if (action.subject != options.subject) continue;
    if (action.name == options.action) return action;
    known.push_back(action.name);
  }
  throw usage_error(fmt::format("`admin {}` can: {}", options.subject, fmt::join(known, ", ")));
}

Json request_body(const AdminOptions& options) {
  if (options.action == "priority") return {{"priority", options.value}};
  return options.subject == "keys" ? key_request(options) : Json::object();
}

Json answer_in(const Reply& reply, const Http& http) {
  if (reply.status == 0) {
    throw Failure{Blame::dependency, errc::server_unavailable,
                  fmt::format("no answer from {}: {}; start `backlot serve`, or pass --url", http.url(), reply.body)};
  }
  Json answer = Json::parse(reply.body, nullptr, false);
  if (reply.status == 200 && answer.is_object()) return answer;
  const std::string reason =
      answer.contains("message") ? cell(answer["message"]) : fmt::format("HTTP status {}", reply.status);
  throw Failure{Blame::request, errc::http_error,
                reason + (reply.status == 401 || reply.status == 403 ? " Pass a valid one with --admin-key." : "")};
}

bool drains_host(const Action& action) { return action.subject == "hosts" && action.name == "drain"; }

void refuse_idle_filters(const Action& action, const AdminOptions& options) {
  const bool of_jobs = action.path == "jobs";
  const bool of_webhooks = action.path == "webhooks";
  const bool of_usage = action.path == "usage";
  const auto check = [&](const char* flag, const std::string& value, bool applies) {
    if (value.empty() || applies) return;
    throw usage_error(fmt::format("`admin {} {}` does not take {}", action.subject, action.name, flag));
  };
  check("--state", options.state, of_jobs || of_webhooks);
  check("--start, --end, --period, --group-by or --csv", options.usage == UsageOptions{} ? "" : "true", of_usage);
  check("--after", options.after, !of_usage);
  check("--limit", options.limit == AdminOptions{}.limit ? "" : "true", !of_usage);
  check("--tenant", options.tenant,
        of_jobs || of_webhooks || of_usage || action.name == "create" || action.name == "edit");
  check("--priority", options.priority, of_jobs);
  check("--with-profile", options.profile, of_jobs);
  check("--search", options.search, of_jobs);
  check("--range", options.range, action.name == "trend");
  check("--wait", options.wait ? "true" : "", drains_host(action));
  check("--absent", options.absent ? "true" : "", drains_host(action));
  const std::array webhook_states{"", "pending", "delivered", "failed"};
  if (of_webhooks && std::ranges::count(webhook_states, options.state) == 0) {
    throw usage_error("a webhook's --state is pending, delivered or failed");
  }
}

/// The server filters jobs, but not webhooks.
bool passes(const Json& row, const AdminOptions& options) {
  return (options.state.empty() || row.at("state") == options.state) &&
         (options.tenant.empty() || row.at("tenant") == options.tenant);
}

std::string job_filters(const AdminOptions& options) {
  return fmt::format("state={}&priority={}&tenant={}&profile={}&q={}", escaped(options.state),
                     escaped(options.priority), escaped(options.tenant), escaped(options.profile),
                     escaped(options.search));
}

/// The server refuses a parameter that a list does not have.
std::string list_query(const Action& action, const AdminOptions& options, std::ptrdiff_t limit,
                       const std::string& after) {
  if (action.path == "groups" || action.path == "hosts" || action.path == "actors" || action.path == "keys") return {};
  std::string page = fmt::format("?limit={}&after={}", limit, escaped(after));
  if (action.path != "jobs") return page;
  return page + "&" + job_filters(options);
}

/// A search of many jobs comes in parts, each of which may be short.
Json whole_list(Http& http, const std::string& path, const Action& action, const AdminOptions& options) {
  Json rows = Json::array();
  for (std::string after = options.after;;) {
    Json part = answer_in(http.get(path + list_query(action, options, options.limit - std::ssize(rows), after)), http);
    for (Json& row : part["data"]) {
      if (passes(row, options)) rows.push_back(std::move(row));
    }
    if (std::ssize(rows) >= options.limit || part.value("next", Json{}).is_null()) {
      part["data"] = std::move(rows);
      return part;
    }
    after = part["next"].get<std::string>();
  }
}

Json call(const Action& action, const AdminOptions& options) {
  Http http{options.endpoint};
  const std::string path = "/admin/api/" + fmt::format(fmt::runtime(action.path), escaped(options.id));
  if (action.name == "list") return whole_list(http, path, action, options);
  if (action.name == "trend") return answer_in(http.get(path + "?range=" + escaped(options.range)), http);
  if (drains_host(action)) {
    const Json host = answer_in(http.post(path + (options.absent ? "?absent=true" : ""), "{}"), http);
    return options.wait ? await_drained(http, "/admin/api/hosts/" + escaped(options.id), host) : host;
  }
  return answer_in(action.posts ? http.post(path, to_text(request_body(options))) : http.get(path), http);
}

int act_by_filter(const AdminOptions& options) {
  // A script's empty "$ID" must not mean every job.
  if (job_filters(options) == job_filters({}))
    throw usage_error(
        fmt::format("`admin jobs {}` takes an id, or a filter such as --state or --tenant", options.action));
  if (options.limit != AdminOptions{}.limit || !options.after.empty() || !options.range.empty() ||
      !options.value.empty()) {
    throw usage_error(fmt::format(
        "`admin jobs {}` takes every job that its filters find, and no --limit, --after or --range", options.action));
  }
  Http http{options.endpoint};
  const std::string path = fmt::format("/admin/api/jobs/{}?{}", options.action, job_filters(options));
  return act_on_many(options, [&](const std::string& more) { return answer_in(http.post(path + more, "{}"), http); });
}

int report_usage(const AdminOptions& options) {
  const auto& [start, end, period, group_by, csv] = options.usage;
  if (csv && options.json) throw usage_error("give --csv or --json, and not both");
  Http http{options.endpoint};
  const Reply reply = http.get(fmt::format(
      "/admin/api/usage?start={}&end={}&period={}&group_by={}&tenant={}&format={}", escaped(start), escaped(end),
      escaped(period), escaped(group_by.empty() ? "tenant" : group_by), escaped(options.tenant), csv ? "csv" : "json"));
  if (csv && reply.status == 200) {
    print_usage_csv(reply.body);
  } else if (options.json) {
    fmt::print("{}\n", answer_in(reply, http).dump(2, ' ', true));
  } else {
    print_usage(answer_in(reply, http));
  }
  return 0;
}

}  // namespace

int admin(const AdminOptions& options) {
  const Action& action = chosen_action(options);
  const bool takes_filters = options.subject == "jobs" && (action.name == "cancel" || action.name == "retry");
  if (takes_filters && options.id.empty()) return act_by_filter(options);
  const bool takes_id = action.path.find("{}") != std::string_view::npos;
  const bool takes_value = action.name == "priority";
  if (takes_id == options.id.empty() || takes_value == options.value.empty()) {
    const char* const words = takes_value                 ? "an id, and low, normal or high"
                              : action.subject == "hosts" ? "a name"
                                                          : "an id";
    throw usage_error(fmt::format("`admin {} {}` takes {}", action.subject, action.name,
                                  takes_id ? words : "only flags; see --help"));
  }

  if (options.id == "." || options.id == "..") throw usage_error(fmt::format("'{}' is not an id", options.id));
  refuse_idle_filters(action, options);
  if (action.subject == "usage") return report_usage(options);

  const Json answer = call(action, options);
  if (options.json) {
    fmt::print("{}\n", answer.dump(2, ' ', true));
  } else {
    print_answer(answer, action.tables);
  }
  if (action.subject == "keys") advise_on_key(options, answer);
  return 0;
}

}  // namespace backlot::client
