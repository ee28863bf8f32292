#include "storage/objects/aws/credentials.hpp"

#include <cstring>
#include <fstream>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"

namespace backlot::aws {

std::optional<std::time_t> parse_time(const std::string& text) {
  std::tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (!rest) return std::nullopt;
  if (*rest == '.') rest += std::strspn(rest, ".0123456789");
  std::tm zone{};
  if (*rest != '\0') rest = ::strptime(rest, "%z", &zone);
  if (!rest || *rest != '\0') return std::nullopt;
  return ::timegm(&parts) - zone.tm_gmtoff;
}

Credentials credentials_from_json(const std::string& text, const std::string& giver) {
  const Json object = Json::parse(text, nullptr, false);
  const auto field = [&](const char* name) {
    return object.contains(name) && object[name].is_string() ? object[name].get<std::string>() : "";
  };
  Credentials credentials{field("AccessKeyId"), field("SecretAccessKey"),
                          field(object.contains("Token") ? "Token" : "SessionToken"), parse_time(field("Expiration"))};
  if (credentials.access_key.empty() || credentials.secret_key.empty()) {
    const std::string reason = field("Message").empty() ? "" : fmt::format(" ({:.200})", field("Message"));
    refuse(fmt::format("{} gave no JSON object with an AccessKeyId and a SecretAccessKey{}", giver, reason));
  }
  if (!credentials.expires && object.contains("Expiration") && !object["Expiration"].is_null()) {
    refuse(fmt::format("{} gave an Expiration that is not like 2030-01-31T12:00:00Z", giver));
  }
  return credentials;
}

std::string read_token_file(const std::string& path) {
  std::ifstream file{path};
  if (!file) refuse(fmt::format("cannot read the token in {}: {}", path, std::strerror(errno)));
  std::string token(64 * 1024, '\0');
  token.resize(file.read(token.data(), std::ssize(token)).gcount());
  token.erase(token.find_last_not_of(" \r\n") + 1);
  if (token.empty()) refuse(fmt::format("there is no token in {}", path));
  return token;
}

void refuse(std::string message) { throw Failure{Blame::dependency, errc::store_refused, std::move(message)}; }

void refuse_setting(std::string message) { throw Failure{Blame::request, errc::invalid_option, std::move(message)}; }

}  // namespace backlot::aws
