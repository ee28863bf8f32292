#include "storage/jobs/operations.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON(Action, action, subject, detail, by, request_id, at, number)
BACKLOT_JSON(Figures, tallies, bucket_seconds, webhooks_pending, webhook_overdue_seconds)
BACKLOT_JSON(Period, at, accepted, started, succeeded, failed, cancelled, started_seconds, succeeded_seconds)

Verdict Operations::act(const Action& action) {
  Json reply = scripts_.run("operate", {{"entry", action}});
  while (reply.contains("next_page"))
    reply = scripts_.run("operate", {{"entry", action}, {"page", reply["next_page"]}});
  return reply["verdict"];
}

std::vector<Action> Operations::audit_log(std::optional<std::int64_t> before, int limit) {
  return scripts_.run("audit_log", {{"before", before}, {"limit", limit}});
}

std::vector<Job> Operations::find(const std::vector<std::string>& jobs) {
  constexpr std::size_t most_at_once = 200;
  std::vector<Job> found;
  for (std::span rest = jobs; !rest.empty();) {
    const std::span asked = rest.first(std::min(rest.size(), most_at_once));
    const Json slice = scripts_.run("find_many", {{"jobs", std::vector(asked.begin(), asked.end())}});
    for (const Json& job : slice["jobs"]) found.push_back(job.get<Job>());
    rest = rest.subspan(slice["read"].get<std::size_t>());
  }
  return found;
}

std::optional<WebhookTarget> Operations::webhook_target(const std::string& job) {
  const Json target = scripts_.run("webhook_target", {{"job", job}});
  return target.is_null() ? std::nullopt : std::optional{target.get<WebhookTarget>()};
}

Figures Operations::figures() {
  Json uses = Json::array();
  for (Json after = "0"; !after.is_null();) {
    Json slice = scripts_.run("gpu_uses", {{"after", after}});
    for (Json& use : slice["uses"]) uses.push_back(std::move(use));
    after = slice["after"];
  }
  Figures figures = scripts_.run("figures", {{"uses", std::move(uses)}});
  std::string cursor = "0";
  do {
    const Json slice = scripts_.run("gpu_seconds", {{"cursor", cursor}});
    std::map<std::string, double> users;
    read_field(slice, "users", users);
    figures.tallies["gpu_seconds"].merge(users);  // Those who have an attempt under way are there already.
    cursor = slice["cursor"];
  } while (cursor != "0");
  return figures;
}

std::vector<Period> Operations::trend(std::chrono::milliseconds width, int count) {
  return scripts_.run("trend", {{"width_ms", width.count()}, {"count", count}});
}

}  // namespace backlot
