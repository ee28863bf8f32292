#include "storage/redis/server_facts.hpp"

#include <fmt/core.h>

#include "storage/redis/refusal.hpp"

namespace backlot {
namespace {

/// As opposed to a server that will answer nothing at present.
bool is_withheld(const RedisReply& reply) {
  return reply.text.starts_with("NOPERM") || reply.text.starts_with("ERR unknown command");
}

/// WAIT needs no right to administer the server.
Replication replication_without_info(RedisConnection& redis) {
  const RedisReply reply = redis.call({"WAIT", "0", "1"});
  if (!reply.is_error) return {.replicas = std::stoi(reply.text)};
  if (is_withheld(reply)) return {};
  if (reply.text.find("replica") != std::string::npos) return {.is_replica = true};
  throw redis_refusal(redis.where(), reply.text);
}

}  // namespace

std::string info_field(const std::string& info, const std::string& name) {
  const std::size_t line = info.find("\n" + name + ":");
  if (line == std::string::npos) return {};
  const std::size_t start = line + name.size() + 2;
  return info.substr(start, info.find('\r', start) - start);
}

std::string redis_setting(RedisConnection& redis, std::string_view name) {
  const RedisReply reply = redis.call({"CONFIG", "GET", name});
  return reply.items.size() == 2 ? reply.items[1].text : "";
}

Replication replication_of(RedisConnection& redis) {
  const RedisReply info = redis.call({"INFO", "replication"});
  if (info.is_error && is_withheld(info)) return replication_without_info(redis);
  if (info.is_error) throw redis_refusal(redis.where(), info.text);

  const std::string role = info_field(info.text, "role");
  if (role.empty() && !info_field(redis.call({"INFO", "sentinel"}).text, "sentinel_masters").empty()) {
    throw redis_failure(redis.where(), errc::redis_refused,
                        "it is a Sentinel. Write --redis as redis+sentinel://HOST:PORT,HOST:PORT/NAME.");
  }
  Replication found{.is_replica = role == "slave" || role == "replica",
                    .history = info_field(info.text, "master_replid")};
  for (int index = 0;; ++index) {
    const std::string replica = info_field(info.text, fmt::format("slave{}", index));
    if (replica.empty()) return found;
    // A tool that only fetches a dump also counts as online for a moment, but it has no port.
    const auto has = [&](std::string_view part) { return replica.find(part) != std::string::npos; };
    if (has("state=online") && !has(",port=0,")) ++found.replicas;
  }
}

LogSettings log_settings_of(RedisConnection& redis) {
  LogSettings found;
  const auto expect = [&](const char* name, const std::string& value, std::string_view safe) {
    if (value.empty()) found.hidden.emplace_back(name);
    if (!value.empty() && value != safe) found.lacking.push_back(fmt::format("{} {}", name, safe));
  };
  std::string logs = info_field(redis.call({"INFO", "persistence"}).text, "aof_enabled");
  if (!logs.empty()) logs = logs == "0" ? "no" : "yes";
  expect("appendonly", logs.empty() ? redis_setting(redis, "appendonly") : logs, "yes");
  expect("appendfsync", redis_setting(redis, "appendfsync"), "always");
  expect("no-appendfsync-on-rewrite", redis_setting(redis, "no-appendfsync-on-rewrite"), "no");
  return found;
}

}  // namespace backlot
