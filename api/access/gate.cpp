#include "api/access/gate.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "actors/runtime/log.hpp"
#include "api/outbound/address.hpp"
#include "api/request/form.hpp"
#include "api/request/text.hpp"
#include "scheduler/base/crypto.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

/// A key reads blk_<the digits of its id>_<secret>.
constexpr std::string_view key_prefix = "blk_";
constexpr std::size_t id_digits = 12;

char lower_case(char letter) { return static_cast<char>(std::tolower(static_cast<unsigned char>(letter))); }

ApiKey unlimited_key(bool admin) { return {.admin = admin, .max_priority = Priority::high, .max_asset_bytes = 0}; }

std::string_view bearer_token(const http::Request& request) {
  constexpr std::string_view scheme = "bearer ";
  const std::string_view header = request.header("authorization");
  const bool bearer =
      header.size() > scheme.size() && std::ranges::equal(header.substr(0, scheme.size()), scheme, {}, lower_case);
  return bearer ? header.substr(header.find_first_not_of(' ', scheme.size() - 1)) : std::string_view{};
}

/// The host and port of a URL.
std::string_view authority(std::string_view url) {
  if (const std::size_t scheme = url.find("://"); scheme != std::string_view::npos) url.remove_prefix(scheme + 3);
  return url.substr(0, url.find('/'));
}

