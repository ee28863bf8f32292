#include "storage/jobs/redis_check.hpp"

#include <fmt/format.h>

#include "storage/redis/subscription.hpp"

namespace backlot {
namespace {

/// Empty if the server did not give it.
std::string info_field(const std::string& info, const std::string& name) {
  const std::size_t line = info.find("\n" + name + ":");
  if (line == std::string::npos) return {};
  const std::size_t start = line + name.size() + 2;
  return info.substr(start, info.find('\r', start) - start);
}

/// Empty if the server did not give it. Hosted services often hide CONFIG.
std::string setting(ScriptRunner& redis, std::string_view name) {
  const RedisReply reply = redis.call({"CONFIG", "GET", name});
  return reply.items.size() == 2 ? reply.items[1].text : "";
}

}  // namespace

RedisCheck check_redis(JobStore& store) {
  ScriptRunner& redis = store.scripts();
  const std::string name = "Redis at " + store.url().where();
  const auto refuse = [&](const std::string& reason) {
    return Failure{Blame::dependency, errc::redis_refused, name + " " + reason};
  };

  const std::string info = redis.call({"INFO"}).text;
  const std::string version = info_field(info, "redis_version");
  if (!version.empty() && std::stoi(version) < 7) {
    throw refuse(fmt::format("is version {}; backlot needs 7.0 or later", version));
  }
  std::string eviction = info_field(info, "maxmemory_policy");
  if (eviction.empty()) eviction = setting(redis, "maxmemory-policy");
  if (!eviction.empty() && eviction != "noeviction") {
    throw refuse(fmt::format("has maxmemory-policy {}, which could drop records; set it to noeviction", eviction));
  }
  store.overview();
  if (const RedisReply hint = redis.call({"PUBLISH", hint_channel(store.url()), "hello "}); hint.is_error) {
    throw refuse(fmt::format("does not let this user publish ({}); its ACL needs &{{backlot}}:*", hint.text));
  }

  std::string logs = setting(redis, "appendonly");
  if (const std::string enabled = info_field(info, "aof_enabled"); !enabled.empty())
    logs = enabled == "0" ? "no" : "yes";

  RedisCheck check;
  std::vector<std::string> unknown;
  std::vector<std::string> unsafe;
  if (eviction.empty()) unknown.emplace_back("maxmemory-policy");
  const auto expect = [&](const char* key, const std::string& value, std::string_view safe) {
    if (value.empty()) unknown.emplace_back(key);
    if (!value.empty() && value != safe) unsafe.push_back(fmt::format("{} {}", key, safe));
  };
  expect("appendonly", logs, "yes");
  expect("appendfsync", setting(redis, "appendfsync"), "always");
  expect("no-appendfsync-on-rewrite", setting(redis, "no-appendfsync-on-rewrite"), "no");
  if (!unsafe.empty()) {
    check.lossy =
        fmt::format("{} can lose accepted jobs in a crash, since it lacks {}", name, fmt::join(unsafe, " and "));
  }
  if (!unknown.empty()) {
    check.unchecked =
        fmt::format("{} hides some of its settings, so these were not checked: {}", name, fmt::join(unknown, ", "));
  }
  return check;
}

}  // namespace backlot
