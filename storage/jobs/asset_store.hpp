#pragma once

#include "storage/jobs/job_store.hpp"
#include "storage/jobs/key_store.hpp"
#include "storage/objects/object_store.hpp"

namespace backlot {

/// A picture, a video or a sound that a tenant keeps, as the file that was sent.
struct Asset {
  std::string id;
  std::string name;     ///< Empty if it has none.
  std::string api_key;  ///< The id of the one whose quota it counts against.
  MediaKind kind = MediaKind::image;
  StoredObject object;
  Size size;
  double seconds = 0;
  bool has_sound = false;
  Instant created_at = 0;
};

struct AssetPage {
  std::vector<Asset> assets;
  bool more = false;
  std::int64_t used_bytes = 0;  ///< Of the key's quota.
};

/// Assets: their records in Redis and their files in the object store. It blocks and fails as JobStore does.
class AssetStore {
public:
  static constexpr int most_for_a_tenant = 100'000;
  static constexpr std::string_view id_prefix = "asset_";

  AssetStore(ScriptRunner& scripts, ObjectStore& objects) : scripts_{scripts}, objects_{objects} {}

  /// Gives it its object, and an id if it has none. The same file under the same name or id is the asset that is there
  /// already. Throws the request's "name_taken", "idempotency_key_reused" or "asset_quota_exceeded".
  Asset add(const ApiKey& key, Asset asset, const Content& file);

  std::optional<Asset> find(const std::string& tenant, const std::string& id_or_name);
  /// Throws the request's Failure if the page follows an asset that has gone.
  AssetPage list(const ApiKey& key, const PageRequest& page);
  /// Its object is left to the janitor.
  std::optional<Asset> remove(const std::string& tenant, const std::string& id_or_name);

private:
  ScriptRunner& scripts_;
  ObjectStore& objects_;
};

}  // namespace backlot
