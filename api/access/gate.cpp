#include "api/access/gate.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "actors/runtime/log.hpp"
#include "api/access/cors.hpp"
#include "api/access/token_text.hpp"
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

ApiKey unlimited_key(bool admin) {
  return {.role = admin ? KeyRole::admin : KeyRole::client, .max_priority = Priority::high, .max_asset_bytes = 0};
}

std::string_view bearer_token(const http::Request& request) {
  constexpr std::string_view scheme = "bearer ";
  const std::string_view header = request.header("authorization");
  const bool bearer =
      header.size() > scheme.size() && std::ranges::equal(header.substr(0, scheme.size()), scheme, {}, lower_case);
  return bearer ? header.substr(header.find_first_not_of(' ', scheme.size() - 1)) : std::string_view{};
}

std::optional<std::string> key_in_query(const http::Request& request) {
  try {
    for (auto& [name, value] : parse_query(request.query)) {
      if (name == "api_key") return std::move(value);
    }
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): a route that reads the query will refuse it.
  }
  return std::nullopt;
}

bool only_reads(const http::Request& request) { return request.method == "GET" || request.method == "HEAD"; }

/// A key or a token. EventSource and <img> cannot set a header, so a token may be in the query. Logs must keep no key.
std::string credential_in(const http::Request& request) {
  if (const std::string_view bearer = bearer_token(request); !bearer.empty()) return std::string{bearer};
  const std::optional<std::string> in_query = only_reads(request) ? key_in_query(request) : std::nullopt;
  return in_query && is_token(*in_query) ? *in_query : "";
}

bool has_expired(const ApiKey& key) { return key.token && wall_clock() >= key.token->expires_at; }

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
  if (std::optional<std::string> in_query = key_in_query(request)) return std::move(*in_query);
  // A browser sends its cookies on any page's behalf.
  for (std::string_view cookies = request.header("cookie"); !cookies.empty() && is_same_origin(request, public_url);) {
    std::string_view cookie = request::trimmed(request::take_before(cookies, ';'));
    if (request::take_before(cookie, '=') == "backlot_key") return std::string{cookie};
  }
  return {};
}

/// It goes by the method, so a route that is added later is closed to a read-only key if it changes anything.
void hold_to_reading(const http::Request& request, Access access) {
  if (only_reads(request) && (access == Access::admin || access == Access::anyone)) return;
  throw Failure{
      Blame::request, errc::permission_denied,
      "This key is read-only: it can look at /admin, but cannot change anything, see secrets or use the video "
      "routes."};
}

}  // namespace

Error lapsed_key_error(const ApiKey& key) {
  if (has_expired(key))
    return {Blame::request, errc::token_expired,
            "This token has expired. POST /v1/tokens with an API key gives another."};
  return {Blame::request, errc::invalid_api_key,
          fmt::format("This {} has been revoked, replaced or made read-only.", key.token ? "token's key" : "API key")};
}

KeySecret secret_in(const ApiKey& key) { return {key.id, key.hash, key.token ? key.token->expires_at : 0}; }

std::string mint_key(ApiKey& key) {
  if (key.id.empty()) key.id = "key_" + random_hex(id_digits);
  std::string text = fmt::format("{}{}_{}", key_prefix, key.id.substr(key.id.find('_') + 1), random_hex(40));
  key.hash = sha256_hex(text);
  return text;
}

void Gate::refresh() {
  std::unique_lock turn{refreshing_};
  const std::optional<std::string> known = revision_;
  turn.unlock();
  KeyList list = store_.list(known);
  if (list.revision == known) return;

  // If another has been quicker, read again in turn, or this could put back a key that the other saw revoked.
  turn.lock();
  if (revision_ != known) list = store_.list(revision_);
  revision_ = list.revision;
  const std::lock_guard lock{mutex_};
  if (!list.only_changes && list.keys.empty() && !keys_.empty()) {
    logging::error("Redis has lost the API keys; restore it, or make new ones with the server's --admin-key");
  }
  if (!list.only_changes) keys_.clear();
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
  if (has_expired(key)) return false;
  if (key.id.empty()) return true;
  const std::optional<ApiKey> current = cached(key.id);
  return current && current->role != KeyRole::read_only && current->accepts(key.hash, wall_clock());
}

