#include "api/probes.hpp"

#include <algorithm>

#include <fmt/chrono.h>

#include "scheduler/base/json.hpp"
#include "storage/jobs/session_store.hpp"

namespace backlot {
namespace {

/// A probe's answer, as DreamVerse's page reads it.
Json probe_answer(const char* status) {
  return {
      {"status", status}, {"service", "backlot"}, {"ts", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))}};
}

/// DreamVerse calls a group a GPU.
Json pool_status(ApiContext& api, const Overview& overview) {
  const auto count = [&](const auto& test) { return std::ranges::count_if(overview.groups, test); };
  const Instant now = overview.now;
  const auto serving = count([&](const Group& group) { return group.serving(now); });
  return {{"total_gpus", count([&](const Group& group) { return group.alive(now); })},
          {"available_gpus", count([&](const Group& group) { return group.idle(now); })},
          {"ready_gpu_workers", serving},
          {"warmup_enabled", true},
          {"warmup_successful_gpus", serving},
          {"warmup_failed_gpus",
           count([&](const Group& group) { return group.alive(now) && group.report.state == GroupState::failed; })},
          {"stopping_gpus",
           count([&](const Group& group) { return group.alive(now) && group.report.state == GroupState::draining; })},
          {"queue_size", SessionStore{api.store.scripts()}.line().waiting}};
}

}  // namespace

Error full_data_disk() {
  return {Blame::dependency, errc::disk_full, "The disk of --data-dir is full. Delete videos, or other files on it."};
}

http::Response health_response(const RedisStanding& redis) {
  Json answer = probe_answer("ok");
  answer["redis"] = name_of(redis.state);
  return http::json_response(answer);
}

http::Response ready_response(const Call& call, const Overview& overview) {
  Json answer = probe_answer("ready");
  answer.update(pool_status(call.api, overview));
  return http::json_response(answer);
}

Answer show_status(const Call& call) {
  const Overview overview = call.api.store.overview();
  Json status = pool_status(call.api, overview);
  const std::vector<ModelProfile> profiles = call.api.fleet.refine(call.api.settings.profiles);
  status["default_model_id"] = quickest_of(profiles).name;
  status["model_ids"] = Json::array();
  for (const ModelProfile& profile : profiles) {
    if (!profile.takes_references()) status["model_ids"].push_back(profile.name);
  }
  Json& groups = status["gpu_status"] = Json::object();
  for (const Group& group : overview.groups) {
    const std::vector<RankInfo>& ranks = group.report.ranks;
    const std::optional<Capabilities>& model = group.report.model;
    const std::string number = std::to_string(groups.size());
    groups[number] = {
        {"ready", group.serving(overview.now)},        {"available", group.idle(overview.now)},
        {"client_count", group.lease ? 1 : 0},         {"current_model_id", group.report.profile},
        {"process_alive", group.alive(overview.now)},  {"device", ranks.empty() ? "" : ranks.front().device},
        {"random_weights", model && model->synthetic}, {"demo_model", model && model->demo}};
  }
  return http::json_response(status);
}

}  // namespace backlot
