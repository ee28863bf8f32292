#include <set>

#include <fmt/format.h>

#include "actors/runtime/log.hpp"
#include "api/access/routes.hpp"
#include "api/access/scopes.hpp"
#include "api/admin/host_routes.hpp"
#include "api/admin/routes.hpp"
#include "api/assets/routes.hpp"
#include "api/batches/routes.hpp"
#include "api/live/routes.hpp"
#include "api/loras/routes.hpp"
#include "api/minimax/routes.hpp"
#include "api/pages/routes.hpp"
#include "api/probes.hpp"
#include "api/public_error.hpp"
#include "api/request/form.hpp"
#include "api/request/text.hpp"
#include "api/sequences/routes.hpp"
#include "api/usage/routes.hpp"
#include "api/videos/model_info.hpp"
#include "api/webhooks/routes.hpp"

namespace backlot {
namespace {

struct Route {
  std::string_view method;
  std::string_view pattern;
  Access access;
  Answer (*handler)(const Call&);
  /// For a list, its query parameters, with spaces between. Any other would be a filter that filters nothing.
  std::optional<std::string_view> parameters;
};

/// A route is closed to tokens unless access/scopes.cpp names it.
constexpr Route routes[] = {
    {"GET", "/", Access::anyone, show_home},
    {"POST", "/v1/videos", Access::client, create_video},
    {"GET", "/v1/videos", Access::client, list_videos,
     "limit after order status model q metadata[KEY] created_after created_before partial"},
    {"POST", "/v1/videos/sync", Access::client, create_video},
    {"POST", "/v1/videos/edits", Access::client, refuse_operation},
    {"POST", "/v1/videos/extensions", Access::client, create_video},
    {"POST", "/v1/videos/characters", Access::client, refuse_operation},
    {"GET", "/v1/videos/characters/{id}", Access::client, refuse_operation},
    {"GET", "/v1/videos/{id}", Access::client, get_video},
    {"DELETE", "/v1/videos/{id}", Access::client, delete_video},
    {"GET", "/v1/videos/{id}/content", Access::anyone, download_video},  // It takes a token in place of a key.
    {"GET", "/v1/videos/{id}/inputs/{n}", Access::client, download_input},
    {"GET", "/v1/videos/{id}/events", Access::client, follow_video},
    {"POST", "/v1/videos/{id}/cancel", Access::client, cancel_video},
    {"POST", "/v1/videos/{id}/continue", Access::client, continue_video},
    {"POST", "/v1/videos/{id}/rerun", Access::client, rerun_video},
    {"POST", "/v1/videos/{id}/remix", Access::client, refuse_operation},
    {"GET", "/v1/videos/{id}/webhook", Access::client, show_webhook},
    {"POST", "/v1/videos/{id}/webhook/replay", Access::client, replay_webhook},
    {"POST", "/v1/sequences", Access::client, create_sequence},
    {"POST", "/v1/sequences/{id}/retake", Access::client, retake_sequence},
    {"POST", "/v1/batches", Access::client, create_batch, "dry_run"},
    {"GET", "/v1/batches", Access::client, list_batches, "limit after order"},
    {"GET", "/v1/batches/{id}", Access::client, get_batch},
    {"DELETE", "/v1/batches/{id}", Access::client, delete_batch},
    {"GET", "/v1/batches/{id}/items", Access::client, list_batch_items, "limit after"},
    {"POST", "/v1/batches/{id}/cancel", Access::client, cancel_batch},
    {"POST", "/v1/batches/{id}/retry", Access::client, retry_batch},
    {"POST", "/v1/assets", Access::client, create_asset},
    {"GET", "/v1/assets", Access::client, list_assets, "limit after order"},
    {"GET", "/v1/assets/{id}", Access::client, get_asset},
    {"DELETE", "/v1/assets/{id}", Access::client, delete_asset},
    {"GET", "/v1/assets/{id}/content", Access::client, download_asset},
    {"POST", "/v1/files/upload", Access::client, upload_file},
    {"POST", "/v1/tokens", Access::client, create_token},
    {"GET", "/v1/model_info", Access::client, show_model_info},
    {"GET", "/v1/usage", Access::client, show_usage, "start end period group_by format"},
    {"GET", "/v1/loras", Access::client, list_loras, ""},
    {"GET", "/v1/models", Access::client, list_models, ""},
    {"GET", "/v1/models/{id}", Access::client, get_model},
    {"POST", "/v2/video_generation", Access::client, create_task},
    {"DELETE", "/v2/video_generation/{id}", Access::client, delete_task},
    {"GET", "/v2/query/video_generation", Access::client, list_tasks},  // It checks its parameters: one may repeat.
    {"GET", "/v2/query/video_generation/{id}", Access::client, query_task},
    {"POST", "/v2/h3_context_ir", Access::client, create_prompt_task},
    {"POST", "/v2/video_regeneration", Access::client, refuse_regeneration},
    {"GET", "/ws", Access::browser, open_socket},
    {"GET", "/generation-capabilities", Access::anyone, show_generation_capabilities},
    {"GET", "/creation-capabilities", Access::anyone, show_creation_capabilities},
    {"POST", "/assets", Access::browser, upload_page_asset},
    {"GET", "/assets/{id}", Access::browser, download_asset},
    {"DELETE", "/assets/{id}", Access::browser, delete_asset},
    {"GET", "/curated-presets", Access::anyone, list_curated_presets},
    {"POST", "/curated-presets/append", Access::browser, refuse_developer_tool},
    {"GET", "/lora/options", Access::anyone, list_lora_styles},
    {"POST", "/lora", Access::browser, refuse_developer_tool},
    {"GET", "/prompt-system-config", Access::browser, refuse_developer_tool},
    {"POST", "/prompt-system-config", Access::browser, refuse_developer_tool},
    {"GET", "/studio", Access::anyone, show_studio},
    {"GET", "/studio/assets/{id}", Access::anyone, show_studio},
    {"GET", "/status", Access::anyone, show_status},
    {"GET", "/openapi.json", Access::anyone, show_schema},
    {"GET", "/readyz", Access::anyone, readiness},
    {"GET", "/metrics", Access::anyone, show_metrics},
    {"GET", "/admin", Access::anyone, show_console},  // The page has no secrets, and asks for the key itself.
    {"GET", "/admin/assets/{id}", Access::anyone, show_console},
    {"GET", "/admin/api/queue", Access::admin, show_queue, "limit"},
    {"POST", "/admin/api/queue/pause", Access::admin, change_queue},
    {"POST", "/admin/api/queue/resume", Access::admin, change_queue},
    {"GET", "/admin/api/trend", Access::admin, show_trend},
    {"GET", "/admin/api/jobs", Access::admin, search_jobs, "limit after q state priority tenant profile"},
    {"POST", "/admin/api/jobs/cancel", Access::admin, cancel_jobs,
     "q state priority tenant profile confirm as_of after"},
    {"POST", "/admin/api/jobs/retry", Access::admin, retry_jobs, "q state priority tenant profile confirm as_of after"},
    {"GET", "/admin/api/jobs/counts", Access::admin, show_job_counts, ""},
    {"GET", "/admin/api/jobs/{id}", Access::admin, show_job},
    {"GET", "/admin/api/jobs/{id}/preview", Access::secret, show_job_preview},
    {"POST", "/admin/api/jobs/{id}/cancel", Access::admin, cancel_job},
    {"POST", "/admin/api/jobs/{id}/retry", Access::admin, retry_job},
    {"POST", "/admin/api/jobs/{id}/priority", Access::admin, reprioritise_job},
    {"GET", "/admin/api/batches", Access::admin, list_batches_in_progress, "limit"},
    {"POST", "/admin/api/batches/{id}/cancel", Access::admin, cancel_any_batch},
    {"GET", "/admin/api/groups", Access::admin, show_groups, ""},
    {"GET", "/admin/api/groups/{id}", Access::admin, show_group},
    {"POST", "/admin/api/groups/{id}/drain", Access::admin, change_group},
    {"POST", "/admin/api/groups/{id}/resume", Access::admin, change_group},
    {"POST", "/admin/api/groups/{id}/restart", Access::admin, change_group},
    {"POST", "/admin/api/groups/{id}/unquarantine", Access::admin, change_group},
    {"POST", "/admin/api/groups/{id}/roll-out", Access::admin, change_group},
    {"GET", "/admin/api/hosts", Access::admin, list_hosts, ""},
    {"GET", "/admin/api/hosts/{id}", Access::admin, show_host},
    {"POST", "/admin/api/hosts/{id}/drain", Access::admin, drain_host, "absent"},
    {"POST", "/admin/api/hosts/{id}/resume", Access::admin, resume_host},
    {"GET", "/admin/api/actors", Access::admin, show_actors, ""},
    {"GET", "/admin/api/audit", Access::admin, show_audit_log, "limit after"},
    {"GET", "/admin/api/usage", Access::admin, show_all_usage, "start end period group_by format tenant"},
    {"GET", "/admin/api/keys", Access::admin, list_keys, ""},
    {"POST", "/admin/api/keys", Access::admin, create_key},
    {"POST", "/admin/api/keys/{id}/edit", Access::admin, edit_key},
    {"POST", "/admin/api/keys/{id}/rotate-key", Access::admin, rotate_key},
    {"POST", "/admin/api/keys/{id}/revoke", Access::admin, revoke_key},
    {"POST", "/admin/api/keys/{id}/rotate", Access::admin, rotate_webhook_secret},
    {"GET", "/admin/api/webhooks", Access::admin, list_webhooks, "limit after"},
    {"GET", "/admin/api/webhooks/{id}", Access::admin, show_webhook},
    {"POST", "/admin/api/webhooks/{id}/replay", Access::admin, replay_webhook},
    {"GET", "/admin/api/webhook-secret", Access::secret, show_webhook_secret},
};

struct Placeholders {
  std::string_view id;
  std::string_view item;
};

/// What stands for {id} and {n}, if the path fits the pattern.
std::optional<Placeholders> match(std::string_view pattern, std::string_view path) {
  const bool id_has_slashes = pattern.starts_with("/v1/models");  // As in a hub id.
  Placeholders found;
  while (!pattern.empty() && !path.empty()) {
    const std::string_view wanted = request::take_before(pattern, '/');
    if (wanted == "{id}" && id_has_slashes) return Placeholders{.id = path};
    const std::string_view part = request::take_before(path, '/');
    if (wanted.starts_with('{') ? part.empty() : part != wanted) return std::nullopt;
    if (wanted == "{id}") found.id = part;
    if (wanted == "{n}") found.item = part;
  }
  return pattern.empty() && path.empty() ? std::optional{found} : std::nullopt;
}

/// An empty value is absent, as it is in a form.
void check_parameters(const http::Request& request, std::string_view allowed) {
  std::vector<std::string_view> known;
  while (!allowed.empty()) known.push_back(request::take_before(allowed, ' '));
  std::set<std::string> seen;
  for (const auto& [name, value] : parse_query(request.query)) {
    if (value.empty()) continue;
    const std::string shown = request::excerpt(name);
    const std::size_t bracket = name.find('[');
    const bool has_key = bracket != std::string::npos && name.ends_with(']');
    if (std::ranges::count(known, has_key ? name.substr(0, bracket) + "[KEY]" : name) == 0) {
      const std::string takes = known.empty() ? "none" : fmt::format("{}", fmt::join(known, ", "));
      throw Failure{Blame::request, errc::unsupported_parameter,
                    fmt::format("This list has no query parameter '{}'. It takes {}.", shown, takes), shown};
    }
    if (!seen.insert(name).second) {
      throw Failure{Blame::request, errc::invalid_value, fmt::format("Give {} only once.", shown), shown};
    }
  }
}

int status_of(const Error& error) {
  static constexpr std::pair<ErrorCode, int> statuses[]{
      {errc::invalid_api_key, 401},        {errc::admin_key_required, 403},
      {errc::origin_not_allowed, 403},     {errc::priority_not_allowed, 403},
      {errc::quota_exceeded, 429},         {errc::not_found, 404},
      {errc::model_not_found, 404},        {errc::video_not_ready, 404},
      {errc::video_expired, 410},          {errc::video_failed, 422},
      {errc::idempotency_key_reused, 422}, {errc::queue_full, 429},
      {errc::object_missing, 500},         {errc::wrong_state, 409},
      {errc::link_expired, 403},           {errc::input_removed, 410},
      {errc::token_expired, 401},          {errc::permission_denied, 403},
      {errc::asset_not_found, 404},        {errc::name_taken, 409},
      {errc::asset_quota_exceeded, 413},   {errc::request_too_large, 413}};
  for (const auto& [code, status] : statuses) {
    if (code == error.code) return status;
  }
  if (error.code == errc::enhancement_failed) return 502;
  if (error.code == errc::budget_exceeded) return 402;  // SDKs would retry a 429.
  if (error.blame == Blame::request) return 400;
  return error.blame == Blame::dependency ? 503 : 500;
}

Answer enter(ApiContext& api, const http::Request& request, const Route& route, Placeholders found) {
  ApiKey key = api.gate.admit(request, route.access);
  if (const auto wait = api.gate.throttle(key, std::chrono::steady_clock::now())) {
    const std::string message = fmt::format("This key may make {} requests a minute.", key.requests_per_minute);
    return http::error_response(429, {Blame::request, errc::rate_limited, message}, *wait);
  }
  if (key.token) {
    const std::string name = fmt::format("{} {}", route.method, route.pattern);
    // Where anyone may go, a token that the route does not know is as good as nothing.
    if (route.access == Access::anyone && !takes_tokens(name)) key = {.tenant = ""};
    check_scope(api.store, key, name, std::string{found.id});
  }
  if (route.parameters) check_parameters(request, *route.parameters);
  return route.handler({api, request, key, key.tenant, std::string{found.id}, std::string{found.item}});
}

std::pair<std::string_view, std::string_view> method_and_path(const http::Request& request) {
  std::string_view path = request.path;
  if (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return {request.method == "HEAD" ? std::string_view{"GET"} : request.method, path};
}

Answer dispatch(ApiContext& api, const http::Request& request) {
  const auto [method, path] = method_and_path(request);

  std::vector<std::string_view> allowed;
  for (const Route& route : routes) {
    const auto found = match(route.pattern, path);
    if (!found) continue;
    if (route.method == method) return enter(api, request, route, *found);
    allowed.push_back(route.method);
  }
  if (allowed.empty()) {
    const char* const advice = path.starts_with("/admin")
                                   ? "Operators' routes are like /admin/api/queue; --url takes no path."
                                   : "Videos are made by POST /v1/videos.";
    throw Failure{Blame::request, errc::not_found, fmt::format("There is no route {}. {}", path, advice)};
  }
  const std::string methods = fmt::format("{}", fmt::join(allowed, ", "));
  http::Response response =
      http::error_response(405, {Blame::request, errc::method_not_allowed, fmt::format("{} takes {}.", path, methods)});
  response.headers.emplace_back("Allow", methods);
  return response;
}

}  // namespace

http::Response failure_response(const Error& error) { return http::error_response(status_of(error), error); }

std::string route_name(const http::Request& request) {
  const auto [method, path] = method_and_path(request);
  for (const Route& route : routes) {
    if (route.method == method && match(route.pattern, path)) return fmt::format("{} {}", method, route.pattern);
  }
  return path == "/healthz" ? "GET /healthz" : "other";
}

Answer route(ApiContext& api, const http::Request& request) {
  return guarded(api, request, [&] { return dispatch(api, request); });
}

Answer guarded(const ApiContext& api, const http::Request& request, const std::function<Answer()>& work) {
  const logging::About about{logging::Subject{.request_id = request.id}};
  try {
    return work();
  } catch (...) {
    Error error = current_error();
    if (status_of(error) == 500 || is_object_store_fault(error.code) ||
        (error.code == errc::disk_full && request.method != "GET")) {
      logging::error("{} {}: {}", request.method, request.path, error.message);
    }
    if (api.data_disk_full && is_redis_fault(error.code)) error = full_data_disk();
    return failure_response(api.gate.is_operator(request) ? error : public_error(error));
  }
}

}  // namespace backlot
