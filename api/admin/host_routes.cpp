#include "api/admin/host_routes.hpp"

#include <set>

#include <fmt/format.h>

#include "api/admin/routes.hpp"
#include "api/request/text.hpp"
#include "scheduler/base/json.hpp"
#include "storage/jobs/host_records.hpp"

namespace backlot {
namespace {

constexpr std::size_t most_hosts_named = 50;

/// All that is known under one name.
struct Host {
  std::optional<HostDrain> drain;
  int processes = 0;
  int groups = 0;
  int busy_groups = 0;
  std::set<std::string> jobs;

  const char* state() const {
    if (drain) return jobs.empty() && busy_groups == 0 ? "drained" : "draining";
    return is_present() ? "active" : "lost";
  }
  bool is_present() const { return processes > 0 || groups > 0; }
};

using Hosts = std::map<std::string, Host>;

Hosts known_hosts(ApiContext& api) {
  Hosts hosts;
  const HostRecords records = read_host_records(api.store.scripts());
  for (const auto& [name, drain] : records.drains) hosts[name].drain = drain;
  for (const auto& [name, jobs] : records.jobs) hosts[name].jobs.insert(jobs.begin(), jobs.end());

  const Overview overview = api.store.overview();
  for (const Group& group : overview.groups) {
    Host& host = hosts[group.report.host];
    if (!group.alive(overview.now)) continue;
    ++host.groups;
    host.busy_groups += group.lease || group.report.state == GroupState::busy;
  }
  for (const ActorStatuses::Entry& entry : api.actor_statuses.entries()) {
    Host& host = hosts[entry.status.process.host];
    if (entry.silent) continue;
    ++host.processes;
    // An attempt outlives its fence, as when its job is cancelled during the upload.
    for (const ActorReport& actor : entry.status.actors) {
      if (actor.role == "attempt" && !actor.job.empty()) host.jobs.insert(actor.job);
    }
  }
  return hosts;
}

Json host_object(const std::string& name, const Host& host) {
  return {{"name", name},
          {"state", host.state()},
          {"present", host.is_present()},
          {"processes", host.processes},
          {"groups", host.groups},
          {"jobs", host.jobs},
          {"job_count", host.jobs.size()},
          {"drained_at", host.drain ? Json(host.drain->at / 1000) : Json{}},
          {"drained_by", host.drain ? Json(host.drain->by) : Json{}}};
}

Host named_host(const Call& call, std::string_view advice = {}) {
  const Hosts hosts = known_hosts(call.api);
  if (const auto found = hosts.find(call.id); found != hosts.end()) return found->second;
  std::vector<std::string> names;
  for (const auto& [name, host] : hosts) {
    if (names.size() < most_hosts_named) names.push_back(name);
  }
  if (names.size() < hosts.size())
    names.push_back(fmt::format("and {} more, which `backlot admin hosts` lists", hosts.size() - names.size()));
  throw Failure{Blame::request, errc::not_found,
                fmt::format("There is no host {}. The known ones are: {}.{}", request::excerpt(call.id),
                            fmt::join(names, ", "), advice)};
}

/// A host that is away is forgotten with its drain.
Answer after_change(const Call& call) {
  return http::json_response(host_object(call.id, known_hosts(call.api)[call.id]));
}

}  // namespace

bool is_host_name(std::string_view name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) || letter == '.' || letter == '-' || letter == '_';
  };
  return !name.empty() && name.size() <= 253 && name.front() != '.' && std::ranges::all_of(name, is_plain);
}

Answer list_hosts(const Call& call) {
  Json hosts = Json::array();
  for (const auto& [name, host] : known_hosts(call.api)) hosts.push_back(host_object(name, host));
  return http::json_response({{"data", hosts}});
}

Answer show_host(const Call& call) { return http::json_response(host_object(call.id, named_host(call))); }

Answer drain_host(const Call& call) {
  if (!query_flag(call.request, "absent")) {
    named_host(call, " To drain one that is away now, pass --absent, or ?absent=true.");
  } else if (!is_host_name(call.id)) {
    throw Failure{Blame::request, errc::invalid_value, "A host's name has up to 253 letters, digits and . _ -"};
  }
  act(call, "host.drain", call.id);
  return after_change(call);
}

Answer resume_host(const Call& call) {
  named_host(call);
  act(call, "host.resume", call.id);
  return after_change(call);
}

}  // namespace backlot
