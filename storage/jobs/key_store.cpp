#include "storage/jobs/key_store.hpp"

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON_ENUM(KeyRole, "client", "read-only", "admin")
BACKLOT_JSON(KeySettings, name, role, weight, max_priority, max_queued, max_running, requests_per_minute,
             max_asset_bytes, monthly_gpu_seconds, block_on_json, webhook_url)

#define BACKLOT_KEY_FIELDS                                                                                         \
  id, hash, old_hash, old_hash_until, name, tenant, max_priority, allowance, requests_per_minute, max_asset_bytes, \
      monthly_gpu_seconds, block_on_json, webhook_url, webhook_secret, old_webhook_secret, old_secret_until,       \
      server_signs_until, created_at, revoked_at

void to_json(Json& to, const ApiKey& from) {
  BACKLOT_WRITE_FIELDS(BACKLOT_KEY_FIELDS)
  to["admin"] = false;
}

/// scripts/change_key.lua writes the role so that the first release takes no key for a more powerful one.
void from_json(const Json& from, ApiKey& to) {
  BACKLOT_READ_FIELDS(BACKLOT_KEY_FIELDS)
  if (from.value("admin", false)) to.role = KeyRole::admin;
  if (from.contains("read_only_hash")) {
    to.role = KeyRole::read_only;
    from["read_only_hash"].get_to(to.hash);
  }
}

BACKLOT_JSON(KeyList, revision, only_changes, keys)

bool ApiKey::accepts(const std::string& shown_hash, Instant now) const {
  return revoked_at == 0 &&
         (same_secret(shown_hash, hash) || (now < old_hash_until && same_secret(shown_hash, old_hash)));
}

std::optional<ApiKey> KeyStore::change(Json args) {
  args["nonce"] = scripts_.options().make_nonce();
  const KeyList changed = scripts_.run("change_key", std::move(args));
  return changed.keys.empty() ? std::nullopt : std::optional{changed.keys.front()};
}

ApiKey KeyStore::create(const ApiKey& key, const KeySettings& settings) {
  return change({{"id", key.id}, {"create", key}, {"settings", settings}}).value();
}

std::optional<ApiKey> KeyStore::revoke(const std::string& id) { return change({{"id", id}, {"revoke", true}}); }

std::optional<ApiKey> KeyStore::edit(const std::string& id, const KeySettings& settings) {
  return change({{"id", id}, {"settings", settings}});
}

std::optional<ApiKey> KeyStore::rotate(const std::string& id, const std::string& hash,
                                       std::chrono::milliseconds overlap) {
  return change({{"id", id}, {"hash", hash}, {"overlap_ms", overlap.count()}});
}

std::optional<ApiKey> KeyStore::rotate_webhook_secret(const std::string& id, const std::string& secret,
                                                      std::chrono::milliseconds overlap) {
  return change({{"id", id}, {"secret", secret}, {"overlap_ms", overlap.count()}});
}

void KeyStore::apply_allowance(const std::string& id) {
  for (Json after = 0; !after.is_null();)
    after = scripts_.run("apply_allowance", {{"id", id}, {"after", after}})["next"];
}

std::string KeyStore::token_secret() {
  return scripts_.run("get_or_set", {{"name", "token_secret"}, {"offer", random_hex(64)}})["value"];
}

KeyList KeyStore::list(const std::optional<std::string>& known) {
  Json slice = scripts_.run("keys", {{"known", known}, {"cursor", "0"}});
  KeyList list = slice;  // With the first slice's revision, so that a change meanwhile is read next time.
  while (slice["cursor"] != "0") {
    slice = scripts_.run("keys", {{"cursor", slice["cursor"]}});
    for (const Json& key : slice["keys"]) list.keys.push_back(key.get<ApiKey>());
  }
  std::set<std::string> seen;  // A scan may give a key twice.
  std::erase_if(list.keys, [&](const ApiKey& key) { return !seen.insert(key.id).second; });
  return list;
}

}  // namespace backlot
