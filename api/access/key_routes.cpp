#include <fmt/format.h>

#include "api/access/key_requests.hpp"
#include "api/access/redaction.hpp"
#include "api/access/routes.hpp"
#include "api/admin/routes.hpp"
#include "api/webhooks/standard.hpp"
#include "scheduler/base/json.hpp"
#include "storage/jobs/usage.hpp"

namespace backlot {
namespace {

/// Time for a receiver to be given the new secret.
constexpr std::chrono::hours webhook_secret_overlap{24};

/// Without its secrets.
Json key_object(const Call& call, const ApiKey& key) {
  const bool overlaps = key.revoked_at == 0 && wall_clock() < key.old_hash_until;
  return {{"id", key.id},
          {"name", key.name},
          {"tenant", key.tenant},
          {"role", key.role},
          {"admin", key.role == KeyRole::admin},
          {"weight", key.allowance.weight},
          {"max_priority", key.max_priority},
          {"max_queued", key.allowance.max_queued},
          {"max_running", key.allowance.max_running},
          {"requests_per_minute", key.requests_per_minute},
          {"max_asset_bytes", key.max_asset_bytes},
          {"monthly_gpu_seconds", key.monthly_gpu_seconds},
          {"block_on_json", key.block_on_json},
          {"webhook_url", key.webhook_url.empty() ? Json{} : Json(url_shown_to(call.key, key.webhook_url))},
          {"created_at", key.created_at / 1000},
          {"old_key_expires_at", overlaps ? Json(key.old_hash_until / 1000) : Json{}},
          {"revoked_at", key.revoked_at == 0 ? Json{} : Json(key.revoked_at / 1000)}};
}

ApiKey found_key(const std::optional<ApiKey>& key) {
  if (key) return *key;
  throw Failure{Blame::request, errc::not_found, "There is no key with that id. `backlot admin keys list` shows them."};
}

ApiKey unrevoked_key(const std::optional<ApiKey>& key) {
  if (found_key(key).revoked_at == 0) return *key;
  throw Failure{Blame::request, errc::wrong_state, "That key has been revoked, which is for good. Create another."};
}

Json changed_key(const Call& call, const ApiKey& key, const char* action, const std::string& detail = {}) {
  record_action(call, action, key.id, "tenant " + key.tenant + detail);
  call.api.gate.refresh();
  return key_object(call, key);
}

/// For the audit log, which a read-only key can see.
std::string settings_text(const KeySettings& settings) {
  std::string text;
  const Json fields = settings;
  for (const auto& [name, value] : fields.items()) {
    if (!value.is_null())
      text += name == "webhook_url" ? ", webhook_url" : fmt::format(", {} {}", name, to_text(value));
  }
  return text;
}

void check_key_webhook(const Call& call, const KeySettings& settings) {
  if (!settings.webhook_url.value_or("").empty()) check_url(*settings.webhook_url, call.api.settings.urls);
}

}  // namespace

Answer create_key(const Call& call) {
  const NewKey wanted = requested_key(call.request);
  check_key_webhook(call, wanted.settings);
  ApiKey key{.tenant = wanted.tenant, .webhook_secret = new_webhook_secret()};
  const std::string text = mint_key(key);
  Json shown = changed_key(call, call.api.keys.create(key, wanted.settings), "key.create");
  shown["key"] = text;
  shown["webhook_secret"] = key.webhook_secret;
  return http::json_response(shown);
}

Answer list_keys(const Call& call) {
  std::vector<ApiKey> keys = call.api.keys.list().keys;
  std::ranges::sort(keys, {}, &ApiKey::created_at);
  std::map<std::string, double> usage = call.api.operations.figures().tallies["gpu_seconds"];
  std::map<std::string, std::int64_t> this_month = gpu_ms_by_key(call.api.store.scripts(), wall_clock());
  Json shown = Json::array();
  for (const ApiKey& key : keys) {
    shown.push_back(key_object(call, key));
    shown.back()["gpu_seconds"] = rounded(usage[key.tenant + " " + key.id]);
    shown.back()["gpu_seconds_this_month"] = static_cast<double>(this_month[key.id]) / 1000;
  }
  return http::json_response({{"data", shown}, {"other_gpu_seconds", rounded(usage["default "])}});
}

Answer edit_key(const Call& call) {
  const KeySettings settings = requested_edit(call.request);
  check_key_webhook(call, settings);
  const ApiKey key = unrevoked_key(call.api.keys.edit(call.id, settings));
  const Json shown = changed_key(call, key, "key.edit", settings_text(settings));
  if (settings.weight || settings.max_queued || settings.max_running) call.api.keys.apply_allowance(key.id);
  return http::json_response(shown);
}

Answer revoke_key(const Call& call) {
  return http::json_response(changed_key(call, found_key(call.api.keys.revoke(call.id)), "key.revoke"));
}

Answer rotate_key(const Call& call) {
  const std::chrono::milliseconds overlap = requested_overlap(call.request);
  ApiKey key = found_key(call.api.gate.key(call.id));
  const std::string text = mint_key(key);
  Json shown = changed_key(call, unrevoked_key(call.api.keys.rotate(key.id, key.hash, overlap)), "key.rotate_key",
                           fmt::format(", overlap {:g} h", static_cast<double>(overlap.count()) / 3'600'000));
  shown["key"] = text;
  return http::json_response(shown);
}

Answer rotate_webhook_secret(const Call& call) {
  const std::string secret = new_webhook_secret();
  const ApiKey key = found_key(call.api.keys.rotate_webhook_secret(call.id, secret, webhook_secret_overlap));
  Json shown = changed_key(call, key, "key.rotate_webhook_secret");
  shown["webhook_secret"] = secret;
  shown["note"] =
      "Only the webhook secret is new. The API key itself is unchanged and still works; rotate-key replaces it.";
  return http::json_response(shown);
}

}  // namespace backlot
