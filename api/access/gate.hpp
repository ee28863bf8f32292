#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "api/http/message.hpp"
#include "storage/jobs/key_store.hpp"

namespace backlot {

enum class Access {
  anyone,  ///< The route has no secrets, or takes another credential.
  client,
  browser,  ///< A client that cannot set a header, so its key may be in the query or in a cookie.
  admin,    ///< With GET, a read-only key will do.
  secret,   ///< For admins, and it shows a secret.
};

struct AccessSettings {
  std::string api_key;
  std::string admin_key;
  bool no_auth = false;
  std::string public_url;  ///< What links start with. Empty: the address that the client used.
  std::vector<std::string> cors_origins;
};

/// One secret of a stored key. Its id and hash are empty for any other credential.
struct KeySecret {
  std::string id;
  std::string hash;
  Instant token_expires_at = 0;  ///< If it was shown through a token.
};

/// Decides who a request is from. It keeps a copy of the keys, so that most requests need not ask Redis. Any thread
/// may use it.
class Gate {
public:
  Gate(AccessSettings settings, KeyStore& store) : settings_{std::move(settings)}, store_{store} {}

  /// Blocks.
  void refresh();
  /// Once true it stays so, since keys can vanish with Redis's data.
  bool has_had_a_key() const;

  /// The key to act under: a stored one, or one without limits for the tenant "default". Its `hash` is that of the
  /// secret that was shown. It has no tenant if it is read-only, or if the route is for anyone and no key was shown.
  /// Throws a Failure if the request may not pass. May block.
  ApiKey admit(const http::Request& request, Access access);

  /// A token that stands for `key`, which `request` was admitted with. Blocks.
  std::string mint_token(const http::Request& request, const ApiKey& key, const TokenTerms& terms);

  /// Without any, "default" is the only tenant.
  bool has_stored_keys() const;

  /// Whether the request may see what operators see. It never blocks.
  bool is_operator(const http::Request& request) const;

  /// Whose share of the server a request takes, from its headers alone. Empty if it shows no key that this node knows.
  /// It never blocks.
  std::string tenant_of(const http::Request& request) const;

  /// The one that a request showed, which has been admitted. It never blocks.
  KeySecret secret_of(const http::Request& request) const;

  /// Whether a key that was admitted to a client's route would be admitted still. It never blocks.
  bool still_valid(const ApiKey& key) const;

  /// Takes one request from the tenant's allowance on this node. If there is none left, says how many seconds to wait.
  std::optional<int> throttle(const ApiKey& key, std::chrono::steady_clock::time_point now);

  /// May block.
  std::optional<ApiKey> key(const std::string& id);

private:
  std::optional<ApiKey> identify(std::string_view shown);
  bool is_flag(std::string_view shown) const;
  ApiKey redeem(std::string_view token);
  std::optional<ApiKey> issuer_of(std::string_view token) const;
  std::string refresh_token_secret();
  std::optional<ApiKey> cached(const std::string& id) const;
  bool may_be_local(const http::Request& request) const;
  void check_origin(const http::Request& request) const;

  const AccessSettings settings_;
  KeyStore& store_;
  std::mutex refreshing_;
  std::optional<std::string> revision_;

  mutable std::mutex mutex_;
  std::map<std::string, ApiKey> keys_;
  bool had_stored_key_ = false;
  std::string token_secret_;  ///< Empty until this node has met a token.
  /// When each tenant's allowance will be whole again.
  std::map<std::string, std::chrono::steady_clock::time_point> rested_at_;
};

/// What the holder of a key, or of its token, is told when it is no longer valid.
Error lapsed_key_error(const ApiKey& key);

/// The secret that a key was admitted with.
KeySecret secret_in(const ApiKey& key);

/// Gives the key a new hash, and an id if it has none, and returns the secret text that the holder is to show.
std::string mint_key(ApiKey& key);

}  // namespace backlot
