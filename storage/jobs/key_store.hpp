#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/job/job.hpp"
#include "storage/redis/script_runner.hpp"

namespace backlot {

enum class KeyRole {
  client,
  read_only,  ///< Sees what operators see, without secrets and videos, and can do nothing.
  admin,
};

/// What a short-lived token may do with the key that made it.
struct TokenTerms {
  Instant expires_at = 0;
  std::vector<std::string> scopes;
  std::map<std::string, std::string> metadata;  ///< Of every job that it makes or sees.
};

struct ApiKey {
  std::string id;
  std::string hash;      ///< SHA-256 of the key, which is random and so needs no salt. The key itself is never stored.
  std::string old_hash;  ///< Works too, for any overlap after a rotation.
  Instant old_hash_until = 0;
  std::string name;
  std::string tenant = "default";
  KeyRole role = KeyRole::client;
  Priority max_priority = Priority::normal;
  Allowance allowance;
  int requests_per_minute = 0;                            ///< 0 is no limit.
  std::int64_t max_asset_bytes = std::int64_t{10} << 30;  ///< The same.
  int monthly_gpu_seconds = 0;                            ///< The same.
  bool block_on_json = false;  ///< For Dynamo clients whose requests look like anyone else's.

  std::string webhook_url;
  std::string webhook_secret;
  std::string old_webhook_secret;  ///< Signs too, for a while after a rotation.
  Instant old_secret_until = 0;
  /// The server's webhook secret signs too for a key of the first release, which has no such time until it is rotated.
  std::optional<Instant> server_signs_until;

  Instant created_at = 0;
  Instant revoked_at = 0;

  std::optional<TokenTerms> token;  ///< If one was shown in the key's place. It is never stored.

  bool is_operator() const { return role != KeyRole::client; }
  /// Whether a secret with this hash works.
  bool accepts(const std::string& shown_hash, Instant now) const;
};

/// What an operator can set. A field that is empty stays as it is.
struct KeySettings {
  std::optional<std::string> name;
  std::optional<KeyRole> role;
  std::optional<double> weight;
  std::optional<Priority> max_priority;
  std::optional<int> max_queued;
  std::optional<int> max_running;
  std::optional<int> requests_per_minute;
  std::optional<std::int64_t> max_asset_bytes;
  std::optional<int> monthly_gpu_seconds;
  std::optional<bool> block_on_json;
  std::optional<std::string> webhook_url;
};

struct KeyList {
  std::string revision;
  bool only_changes = false;
  std::vector<ApiKey> keys;
};

/// API keys in Redis. It blocks and fails as JobStore does.
class KeyStore {
public:
  explicit KeyStore(ScriptRunner& scripts) : scripts_{scripts} {}

  /// The role is given in `settings`.
  ApiKey create(const ApiKey& key, const KeySettings& settings = {});
  /// These give nothing if there is no such key. A revoked key stays on record, and is neither edited nor rotated.
  std::optional<ApiKey> revoke(const std::string& id);
  std::optional<ApiKey> edit(const std::string& id, const KeySettings& settings);
  std::optional<ApiKey> rotate(const std::string& id, const std::string& hash, std::chrono::milliseconds overlap);
  std::optional<ApiKey> rotate_webhook_secret(const std::string& id, const std::string& secret,
                                              std::chrono::milliseconds overlap);

  /// Gives the key's weight and limits to its unfinished jobs, a page at a time.
  void apply_allowance(const std::string& id);

  /// Only those that have changed since the revision `known`, if Redis can still tell.
  KeyList list(const std::optional<std::string>& known = std::nullopt);

  /// The deployment's part of what signs tokens. The first call makes it.
  std::string token_secret();

private:
  std::optional<ApiKey> change(nlohmann::json args);

  ScriptRunner& scripts_;
};

BACKLOT_DECLARE_JSON(KeyRole);
BACKLOT_DECLARE_JSON(KeySettings);

}  // namespace backlot
