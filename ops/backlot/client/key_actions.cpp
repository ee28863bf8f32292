#include "ops/backlot/client/key_actions.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"

namespace backlot::client {

Json key_request(const AdminOptions& options) {
  Json body = Json::object();
  const auto add = [&](std::string name, const auto& value, bool applies) {
    if (!value) return;
    body[name] = *value;
    if (applies) return;
    std::ranges::replace(name, '_', '-');
    throw Failure{Blame::request, errc::invalid_option,
                  fmt::format("`admin keys {}` does not take --{}", options.action, name)};
  };
  const KeyOptions& key = options.key;
  const bool sets = options.action == "create" || options.action == "edit";
  if (!options.tenant.empty()) body["tenant"] = options.tenant;
  add("name", key.name, sets);
  add("role", key.role, sets);
  add("admin", key.admin, sets);
  add("weight", key.weight, sets);
  add("max_priority", key.max_priority, sets);
  add("max_queued", key.max_queued, sets);
  add("max_running", key.max_running, sets);
  add("requests_per_minute", key.requests_per_minute, sets);
  add("max_asset_bytes", key.max_asset_bytes, sets);
  add("monthly_gpu_seconds", key.monthly_gpu_seconds, sets);
  add("block_on_json", key.block_on_json, sets);
  add("webhook_url", key.webhook_url, sets);
  add("overlap_hours", key.overlap_hours, options.action == "rotate-key");
  if (key.webhook_url == "none") body["webhook_url"] = "";
  return body;
}

void advise_on_key(const AdminOptions& options, const Json& key) {
  if (options.action == "rotate") {
    fmt::print(stderr,
               "This did not replace the API key, only its webhook secret. If the key has leaked, run `backlot admin "
               "keys rotate-key {}`.\n",
               options.id);
  }
  if (options.action == "rotate-key") {
    fmt::print(stderr, "The new key is shown only this once. The old one {}.\n",
               key.value("old_key_expires_at", Json{}).is_null() ? "no longer works" : "works until the overlap ends");
  }
  if (options.action != "create") return;
  fmt::print(stderr, "The key and its webhook secret are shown only this once.\n");
  if (options.endpoint.api_key.empty() && !key.value("admin", false)) {
    fmt::print(stderr, "Now that a key exists, admin commands need an admin key: restart serve with --admin-key.\n");
  }
}

}  // namespace backlot::client
