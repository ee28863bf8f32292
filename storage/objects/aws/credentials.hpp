#pragma once

#include <ctime>
#include <functional>
#include <optional>
#include <string>

/// What AWS's SDKs do for any of its services: settings, credentials and signatures.
namespace backlot::aws {

struct Credentials {
  std::string access_key;
  std::string secret_key;
  std::string session_token;
  std::optional<std::time_t> expires;

  bool operator==(const Credentials&) const = default;
};

/// Where credentials come from.
struct Source {
  std::string name;  ///< For an operator: "the instance's role".
  /// It may block. Throws "store_unavailable" if asking again may help, or else "store_refused". No message has a
  /// secret.
  std::function<Credentials()> fetch;
};

/// From a time such as 2030-01-31T12:00:00Z, which may have a fraction and an offset.
std::optional<std::time_t> parse_time(const std::string& text);

/// From the JSON that instances, containers and processes give. `giver` is for the error.
Credentials credentials_from_json(const std::string& text, const std::string& giver);

/// Read it at each use, since the cluster replaces it.
std::string read_token_file(const std::string& path);

/// Throws "store_refused", for what a source has answered.
[[noreturn]] void refuse(std::string message);
/// Throws "invalid_option", for what the variables or the files say.
[[noreturn]] void refuse_setting(std::string message);

}  // namespace backlot::aws
