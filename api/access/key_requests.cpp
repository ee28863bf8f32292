#include "api/access/key_requests.hpp"

#include <cmath>
#include <regex>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

/// Takes the fields of a JSON object one at a time, so that a misspelt limit is refused rather than left off.
class KeyFields {
public:
  KeyFields(const Content& body, const char* example)
      : rest_(Json::parse(body.size() < 16384 ? body.read() : "", nullptr, false)) {
    if (!rest_.is_object())
      throw Failure{Blame::request, errc::invalid_json, fmt::format("Send a JSON object, such as {}.", example)};
  }

  bool empty() const { return rest_.empty(); }
  bool has(const char* name) const { return rest_.contains(name); }

  void drop_nulls() {
    std::erase_if(rest_.get_ref<Json::object_t&>(), [](const auto& field) { return field.second.is_null(); });
  }

  template <class Value, class Check>
  void take(const char* name, Value& value, const char* expected, Check is_good) {
    if (!has(name)) return;
    const Json given = std::move(rest_[name]);
    rest_.erase(name);
    if (!is_good(given))
      throw Failure{Blame::request, errc::invalid_value, fmt::format("{} must be {}.", name, expected), name};
    given.get_to(value);
  }

  void refuse_the_rest(const char* subject) const {
    if (empty()) return;
    const std::string& name = rest_.get_ref<const Json::object_t&>().begin()->first;
    throw Failure{Blame::request, errc::invalid_value, fmt::format("{} has no setting '{}'.", subject, name), name};
  }

private:
  Json rest_;
};

std::optional<KeyRole> take_role(KeyFields& fields) {
  std::optional<KeyRole> role;
  std::optional<bool> admin;
  fields.take("role", role, "client, read-only or admin",
              [](const Json& given) { return given == "client" || given == "read-only" || given == "admin"; });
  fields.take("admin", admin, "true or false", [](const Json& given) { return given.is_boolean(); });
  if (!admin) return role;
  if (role && *admin != (role == KeyRole::admin))
    throw Failure{Blame::request, errc::invalid_value, "admin contradicts role. Give only the role.", "admin"};
  return role.value_or(*admin ? KeyRole::admin : KeyRole::client);
}

KeySettings take_settings(KeyFields& fields) {
  const auto is_limit = [](const Json& given) { return given.is_number_unsigned() && given <= 1'000'000'000; };
  const char* const limit = "a whole number, or 0 for no limit";

  KeySettings settings{.role = take_role(fields)};
  fields.take("name", settings.name, "text", [](const Json& given) { return given.is_string(); });
  fields.take("weight", settings.weight, "a number from 0.001 to 1000",
              [](const Json& given) { return given.is_number() && given >= 0.001 && given <= 1000; });
  fields.take("max_priority", settings.max_priority, "low, normal or high",
              [](const Json& given) { return given == "low" || given == "normal" || given == "high"; });
  fields.take("max_queued", settings.max_queued, limit, is_limit);
  fields.take("max_running", settings.max_running, limit, is_limit);
  fields.take("requests_per_minute", settings.requests_per_minute, limit, is_limit);
  // Lua writes numbers with 14 digits.
  fields.take("max_asset_bytes", settings.max_asset_bytes, limit,
              [](const Json& given) { return given.is_number_unsigned() && given < 100'000'000'000'000; });
  fields.take("monthly_gpu_seconds", settings.monthly_gpu_seconds, limit, is_limit);
  fields.take("block_on_json", settings.block_on_json, "true or false",
              [](const Json& given) { return given.is_boolean(); });
  if (fields.has("webhook_url")) {
    fields.take("webhook_url", settings.webhook_url, "a URL",
                [](const Json& given) { return given.is_string() || given.is_null(); });
    if (!settings.webhook_url) settings.webhook_url.emplace();  // Null is how a key without one is shown.
  }
  fields.refuse_the_rest("A key");
  return settings;
}

}  // namespace

NewKey requested_key(const http::Request& request) {
  KeyFields fields{request.body, R"({"tenant": "acme"})"};
  fields.drop_nulls();
  std::string tenant = ApiKey{}.tenant;
  fields.take("tenant", tenant, "up to 64 letters, digits and . _ @ -", [](const Json& given) {
    return given.is_string() && std::regex_match(given.get<std::string>(), std::regex{"[A-Za-z0-9._@-]{1,64}"});
  });
  return {tenant, take_settings(fields)};
}

KeySettings requested_edit(const http::Request& request) {
  KeyFields fields{request.body, R"({"max_running": 2})"};
  if (fields.empty())
    throw Failure{Blame::request, errc::invalid_value, "Name a setting to change, such as the weight or the role."};
  if (fields.has("tenant")) {
    throw Failure{Blame::request, errc::invalid_value,
                  "A key cannot leave its tenant, who owns its jobs and assets. Create another key.", "tenant"};
  }
  return take_settings(fields);
}

std::chrono::milliseconds requested_overlap(const http::Request& request) {
  if (request.body.empty()) return {};
  KeyFields fields{request.body, R"({"overlap_hours": 24})"};
  fields.drop_nulls();
  double hours = 0;
  fields.take("overlap_hours", hours, "a number from 0 to 2160, which is 90 days",
              [](const Json& given) { return given.is_number() && given >= 0 && given <= 2160; });
  fields.refuse_the_rest("A rotation");
  return std::chrono::milliseconds{std::llround(hours * 3'600'000)};
}

}  // namespace backlot