bool Gate::is_flag(std::string_view shown) const {
  return !shown.empty() && (same_secret(shown, settings_.admin_key) || same_secret(shown, settings_.api_key));
}

KeySecret Gate::secret_of(const http::Request& request) const {
  const std::string shown = credential_in(request);
  if (is_flag(shown)) return {};
  if (is_token(shown)) {
    // If its key has gone since it was admitted, its links are over before they begin.
    const std::optional<ApiKey> key = issuer_of(shown);
    return key ? secret_in(*key) : KeySecret{.token_expires_at = 1};
  }
  return shown.starts_with(key_prefix) ? KeySecret{key_id(shown), sha256_hex(shown)} : KeySecret{};
}

std::string Gate::refresh_token_secret() {
  std::string secret = store_.token_secret();
  const std::lock_guard lock{mutex_};
  return token_secret_ = std::move(secret);
}

/// The key's hash signs, so that a token ends with it. The deployment's secret does too, or a token would let its
/// holder guess at a weak --api-key offline.
std::string Gate::mint_token(const http::Request& request, const ApiKey& key, const TokenTerms& terms) {
  const std::string_view shown = bearer_token(request);
  return write_token(key.id, terms, refresh_token_secret() + (is_flag(shown) ? sha256_hex(shown) : key.hash));
}

/// The key that signed a token, with the token's terms, by what this node knows now. Either may have lapsed.
std::optional<ApiKey> Gate::issuer_of(std::string_view token) const {
  const std::string id = key_of_token(token);
  std::optional<ApiKey> key = id.empty() ? unlimited_key(false) : cached(id);
  std::unique_lock lock{mutex_};
  const std::string secret = token_secret_;
  lock.unlock();
  if (!key || secret.empty()) return std::nullopt;

  std::vector<std::string> hashes;
  for (const std::string& each :
       id.empty() ? std::array{settings_.api_key, settings_.admin_key} : std::array{key->hash, key->old_hash}) {
    if (!each.empty()) hashes.push_back(id.empty() ? sha256_hex(each) : each);
  }
  if (id.empty() && (settings_.no_auth || !has_had_a_key())) hashes.emplace_back();  // It was made without a key.
  for (const std::string& hash : hashes) {
    key->token = read_token(token, secret + hash);
    if (!key->token) continue;
    if (!id.empty()) key->hash = hash;
    key->role = KeyRole::client;
    return key;
  }
  return std::nullopt;
}

ApiKey Gate::redeem(std::string_view token) {
  std::optional<ApiKey> key = issuer_of(token);
  if (!key) {
    refresh();  // Another node may have made it, and even its key, a moment ago.
    refresh_token_secret();
    key = issuer_of(token);
  }
  if (!key) {
    throw Failure{Blame::request, errc::invalid_api_key,
                  "This token was not made here, or its key has been replaced. POST /v1/tokens gives another."};
  }
  if (!still_valid(*key)) throw Failure{lapsed_key_error(*key)};
  return std::move(*key);
}

std::optional<ApiKey> Gate::identify(std::string_view shown) {
  if (is_flag(shown)) return unlimited_key(same_secret(shown, settings_.admin_key));
  if (is_token(shown)) return redeem(shown);
  if (!shown.starts_with(key_prefix)) return std::nullopt;

  const std::string hash = sha256_hex(shown);
  const auto knows_it = [&](const std::optional<ApiKey>& key) {
    return key && (same_secret(hash, key->hash) || same_secret(hash, key->old_hash));
  };
  std::optional<ApiKey> found = cached(key_id(shown));
  if (!knows_it(found)) {
    refresh();  // Another node may have made it, or rotated it, a moment ago.
    found = cached(key_id(shown));
  }
  // These are errors even where no key is needed, or the holder would act as another tenant without knowing.
  if (!knows_it(found)) throw Failure{Blame::request, errc::invalid_api_key, "This API key is not known here."};
  if (!found->accepts(hash, wall_clock())) {
    throw Failure{
        Blame::request, errc::invalid_api_key,
        found->revoked_at != 0 ? "This API key has been revoked." : "This API key has been replaced by a new one."};
  }
  found->hash = hash;
  return found;
}

/// A server without keys trusts its own machine, unless it has been told that others reach it through that.
bool Gate::may_be_local(const http::Request& request) const {
  return request.from_loopback && settings_.public_url.empty() && !was_forwarded(request) && !has_had_a_key();
}

