#include "storage/backup/record_keys.hpp"

#include <algorithm>
#include <map>

#include "storage/redis/refusal.hpp"
#include "storage/redis/script_runner.hpp"
#include "storage/redis/server_facts.hpp"

namespace backlot::backup {
namespace {

constexpr std::chrono::seconds reply_timeout{30};

}  // namespace

bool is_record(std::string_view key) {
  constexpr std::string_view passing[] = {"backup", "backup_noting", "backup_changes", "barrier", "restoring"};
  return key.starts_with(redis_key_prefix) && std::ranges::count(passing, key.substr(redis_key_prefix.size())) == 0;
}

RecordKeys::RecordKeys(const RedisUrl& url) : connection_{url, reply_timeout} {}

RedisReply RecordKeys::accepted(RedisReply reply) const {
  if (reply.is_error) throw redis_refusal(connection_.where(), reply.text);
  return reply;
}

RedisReply RecordKeys::call(const std::vector<std::string_view>& command) {
  return accepted(connection_.call(command));
}

void RecordKeys::call_all(const std::vector<std::vector<std::string>>& commands) {
  std::vector<RedisCommand> views;
  views.reserve(commands.size());
  for (const std::vector<std::string>& command : commands) views.emplace_back(command.begin(), command.end());
  for (RedisReply& reply : connection_.call_all(views)) accepted(std::move(reply));
}

RedisReply RecordKeys::run(const std::string& script, const std::vector<std::string>& args) {
  static const std::map<std::string, std::string> scripts{
#include "backup.inc"
  };
  std::vector<std::string_view> command{"EVAL", scripts.at(script), "1", redis_key_prefix};
  command.insert(command.end(), args.begin(), args.end());
  return call(command);
}

std::vector<std::string> RecordKeys::scan(std::string& cursor) {
  RedisReply page = call({"SCAN", cursor, "MATCH", std::string{redis_key_prefix} + "*", "COUNT", "200"});
  cursor = page.items.at(0).text;
  std::vector<std::string> keys;
  for (RedisReply& key : page.items.at(1).items) {
    if (is_record(key.text)) keys.push_back(std::move(key.text));
  }
  return keys;
}

bool RecordKeys::has_records() {
  std::string cursor = "0";
  do {
    if (!scan(cursor).empty()) return true;
  } while (cursor != "0");
  return false;
}

std::string RecordKeys::server_id() { return info_field(connection_.call({"INFO", "server"}).text, "run_id"); }

}  // namespace backlot::backup
