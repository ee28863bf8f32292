#include "storage/jobs/asset_store.hpp"

#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"
#include "storage/jobs/asset_id.hpp"

namespace backlot {

BACKLOT_JSON(Asset, id, name, api_key, kind, object, size, seconds, has_sound, created_at)

namespace {

std::optional<Asset> asset_in(const Json& answer) {
  return answer.contains("asset") ? std::optional{answer.at("asset").get<Asset>()} : std::nullopt;
}

}  // namespace

Asset AssetStore::add(const ApiKey& key, Asset asset, const Content& file) {
  if (asset.id.empty()) asset.id = new_asset_id(key.tenant, {});
  asset.api_key = key.id;
  asset.object = {fmt::format("assets/{}/file", random_hex(32)), file.size(), file.sha256()};
  const auto ask = [&](bool written) {
    return scripts_.run("add_asset", {{"tenant", key.tenant},
                                      {"asset", asset},
                                      {"written", written},
                                      {"quota", key.max_asset_bytes},
                                      {"most", most_for_a_tenant}});
  };
  Json answer = ask(false);
  if (answer["outcome"] == "expected") {
    objects_.put_content(asset.object.key, file);
    answer = ask(true);
  }

  const std::string outcome = answer["outcome"];
  if (outcome == "added") return answer["asset"];
  if (outcome == "too_late")
    throw Failure{Blame::dependency, errc::store_stalled, "Storing the asset took too long. Try again."};
  if (outcome == "id_taken") {
    throw Failure{Blame::request, errc::idempotency_key_reused,
                  "This Idempotency-Key was used for another file or name. Use a new key for a new upload.",
                  "Idempotency-Key"};
  }
  if (outcome == "name_taken") {
    throw Failure{Blame::request, errc::name_taken,
                  fmt::format("Another file has this name, as {}. Delete it, or choose another name.",
                              asset_in(answer).value().id),
                  "name"};
  }
  throw Failure{
      Blame::request, errc::asset_quota_exceeded,
      outcome == "too_many"
          ? fmt::format("A tenant may keep {} assets. Delete some.", most_for_a_tenant)
          : fmt::format("This API key may keep {} bytes of assets. It has {}, and this file has {}. Delete some, "
                        "or ask for a larger quota.",
                        key.max_asset_bytes, answer["used"].get<std::int64_t>(), file.size()),
      "file"};
}

std::optional<Asset> AssetStore::find(const std::string& tenant, const std::string& id_or_name) {
  return asset_in(scripts_.run("find_asset", {{"tenant", tenant}, {"id_or_name", id_or_name}}));
}

AssetPage AssetStore::list(const ApiKey& key, const PageRequest& page) {
  const Json answer = scripts_.run("list_assets", {{"tenant", key.tenant},
                                                   {"api_key", key.id},
                                                   {"after", page.after},
                                                   {"limit", page.limit},
                                                   {"ascending", page.ascending}});
  if (answer.contains("lost_place")) {
    throw Failure{Blame::request, errc::invalid_value, "after must be the id of an asset that still exists.", "after"};
  }
  AssetPage found{.used_bytes = answer["used"]};
  read_field(answer, "assets", found.assets);
  found.more = std::ssize(found.assets) > page.limit;
  if (found.more) found.assets.pop_back();
  return found;
}

std::optional<Asset> AssetStore::remove(const std::string& tenant, const std::string& id_or_name) {
  return asset_in(scripts_.run("delete_asset", {{"tenant", tenant}, {"id_or_name", id_or_name}}));
}

}  // namespace backlot
