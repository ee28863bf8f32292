#include "storage/jobs/pairing.hpp"

#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

constexpr std::size_t identity_digits = 16;
constexpr const char* roll_call_key = "roll-call";
constexpr int watches_to_answer = 3;

bool is_identity(std::string_view text) {
  return text.size() == identity_digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Failure mismatch(std::string message) { return {Blame::request, errc::store_mismatch, std::move(message)}; }

Failure name_taken(const std::string& store, const char* key) {
  return mismatch(fmt::format(
      "{} has a file '{}' that backlot did not write, and backlot needs that name; give --store a folder or a prefix "
      "of its own",
      store, key));
}

/// The object `roll-call`.
struct RollCall {
  std::string nonce;
  std::int64_t changes = 0;  ///< How many the caller's Redis had counted.
  bool knew_last = false;    ///< That Redis knew the call before this one.
  bool answered = false;
};
BACKLOT_JSON(RollCall, nonce, changes, knew_last, answered)

RollCall read_roll_call(ObjectStore& objects, const std::string& store) {
  const std::optional<std::string> text = objects.find(roll_call_key);
  if (!text) return {};
  const Json call = Json::parse(*text, nullptr, false);
  if (!call.contains("nonce") || !call.contains("knew_last")) throw name_taken(store, roll_call_key);
  return call;
}

/// What Redis knows of the pair.
struct Side {
  std::string identity;
  std::string store;
  bool unmarked = false;  ///< The identity is new, and may not be in the store yet.
  bool copy = false;
  std::int64_t changes = 0;
  bool own_call = false;
};

Side ask(ScriptRunner& redis, Json args) {
  const Json reply = redis.run("pairing", std::move(args));
  return {reply["identity"], reply["store"],   reply["unmarked"],
          reply["copy"],     reply["changes"], reply.value("own_call", false)};
}

std::optional<std::string> read_owner(ObjectStore& objects, const std::string& store) {
  std::optional<std::string> owner = objects.find(owner_key);
  if (owner && !is_identity(*owner)) throw name_taken(store, owner_key);
  return owner;
}

void require_match(const Side& side, const std::optional<std::string>& owner, const RedisUrl& url,
                   const std::string& store) {
  if (owner ? *owner == side.identity : side.identity.empty() || side.unmarked) return;
  const std::string redis = "the Redis at " + url.where();
  const std::string its_store = side.store.empty() ? "another store" : side.store;
  if (!owner) {
    throw mismatch(fmt::format(
        "{} is not the object store of {}, whose videos are in {}. Give every serve and worker the same --store, and "
        "check that it is mounted. If that store is gone for good, run `backlot adopt-store` with these settings",
        store, redis, its_store));
  }
  throw mismatch(fmt::format(
      "{} belongs to another Redis than {}{}. Give each deployment a --store of its own, or correct --redis. If that "
      "Redis is gone for good, run `backlot adopt-store` with these settings",
      store, redis, side.identity.empty() ? ", which is new or was emptied" : ", whose videos are in " + its_store));
}

}  // namespace

bool check_pairing(ScriptRunner& redis, ObjectStore* objects, const std::string& store) {
  // Another process may be pairing them at this moment: first in Redis, then in the store, then in Redis again.
  const Side before = ask(redis, Json::object());
  const std::optional<std::string> owner = objects ? read_owner(*objects, store) : std::nullopt;
  require_match(owner ? ask(redis, Json::object()) : before, owner, redis.url(), store);
  return before.copy;
}

void Pairing::establish() {
  check_pairing(redis_, &objects_, store_);
  Side side =
      ask(redis_, {{"change", {{"identity", random_hex(identity_digits)}, {"store", store_}, {"unmarked", true}}}});
  if (side.unmarked && !read_owner(objects_, store_)) {
    objects_.put(owner_key, side.identity);
    watches_unanswered_ = watches_to_answer;  // There can be no copy of a Redis that was paired just now.
  }
  require_match(side, read_owner(objects_, store_), redis_.url(), store_);
  if (side.unmarked || side.store.empty()) ask(redis_, {{"change", {{"identity", side.identity}, {"store", store_}}}});
  identity_ = std::move(side.identity);
}

void Pairing::adopt() {
  read_owner(objects_, store_);
  identity_ = random_hex(identity_digits);
  objects_.put(owner_key, identity_);
  ask(redis_, {{"change", {{"identity", identity_}, {"store", store_}}}, {"replace", true}});
}

Custody Pairing::watch() {
  if (identity_.empty()) establish();
  // Either may have been emptied under this process, which knows that they belong together.
  Side side = ask(redis_, Json::object());
  if (side.identity.empty())
    side = ask(redis_, {{"change", {{"identity", identity_}, {"store", store_}, {"copy", copy_}}}});
  std::optional<std::string> owner = objects_.find(owner_key);
  if (!owner && side.identity == identity_) objects_.put(owner_key, *(owner = identity_));
  if (owner != side.identity) return Custody::lost;

  if (identity_ != side.identity) watches_unanswered_ = -1;  // The store was adopted, so any earlier answer is void.
  identity_ = side.identity;
  copy_ = side.copy;
  return copy_ ? Custody::copy : follow_roll_call(side.changes);
}

Custody Pairing::give_up_custody() {
  ask(redis_, {{"change", {{"identity", identity_}, {"store", store_}, {"copy", true}}}});
  copy_ = true;
  return Custody::copy;
}

Custody Pairing::follow_roll_call(std::int64_t changes) {
  RollCall call = read_roll_call(objects_, store_);
  const bool own = !call.nonce.empty() && (call.nonce == own_call_ || ask(redis_, {{"heard", call.nonce}}).own_call);
  const bool drowned_out = !own && call.answered && watches_unanswered_ < watches_to_answer;
  if (drowned_out) watches_unanswered_ = -1;
  if (watches_unanswered_ < 0 || own_call_.empty() || call.nonce.empty()) {
    call = {.nonce = random_hex(identity_digits), .changes = changes, .knew_last = own};
    ask(redis_, {{"call", call.nonce}});
    objects_.put(roll_call_key, to_text(call));
  } else if (own && call.answered) {
    return give_up_custody();
  } else if (!own && !call.answered) {
    call.answered = true;
    objects_.put(roll_call_key, to_text(call));
    // A copy of this Redis knows its last call, or else is from before that call.
    const bool surely_the_copy = call.knew_last || call.changes < changes_at_own_call_;
    if (!surely_the_copy || watches_unanswered_ < watches_to_answer) return give_up_custody();
  }
  if (!call.answered) {
    own_call_ = call.nonce;
    changes_at_own_call_ = call.changes;
  }
  watches_unanswered_ = std::min(watches_unanswered_ + 1, watches_to_answer);
  return watches_unanswered_ < watches_to_answer ? Custody::unsettled : Custody::held;
}

}  // namespace backlot
