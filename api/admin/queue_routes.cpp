#include "api/admin/routes.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

Json backlogs_of(const Forecast& forecast, Instant now) {
  std::vector<Backlog> backlogs = forecast.backlogs;
  std::ranges::stable_sort(backlogs, std::greater{}, [](const Backlog& b) { return std::pair{b.priority, b.waiting}; });
  Json shown = Json::array();
  for (const Backlog& backlog : backlogs) {
    shown.push_back({{"profile", backlog.profile},
                     {"priority", backlog.priority},
                     {"tenant", backlog.tenant},
                     {"waiting", backlog.waiting},
                     {"longest_wait_seconds", seconds_between(backlog.oldest, now)}});
  }
  return shown;
}

std::vector<std::string> next_in_turn(const Forecast& forecast, std::size_t count) {
  std::multimap<int, std::string> by_position;
  for (const auto& [job, place] : forecast.places) by_position.emplace(place.position, job);
  std::vector<std::string> jobs;
  for (const auto& [position, job] : by_position) {
    if (jobs.size() < count) jobs.push_back(job);
  }
  return jobs;
}

Json mean(double sum, int count) { return count == 0 ? Json{} : Json(rounded(sum / count)); }

}  // namespace

Forecast current_forecast(const ApiContext& api, Instant now) {
  Forecast forecast = api.fleet.forecast();
  return now - forecast.at <= actor_patience(api.store.lease()).count() ? std::move(forecast) : Forecast{};
}

Answer show_queue(const Call& call) {
  const int limit = requested_page(call.request).limit;
  const Overview overview = call.api.store.overview();
  const Forecast forecast = current_forecast(call.api, overview.now);
  Json jobs = Json::array();
  if (limit > 0) {
    Operations& operations = call.api.operations;
    for (const Job& job : operations.search({.fields = {{"state", "running"}}, .limit = limit}, 250ms).jobs) {
      jobs.push_back(job_summary(call, job));
    }
    for (const Job& job : operations.find(next_in_turn(forecast, limit))) {
      if (job.status.state == JobState::waiting) jobs.push_back(job_summary(call, job));
    }
  }
  const auto serving = [&](const Group& group) { return group.serving(overview.now); };
  const auto loading = [&](const Group& group) { return group.loading(overview.now); };
  Json profiles = Json::array();
  for (const ModelProfile& profile : call.api.settings.profiles) profiles.push_back(profile.name);
  return http::json_response({{"waiting", overview.waiting},
                              {"running", overview.running},
                              {"scheduler", overview.leader.empty() ? Json{} : Json(overview.leader)},
                              {"paused", overview.paused},
                              {"role", call.key.role},
                              {"groups", overview.groups.size()},
                              {"serving_groups", std::ranges::count_if(overview.groups, serving)},
                              {"loading_groups", std::ranges::count_if(overview.groups, loading)},
                              {"profiles", profiles},
                              {"now", overview.now},
                              {"backlogs", backlogs_of(forecast, overview.now)},
                              {"data", jobs}});
}

Answer change_queue(const Call& call) {
  const std::string verb = verb_of(call);
  act(call, "queue." + verb, "the queue");
  return http::json_response({{"paused", verb == "pause"}});
}

Answer show_trend(const Call& call) {
  static const std::map<std::string, std::pair<std::chrono::seconds, int>> ranges{
      {"15m", {10s, 90}}, {"2h", {1min, 120}}, {"24h", {15min, 96}}};
  const auto range = ranges.find(query_value(call.request, "range").value_or("15m"));
  if (range == ranges.end())
    throw Failure{Blame::request, errc::invalid_value, "range must be 15m, 2h or 24h.", "range"};
  const auto [width, count] = range->second;
  Json periods = Json::array();
  for (const Period& period : call.api.operations.trend(width, count)) {
    periods.push_back({{"at", period.at},
                       {"accepted", period.accepted},
                       {"succeeded", period.succeeded},
                       {"failed", period.failed},
                       {"cancelled", period.cancelled},
                       {"mean_wait_seconds", mean(period.started_seconds, period.started)},
                       {"mean_latency_seconds", mean(period.succeeded_seconds, period.succeeded)}});
  }
  return http::json_response({{"period_seconds", width.count()}, {"data", periods}});
}

}  // namespace backlot
