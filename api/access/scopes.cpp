#include "api/access/scopes.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/request/limits.hpp"
#include "api/request/text.hpp"
#include "api/videos/routes.hpp"
#include "api/videos/stored_media.hpp"
#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

constexpr Scope all_scopes[] = {
    {.name = "videos:create", .by_default = true},
    {.name = "videos:read", .by_default = true},
    {.name = "videos:list"},
    {.name = "videos:delete"},
    {.name = "assets:create", .by_default = true},
    {.name = "assets:list", .keeps_to_metadata = false},
    {.name = "assets:delete", .keeps_to_metadata = false},
    {.name = "live", .by_default = true},
};

struct TokenRoute {
  std::string_view route;
  std::string_view scope;  ///< Empty: any token will do.
};

/// Every other route is closed to tokens. Before one is added here, its handler must pass each job that its body
/// names through seen_by(), and each job that it makes through apply_key().
constexpr TokenRoute token_routes[] = {
    {"POST /v1/videos", "videos:create"},
    {"POST /v1/videos/sync", "videos:create"},
    {"POST /v1/videos/extensions", "videos:create"},
    {"POST /v1/videos/{id}/cancel", "videos:create"},
    {"POST /v1/videos/{id}/continue", "videos:create"},
    {"POST /v1/videos/{id}/rerun", "videos:create"},
    {"POST /v1/sequences", "videos:create"},
    {"POST /v1/sequences/{id}/retake", "videos:create"},
    {"GET /v1/videos/{id}", "videos:read"},
    {"GET /v1/videos/{id}/content", "videos:read"},
    {"GET /v1/videos/{id}/events", "videos:read"},
    {"GET /v1/videos/{id}/inputs/{n}", "videos:read"},
    {"GET /v1/videos", "videos:list"},
    {"DELETE /v1/videos/{id}", "videos:delete"},
    {"POST /v1/assets", "assets:create"},
    {"GET /v1/assets", "assets:list"},
    {"DELETE /v1/assets/{id}", "assets:delete"},
    {"GET /v1/assets/{id}", ""},
    {"GET /v1/assets/{id}/content", ""},
    {"POST /assets", "assets:create"},
    {"DELETE /assets/{id}", "assets:delete"},
    {"GET /assets/{id}", ""},
    {"GET /v1/loras", ""},
    {"GET /v1/model_info", ""},
    {"GET /v1/models", ""},
    {"GET /v1/models/{id}", ""},
    {"GET /ws", "live"},
};

bool lacks_scope(const ApiKey& key, std::string_view scope) {
  return key.token && !scope.empty() && std::ranges::count(key.token->scopes, scope) == 0;
}

bool has_bound_metadata(const ApiKey& key) { return key.token && !key.token->metadata.empty(); }

}  // namespace

std::span<const Scope> token_scopes() { return all_scopes; }

bool takes_tokens(std::string_view route) { return std::ranges::count(token_routes, route, &TokenRoute::route) > 0; }

void check_scope(JobStore& store, const ApiKey& key, std::string_view route, const std::string& id) {
  if (!key.token) return;
  const auto* const open = std::ranges::find(token_routes, route, &TokenRoute::route);
  if (open == std::end(token_routes))
    throw Failure{Blame::request, errc::permission_denied, fmt::format("No token opens {}. Use an API key.", route)};
  if (lacks_scope(key, open->scope)) {
    throw Failure{Blame::request, errc::permission_denied,
                  fmt::format("{} needs a token that was made with the scope {}.", route, open->scope)};
  }
  if (id.empty() || !open->scope.starts_with("videos:") || !has_bound_metadata(key)) return;
  // A job's metadata never changes, so this still holds when the route runs.
  if (JobAnswer answer = store.find(key.tenant, id); answer.job) job_or_refuse(seen_by(key, std::move(answer)), id);
}

JobAnswer seen_by(const ApiKey& key, JobAnswer answer) {
  const bool hidden =
      key.token && answer.job && !std::ranges::includes(answer.job->request.metadata, key.token->metadata);
  return hidden ? JobAnswer{.verdict = Verdict::missing} : std::move(answer);
}

void bind_metadata(const ApiKey& key, std::map<std::string, std::string>& metadata) {
  if (!key.token) return;
  for (const auto& [name, value] : key.token->metadata) {
    if (metadata.try_emplace(name, value).first->second == value) continue;
    throw Failure{Blame::request, errc::permission_denied,
                  fmt::format("This token sets metadata.{} itself. Leave it out.", name), "metadata." + name};
  }
  if (metadata.size() <= request_limits::metadata_pairs) return;
  request::refuse(errc::invalid_value, "metadata",
                  fmt::format("with the token's own, metadata has {} pairs, and {} are the most", metadata.size(),
                              request_limits::metadata_pairs));
}

void check_asset_name(const ApiKey& key, std::string_view id_or_name) {
  if (!lacks_scope(key, "assets:list") || looks_like_asset_id(id_or_name)) return;
  throw Failure{Blame::request, errc::permission_denied,
                "Without the scope assets:list, a token neither uses nor gives an asset's name. Use the asset's id."};
}

std::string holder_mark(const ApiKey& key) {
  return has_bound_metadata(key) ? sha256_hex(to_text(key.token->metadata)) + "\n" : "";
}

std::string own_idempotency_key(const ApiKey& key, std::string_view given) {
  return key.token && !given.empty() ? fmt::format("token\n{}{}", holder_mark(key), given) : std::string{given};
}

}  // namespace backlot
