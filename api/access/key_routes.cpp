#include <regex>

#include <fmt/core.h>

#include "api/access/routes.hpp"
#include "api/admin/routes.hpp"
#include "api/webhooks/standard.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

/// Time for a receiver to be given the new secret.
constexpr std::chrono::hours secret_overlap{24};

/// Without its secrets.
Json key_object(const ApiKey& key) {
  return {{"id", key.id},
          {"name", key.name},
          {"tenant", key.tenant},
          {"admin", key.admin},
          {"weight", key.allowance.weight},
          {"max_priority", key.max_priority},
          {"max_queued", key.allowance.max_queued},
          {"max_running", key.allowance.max_running},
          {"requests_per_minute", key.requests_per_minute},
          {"max_asset_bytes", key.max_asset_bytes},
          {"block_on_json", key.block_on_json},
          {"webhook_url", key.webhook_url.empty() ? Json{} : Json(key.webhook_url)},
          {"created_at", key.created_at / 1000},
          {"revoked_at", key.revoked_at == 0 ? Json{} : Json(key.revoked_at / 1000)}};
}

/// Takes the fields of a JSON object one at a time, so that a misspelt limit is refused rather than left off.
class Fields {
public:
  explicit Fields(const Content& body) : rest_(Json::parse(body.size() < 16384 ? body.read() : "", nullptr, false)) {
    if (!rest_.is_object())
      throw Failure{Blame::request, errc::invalid_json, "Send a JSON object, such as {\"tenant\": \"acme\"}."};
  }

  template <class Value, class Check>
  void take(const char* name, Value& value, const char* expected, Check is_good) {
    if (!rest_.contains(name)) return;
    const Json given = std::move(rest_[name]);
    rest_.erase(name);
    if (given.is_null()) return;
    if (!is_good(given))
      throw Failure{Blame::request, errc::invalid_value, fmt::format("{} must be {}.", name, expected), name};
    given.get_to(value);
  }

  void refuse_the_rest() const {
    if (rest_.empty()) return;
    const std::string& name = rest_.get_ref<const Json::object_t&>().begin()->first;
    throw Failure{Blame::request, errc::invalid_value, fmt::format("A key has no setting '{}'.", name), name};
  }

private:
  Json rest_;
};

ApiKey requested_key(const http::Request& request) {
  const auto is_flag = [](const Json& given) { return given.is_boolean(); };
  const auto is_text = [](const Json& given) { return given.is_string(); };
  const auto is_limit = [](const Json& given) { return given.is_number_unsigned() && given <= 1'000'000'000; };
  const char* const limit = "a whole number, or 0 for no limit";

  ApiKey key;
  Fields fields{request.body};
  fields.take("tenant", key.tenant, "up to 64 letters, digits and . _ @ -", [](const Json& given) {
    return given.is_string() && std::regex_match(given.get<std::string>(), std::regex{"[A-Za-z0-9._@-]{1,64}"});
  });
  fields.take("name", key.name, "text", is_text);
  fields.take("admin", key.admin, "true or false", is_flag);
  fields.take("weight", key.allowance.weight, "a number from 0.001 to 1000",
              [](const Json& given) { return given.is_number() && given >= 0.001 && given <= 1000; });
  fields.take("max_priority", key.max_priority, "low, normal or high",
              [](const Json& given) { return given == "low" || given == "normal" || given == "high"; });
  fields.take("max_queued", key.allowance.max_queued, limit, is_limit);
  fields.take("max_running", key.allowance.max_running, limit, is_limit);
  fields.take("requests_per_minute", key.requests_per_minute, limit, is_limit);
  // Lua writes numbers with 14 digits.
  fields.take("max_asset_bytes", key.max_asset_bytes, limit,
              [](const Json& given) { return given.is_number_unsigned() && given < 100'000'000'000'000; });
  fields.take("block_on_json", key.block_on_json, "true or false", is_flag);
  fields.take("webhook_url", key.webhook_url, "a URL", is_text);
  fields.refuse_the_rest();
  return key;
}

Json changed_key(const Call& call, const std::optional<ApiKey>& key, const char* action) {
  if (!key)
    throw Failure{Blame::request, errc::not_found,
                  "There is no key with that id. `backlot admin keys list` shows them."};
  record_action(call, action, key->id, "tenant " + key->tenant);
  call.api.gate.refresh();
  return key_object(*key);
}

}  // namespace

Answer create_key(const Call& call) {
  ApiKey key = requested_key(call.request);
  if (!key.webhook_url.empty()) check_url(key.webhook_url, call.api.settings.urls);
  const std::string text = mint_key(key);
  key.webhook_secret = new_webhook_secret();
  Json shown = changed_key(call, call.api.keys.create(key), "key.create");
  shown["key"] = text;
  shown["webhook_secret"] = key.webhook_secret;
  return http::json_response(shown);
}

Answer list_keys(const Call& call) {
  std::vector<ApiKey> keys = call.api.keys.list().keys;
  std::ranges::sort(keys, {}, &ApiKey::created_at);
  std::map<std::string, double> usage = call.api.operations.figures().tallies["gpu_seconds"];
  Json shown = Json::array();
  for (const ApiKey& key : keys) {
    shown.push_back(key_object(key));
    shown.back()["gpu_seconds"] = rounded(usage[key.tenant + " " + key.id]);
  }
  return http::json_response({{"data", shown}, {"other_gpu_seconds", rounded(usage["default "])}});
}

Answer revoke_key(const Call& call) {
  return http::json_response(changed_key(call, call.api.keys.revoke(call.id), "key.revoke"));
}

Answer rotate_webhook_secret(const Call& call) {
  const std::string secret = new_webhook_secret();
  Json shown =
      changed_key(call, call.api.keys.rotate_secret(call.id, secret, secret_overlap), "key.rotate_webhook_secret");
  shown["webhook_secret"] = secret;
  shown["note"] =
      "Only the webhook secret is new. The API key itself is unchanged and still works; to replace it, create another "
      "and revoke this one.";
  return http::json_response(shown);
}

}  // namespace backlot
