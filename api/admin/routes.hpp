#pragma once

#include <cmath>

#include "api/videos/routes.hpp"

/// The routes for operators.
namespace backlot {

// actions.cpp
/// Has Redis carry an action out, and logs who took it.
Verdict act(const Call& call, std::string action, std::string subject, std::string detail = {});
/// For one that is already done. The log has it even if Redis fails now.
void record_action(const Call& call, std::string action, std::string subject, std::string detail = {});
/// The last part of the route's path.
std::string verb_of(const Call& call);
Answer show_audit_log(const Call& call);

// queue_routes.cpp
Answer show_queue(const Call& call);
Answer change_queue(const Call& call);
Answer show_trend(const Call& call);
/// The scheduler's last word, or an empty one if it has fallen silent.
Forecast current_forecast(const ApiContext& api, Instant now);

// job_routes.cpp
Answer search_jobs(const Call& call);
Answer show_job_counts(const Call& call);
Answer show_job(const Call& call);
/// The one that it has. Unlike a tenant's look, this has no GPU make another.
Answer show_job_preview(const Call& call);
Answer cancel_job(const Call& call);
Answer retry_job(const Call& call);
Answer reprioritise_job(const Call& call);
/// For lists: the video object with what only operators see, and without its bulk.
nlohmann::json job_summary(const Call& call, const Job& job);
/// Those in the query, without its paging.
JobSearch requested_filters(const http::Request& request);
bool is_search_cursor(std::string_view text);

// bulk_routes.cpp
Answer cancel_jobs(const Call& call);
Answer retry_jobs(const Call& call);

// group_routes.cpp
Answer readiness(const Call& call);
Answer show_groups(const Call& call);
Answer show_group(const Call& call);
Answer change_group(const Call& call);
std::string state_of(const Group& group, Instant now);
/// Its id, its state and its trouble.
std::string describe(const Group& group, Instant now);

// actor_statuses.cpp
Answer show_actors(const Call& call);

// ../metrics/metrics_route.cpp
Answer show_metrics(const Call& call);

// ../console/console.cpp
Answer show_console(const Call& call);

/// To thousandths.
inline double rounded(double seconds) { return std::round(seconds * 1000) / 1000; }
inline double seconds_between(Instant from, Instant to) {
  return static_cast<double>(std::max<Instant>(0, to - from)) / 1000;
}

}  // namespace backlot
