#include "storage/redis/script_runner.hpp"

#include <sstream>

#include <fmt/format.h>
#include <openssl/sha.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"
#include "storage/redis/packs.hpp"
#include "storage/redis/refusal.hpp"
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

}  // namespace

ScriptRunner::ScriptRunner(RedisUrl url, StoreOptions options)
    : options_{std::move(options)}, primary_{std::move(url), {options_.timeout, options_.lossy, options_.replica}} {
  if (!options_.make_nonce) options_.make_nonce = [] { return random_hex(16); };
  std::map<std::string, std::string> files{
#include "scripts.inc"
  };
  for (auto& [name, source] : files) {
    source.insert(source.find('\n') + 1, library_for(source));  // The flags must stay on the first line.
    if (options_.edit_script) source = options_.edit_script(source);
    const auto says = [&text = source](const char* line) { return text.find(line) != std::string::npos; };
    Kind kind = says("\n-- Needs no replica: ") ? Kind::routine : Kind::writes;
    if (source.find("no-writes") < source.find('\n') || says("\n-- Counts as a read: ")) kind = Kind::reads;
    scripts_[name] = {source, sha1_hex(source), kind};
  }
}

RedisReply ScriptRunner::exchange_once(bool confirmed, const Exchange& talk) {
  RedisPrimary::Link link = primary_.borrow();
  confirmed = confirmed && primary_.needs_replicas();
  if (confirmed) primary_.expect_confirmation(link);
  try {
    RedisReply reply = talk(*link.redis);
    if (reply.is_error && is_demotion(reply.text)) primary_.drop_connections();
    if (confirmed && !reply.is_error) primary_.confirm(link);
    primary_.give_back(std::move(link));
    return reply;
  } catch (const Failure& failure) {
    primary_.drop_connections();
    throw Failure{Blame::dependency, errc::redis_no_reply, failure.error().message};
  }
}

/// A server that has been demoted runs nothing, and a new connection may already lead to its successor.
RedisReply ScriptRunner::exchange(bool confirmed, const Exchange& talk) {
  RedisReply reply = exchange_once(confirmed, talk);
  if (reply.is_error && is_demotion(reply.text)) reply = exchange_once(confirmed, talk);
  return reply;
}

RedisReply ScriptRunner::call(const RedisCommand& command) {
  return exchange(false, [&](RedisConnection& redis) { return redis.call(command); });
}

void ScriptRunner::require_replicas() {
  exchange(true, [](RedisConnection&) { return RedisReply{}; });
}

Json ScriptRunner::run(const std::string& name, Json args, std::string_view text) {
  args["channel"] = hint_channel(url());
  args["lease_ms"] = options_.lease.count();
  drop_nulls(args);
  const Script& script = scripts_.at(name);
  const auto evaluate = [&](RedisConnection& redis) {
    const std::string encoded = to_text(args);
    RedisReply reply = redis.call({"EVALSHA", script.sha1, "1", redis_key_prefix, name, encoded, text});
    if (!reply.is_error || !reply.text.starts_with("NOSCRIPT")) return reply;
    return redis.call({"EVAL", script.source, "1", redis_key_prefix, name, encoded, text});
  };

  RedisReply reply = exchange(script.kind == Kind::writes, [&](RedisConnection& redis) {
    // Never for one that writes, which require_confirmed would stop halfway.
    if (script.kind == Kind::reads && primary_.needs_replicas()) args["confirmed"] = primary_.confirmed_changes();
    return evaluate(redis);
  });
  if (reply.is_error && reply.text.starts_with("UNCONFIRMED")) {
    args.erase("confirmed");
    reply = exchange(true, evaluate);
  }
  if (reply.is_error) throw redis_refusal(url().where(), reply.text);
  return Json::parse(with_packs_opened(std::move(reply.text)));
}

}  // namespace backlot
