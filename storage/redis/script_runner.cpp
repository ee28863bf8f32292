#include "storage/redis/script_runner.hpp"

#include <sstream>

#include <fmt/format.h>
#include <openssl/sha.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/error.hpp"
#include "scheduler/base/json.hpp"
#include "storage/redis/subscription.hpp"

namespace backlot {
namespace {

std::string sha1_hex(const std::string& text) {
  unsigned char digest[SHA_DIGEST_LENGTH];
  SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

/// Adds the parts of library/ that `source` uses to `parts`, each after those that it uses in turn.
void add_used_parts(const std::string& source, std::vector<const std::string*>& parts) {
  static const std::map<std::string, std::string> library{
#include "library.inc"
  };
  if (parts.empty()) parts = {&library.at("base"), &library.at("noting")};
  constexpr std::string_view mark = "-- Uses: ";
  const std::size_t start = source.find(mark);
  if (start == std::string::npos) return;
  std::istringstream names{source.substr(start + mark.size(), source.find('\n', start) - start - mark.size())};
  for (std::string name; names >> name;) {
    name.pop_back();  // A comma or the full stop.
    const std::string& part = library.at(name);
    if (std::ranges::count(parts, &part) > 0) continue;
    add_used_parts(part, parts);
    parts.push_back(&part);
  }
}

std::string library_for(const std::string& script) {
  std::vector<const std::string*> parts;
  add_used_parts(script, parts);
  std::string text;
  for (const std::string* part : parts) text += *part;
  return text;
}

/// cjson reads null as a value that is true.
void drop_nulls(Json& object) {
  for (auto field = object.begin(); field != object.end();) {
    if (field->is_object()) drop_nulls(*field);
    field = field->is_null() ? object.erase(field) : std::next(field);
  }
}

[[noreturn]] void throw_refusal(const RedisUrl& url, const std::string& reply) {
  const auto fail = [&](ErrorCode code, std::string_view remedy) {
    return Failure{Blame::dependency, code, fmt::format("Redis at {}: {} {}", url.where(), reply, remedy)};
  };
  if (reply.starts_with("NOAUTH"))
    throw fail(errc::redis_refused, "Put the password in --redis: redis://:PASSWORD@host.");
  if (reply.starts_with("NOPERM")) throw fail(errc::redis_refused, "The user needs: ~{backlot}:* &{backlot}:* +@all.");
  if (reply.starts_with("OOM"))
    throw fail(errc::redis_full, "(raise maxmemory, delete videos, or set --retention-hours)");
  if (reply.starts_with("LOADING")) throw fail(errc::redis_loading, "");
  if (reply.starts_with("NEWER")) throw fail(errc::newer_record, "(a later release wrote it: upgrade this process)");
  throw fail(errc::redis_unavailable, "");
}

}  // namespace

ScriptRunner::ScriptRunner(RedisUrl url, StoreOptions options) : url_{std::move(url)}, options_{std::move(options)} {
  if (!options_.make_nonce) options_.make_nonce = [] { return random_hex(16); };
  std::map<std::string, std::string> files{
#include "scripts.inc"
  };
  for (auto& [name, source] : files) {
    source.insert(source.find('\n') + 1, library_for(source));  // The flags must stay on the first line.
    if (options_.edit_script) source = options_.edit_script(source);
    scripts_[name] = {source, sha1_hex(source)};
  }
}

std::unique_ptr<RedisConnection> ScriptRunner::connect() {
  if (const std::lock_guard lock{mutex_}; !spare_connections_.empty()) {
    std::unique_ptr<RedisConnection> spare = std::move(spare_connections_.back());
    spare_connections_.pop_back();
    if (spare->is_open()) return spare;
    spare_connections_.clear();
  }
  auto fresh = std::make_unique<RedisConnection>(url_, options_.timeout);
  // A proxy accepts connections for a Redis that is away. Find that out before anything is sent.
  fresh->call({"PING"});
  return fresh;
}

RedisReply ScriptRunner::call(const std::vector<std::string_view>& command) {
  std::unique_ptr<RedisConnection> connection = connect();
  try {
    RedisReply reply = connection->call(command);
    const std::lock_guard lock{mutex_};
    spare_connections_.push_back(std::move(connection));
    return reply;
  } catch (const Failure& failure) {
    const std::lock_guard lock{mutex_};
    spare_connections_.clear();
    throw Failure{Blame::dependency, errc::redis_no_reply, failure.error().message};
  }
}

Json ScriptRunner::run(const std::string& name, Json args, std::string_view text) {
  args["channel"] = hint_channel(url_);
  args["lease_ms"] = options_.lease.count();
  drop_nulls(args);
  const std::string encoded = to_text(args);
  const Script& script = scripts_.at(name);
  RedisReply reply = call({"EVALSHA", script.sha1, "1", redis_key_prefix, name, encoded, text});
  if (reply.is_error && reply.text.starts_with("NOSCRIPT")) {
    reply = call({"EVAL", script.source, "1", redis_key_prefix, name, encoded, text});
  }
  if (reply.is_error) throw_refusal(url_, reply.text);
  return Json::parse(reply.text);
}

}  // namespace backlot
