#include "ops/backlot/doctor/doctor.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "ops/backlot/doctor/finding.hpp"
#include "ops/backlot/service/host.hpp"
#include "ops/backlot/service/profiles.hpp"
#include "scheduler/base/json.hpp"
#include "storage/jobs/job_store.hpp"

namespace backlot::doctor {

BACKLOT_JSON_ENUM(Health, "ok", "warning", "failed", "skipped")
BACKLOT_JSON(Finding, check, health, found, remedy, profile)

int examine(const ServiceOptions& service, const Options& options) {
  const std::vector<ModelProfile> profiles = served_profiles(service);
  Findings findings = service.workers ? examine_engine(service, profiles, options.load) : Findings{};
  if (!service.redis.empty() && runs_unnamed_model(service)) {
    findings.push_back({"model", Health::failed, "workers that join a --redis must be told what to run",
                        "pass --model, or set each profile's model in --config, or pass --no-workers"});
  }
  std::ranges::move(examine_services(service), std::back_inserter(findings));
  const auto failures = std::ranges::count(findings, Health::failed, &Finding::health);

  if (options.json) {
    const Json report{{"passed", failures == 0}, {"findings", findings}};
    fmt::print("{}\n", report.dump(2, ' ', false, Json::error_handler_t::replace));
  } else {
    for (const auto& [check, health, found, remedy, profile] : findings) {
      fmt::print("{:12}{:9}{}{}\n", check, health == Health::failed ? "FAILED" : Json(health).get<std::string>(),
                 profile ? *profile + ": " : "", found);
      if (!remedy.empty()) fmt::print("{:21}Remedy: {}\n", "", remedy);
    }
    fmt::print("\n{} fault(s), {} warning(s).\n", failures,
               std::ranges::count(findings, Health::warning, &Finding::health));
  }
  return failures == 0 ? 0 : 1;
}

int host_is_ready(const std::string& redis) {
  const Overview overview = JobStore{RedisUrl::parse(redis)}.overview();
  const std::string host = host_name();
  std::string reasons;
  for (const Group& group : overview.groups) {
    const GroupReport& report = group.report;
    const auto own_name = report.setup.find("hostname");
    if ((own_name == report.setup.end() ? report.host : own_name->second) != host || !group.alive(overview.now))
      continue;
    // A quarantine lifts by itself, and is no reason to hold up a rollout.
    if ((report.state == GroupState::ready || report.state == GroupState::busy) && group.expected_weights.empty()) {
      fmt::print("{} is ready\n", report.id);
      return 0;
    }
    const std::string state = report.state == GroupState::draining ? "stopping" : Json(report.state).get<std::string>();
    reasons += fmt::format("{} is {}{}{}\n", report.id, state, group.trouble().empty() ? "" : ": ", group.trouble());
  }
  fmt::print("{}", reasons.empty() ? fmt::format("no group on {} reports to this Redis\n", host) : reasons);
  return 1;
}

}  // namespace backlot::doctor