/// Whether the name can only have been used on this machine. An outsider's DNS may lead any other here.
bool is_local_name(std::string_view host) {
  std::string name{host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'))};
  std::ranges::transform(name, name.begin(), lower_case);
  return name.empty() || name == "localhost" || name.ends_with(".localhost") || name == "::1" || name == "::" ||
         name == "0.0.0.0" || (name.starts_with("127.") && is_address(name));
}

/// Whether a proxy has passed it on. It then comes from loopback wherever its client is.
bool was_forwarded(const http::Request& request) {
  constexpr std::string_view marks[] = {
      "forwarded", "via", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip", "x-envoy-external-address"};
  for (const auto& [name, value] : request.headers) {
    if (name.starts_with("x-forwarded-") || std::ranges::count(marks, name) > 0) return true;
  }
  // nginx adds no header unless it is told to. But by default it speaks HTTP/1.0 and says what that leaves unsaid, and
  // when it is set up for WebSockets it often announces an upgrade that nobody asked for.
  const std::string connection = request::lowercase(request.header("connection"));
  return (request.version == 10 && connection == "close") ||
         (connection == "upgrade" && request.header("upgrade").empty());
}

std::string key_id(std::string_view token) {
  return token.starts_with(key_prefix) ? fmt::format("key_{}", token.substr(key_prefix.size(), id_digits)) : "";
}

/// Whether the page that made a request, if any did, is served under the same name. A proxy may stand between.
bool is_same_origin(const http::Request& request, std::string_view public_url) {
  const std::string_view origin = authority(request.header("origin"));
  return origin.empty() || origin == request.header("host") || origin == authority(public_url) ||
         origin == request.header("x-forwarded-host");
}

std::string browser_token(const http::Request& request, std::string_view public_url) {
  for (auto& [name, value] : parse_query(request.query)) {
    if (name == "api_key") return std::move(value);
  }
  // A browser sends its cookies on any page's behalf.
  for (std::string_view cookies = request.header("cookie"); !cookies.empty() && is_same_origin(request, public_url);) {
    std::string_view cookie = request::trimmed(request::take_before(cookies, ';'));
    if (request::take_before(cookie, '=') == "backlot_key") return std::string{cookie};
  }
  return {};
}

}  // namespace

Error revoked_key_error() { return {Blame::request, errc::invalid_api_key, "This API key has been revoked."}; }

std::string mint_key(ApiKey& key) {
  const std::string digits = random_hex(id_digits);
  std::string text = fmt::format("{}{}_{}", key_prefix, digits, random_hex(40));
  key.id = "key_" + digits;
  key.hash = sha256_hex(text);
  return text;
}

void Gate::refresh() {
  std::unique_lock turn{refreshing_};
  const std::optional<std::string> known = revision_;
  turn.unlock();
  KeyList list = store_.list(known);
  if (list.revision == known) return;

  // Read again in turn, or a slow reader could put back a key that a quicker one saw revoked.
  turn.lock();
  list = store_.list();
  revision_ = list.revision;
  const std::lock_guard lock{mutex_};
  if (list.keys.empty() && !keys_.empty()) {
    logging::error("Redis has lost the API keys; restore it, or make new ones with the server's --admin-key");
  }
  keys_.clear();
  for (const ApiKey& key : list.keys) keys_[key.id] = key;
  had_stored_key_ |= !keys_.empty();
}

bool Gate::has_had_a_key() const {
  const std::lock_guard lock{mutex_};
  return had_stored_key_ || !settings_.api_key.empty() || !settings_.admin_key.empty();
}

std::optional<ApiKey> Gate::cached(const std::string& id) const {
  const std::lock_guard lock{mutex_};
  const auto found = keys_.find(id);
  return found == keys_.end() ? std::nullopt : std::optional{found->second};
}

std::optional<ApiKey> Gate::key(const std::string& id) {
  if (auto found = cached(id); found || id.empty()) return found;
  refresh();  // Another node may have made it a moment ago.
  return cached(id);
}

bool Gate::still_valid(const ApiKey& key) const {
  if (key.id.empty()) return true;
  const std::optional<ApiKey> current = cached(key.id);
  return current && current->revoked_at == 0;
}

std::optional<ApiKey> Gate::identify(std::string_view token) {
  if (token.empty()) return std::nullopt;
  if (same_secret(token, settings_.admin_key)) return unlimited_key(true);
  if (same_secret(token, settings_.api_key)) return unlimited_key(false);
  if (!token.starts_with(key_prefix)) return std::nullopt;

  std::optional<ApiKey> found = key(key_id(token));
  // This is an error even where no key is needed, or its holder would act as another tenant without knowing.
  if (!found || !same_secret(sha256_hex(token), found->hash))
    throw Failure{Blame::request, errc::invalid_api_key, "This API key is not known here."};
  if (found->revoked_at != 0) throw Failure{revoked_key_error()};
  return found;
}

/// A server without keys trusts its own machine, unless it has been told that others reach it through that.
bool Gate::may_be_local(const http::Request& request) const {
  return request.from_loopback && settings_.public_url.empty() && !was_forwarded(request) && !has_had_a_key();
}

bool Gate::is_operator(const http::Request& request) const {
  if (may_be_local(request)) return is_local_name(request.header("host")) && is_same_origin(request, {});
  const std::string_view token = bearer_token(request);
  if (!token.empty() && same_secret(token, settings_.admin_key)) return true;
  const std::optional<ApiKey> key = cached(key_id(token));
  return key && key->admin && key->revoked_at == 0 && same_secret(sha256_hex(token), key->hash);
}

std::string Gate::tenant_of(const http::Request& request) const {
  std::string token{bearer_token(request)};
  if (token.empty() && !request.header("upgrade").empty()) token = browser_token(request, settings_.public_url);
  if (const std::optional<ApiKey> key = cached(key_id(token)))
    return key->revoked_at == 0 && same_secret(sha256_hex(token), key->hash) ? key->tenant : "";
  const bool is_flag =
      !token.empty() && (same_secret(token, settings_.admin_key) || same_secret(token, settings_.api_key));
  return is_flag || settings_.no_auth || may_be_local(request) ? unlimited_key(false).tenant : "";
}

/// A web page cannot read our replies or show a key, but it can make a client's browser post to their own machine,
/// and by pointing its name there it can read them too.
void Gate::check_origin(const http::Request& request) const {
  if (!is_same_origin(request, settings_.public_url)) {
    throw Failure{Blame::request, errc::origin_not_allowed, "A page from another origin needs an API key."};
  }
  if (const std::string_view host = request.header("host"); !settings_.no_auth && !is_local_name(host)) {
    throw Failure{Blame::request, errc::origin_not_allowed,
                  fmt::format("Without a key this server answers only as localhost, not as {}. Set --api-key.", host)};
  }
}

ApiKey Gate::admit(const http::Request& request, Access access) {
  std::optional<ApiKey> key = identify(bearer_token(request));
  if (!key && access == Access::browser) key = identify(browser_token(request, settings_.public_url));
  if (!key && (may_be_local(request) || (settings_.no_auth && access != Access::admin))) {
    const bool is_probe = access == Access::anyone && !request.path.starts_with("/v1/");  // Those come under any name.
    if (!is_probe) check_origin(request);
    const bool admin = is_operator(request);
    if (admin || access != Access::admin) return unlimited_key(admin);
  }
  if (key && (key->admin || access != Access::admin)) return *key;
  if (access == Access::anyone) return {.tenant = ""};

  const char* need = "the header 'Authorization: Bearer KEY', with a valid API key";
  if (access == Access::browser)
    need = "a valid API key: as a bearer token, as ?api_key=KEY, or in the cookie backlot_key";
  if (access == Access::admin)
    need = "an admin key: the server's --admin-key, or one made by `backlot admin keys create --admin`";
  const char* const why =
      has_had_a_key() ? "" : " This server has no key yet, and the request did not come straight from its own machine.";
  throw Failure{Blame::request, key ? errc::admin_key_required : errc::invalid_api_key,
                fmt::format("This route needs {}.{}", need, why)};
}

std::optional<int> Gate::throttle(const ApiKey& key, std::chrono::steady_clock::time_point now) {
  if (key.requests_per_minute == 0) return std::nullopt;
  const std::lock_guard lock{mutex_};
  auto& rested_at = rested_at_[key.tenant];
  const auto with_this_one = std::max(rested_at, now) + std::chrono::nanoseconds{1min} / key.requests_per_minute;
  if (with_this_one > now + 1min)
    return static_cast<int>(std::chrono::ceil<std::chrono::seconds>(with_this_one - now - 1min).count());
  rested_at = with_this_one;
  return std::nullopt;
}

}  // namespace backlot