bool Gate::is_operator(const http::Request& request) const {
  if (may_be_local(request))
    return is_local_name(request.header("host")) && is_same_origin(request, {}) && !is_token(credential_in(request));
  const std::string_view token = bearer_token(request);
  if (!token.empty() && same_secret(token, settings_.admin_key)) return true;
  const std::optional<ApiKey> key = cached(key_id(token));
  return key && key->is_operator() && key->accepts(sha256_hex(token), wall_clock());
}

std::string Gate::tenant_of(const http::Request& request) const {
  std::string shown = credential_in(request);
  if (shown.empty() && !request.header("upgrade").empty()) shown = browser_token(request, settings_.public_url);
  if (const std::optional<ApiKey> key = is_token(shown) ? issuer_of(shown) : std::nullopt)
    return still_valid(*key) ? key->tenant : "";
  if (const std::optional<ApiKey> key = cached(key_id(shown)))
    return key->accepts(sha256_hex(shown), wall_clock()) ? key->tenant : "";
  return is_flag(shown) || settings_.no_auth || may_be_local(request) ? unlimited_key(false).tenant : "";
}

bool Gate::has_stored_keys() const {
  const std::lock_guard lock{mutex_};
  return !keys_.empty();
}

/// A web page cannot read our replies or show a key, but it can make a client's browser post to their own machine,
/// and by pointing its name there it can read them too.
void Gate::check_origin(const http::Request& request) const {
  if (!is_same_origin(request, settings_.public_url) && !is_from_named_origin(request, settings_.cors_origins))
    throw Failure{origin_refusal(request)};
  if (const std::string_view host = request.header("host"); !settings_.no_auth && !is_local_name(host)) {
    throw Failure{Blame::request, errc::origin_not_allowed,
                  fmt::format("Without a key this server answers only as localhost, not as {}. Set --api-key.", host)};
  }
}

ApiKey Gate::admit(const http::Request& request, Access access) {
  std::optional<ApiKey> key = identify(credential_in(request));
  if (!key && access == Access::browser) key = identify(browser_token(request, settings_.public_url));
  if (key && key->role == KeyRole::read_only) {
    hold_to_reading(request, access);
    key->tenant.clear();
    return *key;
  }
  const bool for_admins = access == Access::admin || access == Access::secret;
  if (key && key->token && for_admins)
    throw Failure{Blame::request, errc::permission_denied, "No token opens /admin. Use an admin key."};
  if (!key && (may_be_local(request) || (settings_.no_auth && !for_admins))) {
    const bool is_probe = access == Access::anyone && !request.path.starts_with("/v1/");  // Those come under any name.
    if (!is_probe) check_origin(request);
    const bool admin = is_operator(request);
    if (admin || !for_admins) return unlimited_key(admin);
  }
  if (key && (key->role == KeyRole::admin || !for_admins)) return *key;
  if (access == Access::anyone) return {.tenant = ""};

  const char* need = "the header 'Authorization: Bearer KEY', with a valid API key";
  if (access == Access::browser)
    need = "a valid API key: as a bearer token, as ?api_key=KEY, or in the cookie backlot_key";
  if (for_admins) need = "an admin key: the server's --admin-key, or one made by `backlot admin keys create --admin`";
  const char* const why =
      has_had_a_key() ? "" : " This server has no key yet, and the request did not come straight from its own machine.";
  throw Failure{Blame::request, key ? errc::admin_key_required : errc::invalid_api_key,
                fmt::format("This route needs {}.{}", need, why)};
}

std::optional<int> Gate::throttle(const ApiKey& key, std::chrono::steady_clock::time_point now) {
  if (key.requests_per_minute == 0) return std::nullopt;
  const std::lock_guard lock{mutex_};
  auto& rested_at = rested_at_[key.tenant.empty() ? " " + key.id : key.tenant];
  const auto with_this_one = std::max(rested_at, now) + std::chrono::nanoseconds{1min} / key.requests_per_minute;
  if (with_this_one > now + 1min)
    return static_cast<int>(std::chrono::ceil<std::chrono::seconds>(with_this_one - now - 1min).count());
  rested_at = with_this_one;
  return std::nullopt;
}

}  // namespace backlot
