#include "storage/backup/records.hpp"

#include <algorithm>
#include <fstream>
#include <functional>

#include <fmt/core.h>

namespace backlot::backup {
namespace {

using Command = std::vector<std::string>;

constexpr std::chrono::minutes time_to_catch_up{10};

void write_command(const RedisReply& command, NewFile& file) {
  std::string text = fmt::format("*{}\r\n", command.items.size());
  for (const RedisReply& word : command.items) text += fmt::format("${}\r\n{}\r\n", word.text.size(), word.text);
  file.add(text);
}

bool writes_a_record(const Command& command) {
  constexpr std::string_view verbs[] = {"SET", "HSET", "HDEL", "SADD", "SREM", "ZADD", "ZREM", "RPUSH", "PEXPIREAT"};
  if (command.size() < 2 || !is_record(command[1])) return false;
  return command[0] == "UNLINK" ? command.size() == 2 : std::ranges::count(verbs, command[0]) > 0;
}

void for_each_command(const std::filesystem::path& path, const std::function<void(Command)>& take) {
  std::ifstream file{path, std::ios::binary};
  const auto refusal = [&] {
    return Failure{Blame::request, errc::object_corrupt, path.string() + " has something other than backlot's records"};
  };
  const auto count_after = [&](char mark) {
    constexpr std::size_t longest = 512 << 20;  // Redis's own limit.
    std::size_t count = 0;
    if (file.get() != mark || !(file >> count) || count > longest || !file.ignore(2)) throw refusal();
    return count;
  };
  while (file.peek() != EOF) {
    Command command;
    for (std::size_t words = count_after('*'); words > 0; --words) {
      std::string& word = command.emplace_back(count_after('$'), '\0');
      file.read(word.data(), std::ssize(word)).ignore(2);
    }
    if (!file || !writes_a_record(command)) throw refusal();
    take(std::move(command));
  }
  if (!file.eof()) throw_errno(Blame::dependency, errc::unreadable_file, "reading " + path.string());
}

}  // namespace

Instant save_records(RecordKeys& redis, NewFile& file) {
  const std::string server = redis.server_id();
  redis.run("snapshot", {"first", "0"});  // It can have nothing to copy that the scan will not find.

  std::string scan_cursor = "0";
  std::string key_cursor = "0";
  std::vector<std::string> keys;
  std::optional<std::chrono::steady_clock::time_point> scan_ended;
  Instant instant = 0;
  while (instant == 0) {
    if (keys.empty() && !scan_ended) {
      keys = redis.scan(scan_cursor);
      if (scan_cursor == "0") scan_ended = std::chrono::steady_clock::now();
    }
    keys.insert(keys.begin(), {scan_ended ? "last" : "more", key_cursor});
    const RedisReply reply = redis.run("snapshot", std::exchange(keys, {}));
    instant = std::stoll(reply.items.at(0).text);
    key_cursor = reply.items.at(1).text;
    for (const RedisReply& key : reply.items.at(2).items) keys.push_back(key.text);
    for (const RedisReply& command : reply.items.at(3).items) write_command(command, file);
    if (instant == 0 && scan_ended && std::chrono::steady_clock::now() > *scan_ended + time_to_catch_up) {
      throw Failure{Blame::dependency, errc::server_busy,
                    "the records change faster than they can be copied; run the backup nearer to Redis, or later"};
    }
  }
  if (redis.server_id() != server)
    throw Failure{Blame::dependency, errc::redis_unavailable, "Redis failed over meanwhile; run the backup again"};
  return instant;
}

void check_records(const std::filesystem::path& file) {
  for_each_command(file, [](const Command&) {});
}

void load_records(const std::filesystem::path& file, RecordKeys& redis) {
  constexpr std::size_t most_commands = 500;
  constexpr std::size_t most_bytes = 1 << 20;
  std::vector<Command> batch;
  std::size_t bytes = 0;
  for_each_command(file, [&](Command command) {
    for (const std::string& word : command) bytes += word.size();
    batch.push_back(std::move(command));
    if (batch.size() < most_commands && bytes < most_bytes) return;
    redis.call_all(std::exchange(batch, {}));
    bytes = 0;
  });
  redis.call_all(batch);
}

}  // namespace backlot::backup
