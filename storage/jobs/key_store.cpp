#include "storage/jobs/key_store.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON(ApiKey, id, hash, name, tenant, admin, max_priority, allowance, requests_per_minute, max_asset_bytes,
             block_on_json, webhook_url, webhook_secret, old_webhook_secret, old_secret_until, created_at, revoked_at)
BACKLOT_JSON(KeyList, revision, keys)

std::optional<ApiKey> KeyStore::change(Json args) {
  args["nonce"] = scripts_.options().make_nonce();
  const KeyList changed = scripts_.run("change_key", std::move(args));
  return changed.keys.empty() ? std::nullopt : std::optional{changed.keys.front()};
}

ApiKey KeyStore::create(const ApiKey& key) { return change({{"id", key.id}, {"create", key}}).value(); }

std::optional<ApiKey> KeyStore::revoke(const std::string& id) { return change({{"id", id}, {"revoke", true}}); }

std::optional<ApiKey> KeyStore::rotate_secret(const std::string& id, const std::string& secret,
                                              std::chrono::milliseconds overlap) {
  return change({{"id", id}, {"secret", secret}, {"overlap_ms", overlap.count()}});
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
