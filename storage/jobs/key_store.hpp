#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/job/job.hpp"
#include "storage/redis/script_runner.hpp"

namespace backlot {

struct ApiKey {
  std::string id;
  std::string hash;  ///< SHA-256 of the key, which is random and so needs no salt. The key itself is never stored.
  std::string name;
  std::string tenant = "default";
  bool admin = false;
  Priority max_priority = Priority::normal;
  Allowance allowance;
  int requests_per_minute = 0;                            ///< 0 is no limit.
  std::int64_t max_asset_bytes = std::int64_t{10} << 30;  ///< The same.
  bool block_on_json = false;  ///< For Dynamo clients whose requests look like anyone else's.

  std::string webhook_url;
  std::string webhook_secret;
  std::string old_webhook_secret;  ///< Signs too, for a while after a rotation.
  Instant old_secret_until = 0;

  Instant created_at = 0;
  Instant revoked_at = 0;
};

struct KeyList {
  std::string revision;
  std::vector<ApiKey> keys;
};

/// API keys in Redis. It blocks and fails as JobStore does.
class KeyStore {
public:
  explicit KeyStore(ScriptRunner& scripts) : scripts_{scripts} {}

  ApiKey create(const ApiKey& key);
  /// These give nothing if there is no such key. A revoked key stays on record.
  std::optional<ApiKey> revoke(const std::string& id);
  std::optional<ApiKey> rotate_secret(const std::string& id, const std::string& secret,
                                      std::chrono::milliseconds overlap);

  /// Has no keys if their revision is still `known`.
  KeyList list(const std::optional<std::string>& known = std::nullopt);

private:
  std::optional<ApiKey> change(nlohmann::json args);

  ScriptRunner& scripts_;
};

}  // namespace backlot
