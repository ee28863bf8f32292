#include "storage/objects/aws/signature.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "scheduler/base/crypto.hpp"

namespace backlot::aws {
namespace {

constexpr const char* algorithm = "AWS4-HMAC-SHA256";

std::string header_names(const Message& message) {
  std::string names;
  for (const auto& [name, value] : message.headers) names += (names.empty() ? "" : ";") + name;
  return names;
}

std::string timestamp(std::time_t now) { return fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(now)); }

std::string scope(const Signer& signer) {
  return fmt::format("{:.8}/{}/{}/aws4_request", timestamp(signer.now), signer.region, signer.service);
}

std::string signature(const Signer& signer, const Message& message, const std::string& body_sha256) {
  std::string canonical = fmt::format("{}\n{}\n{}\n", message.method, message.path, query_text(message.query));
  for (const auto& [name, value] : message.headers) canonical += fmt::format("{}:{}\n", name, value);
  canonical += fmt::format("\n{}\n{}", header_names(message), body_sha256);
  const std::string time = timestamp(signer.now);
  const std::string statement = fmt::format("{}\n{}\n{}\n{}", algorithm, time, scope(signer), sha256_hex(canonical));

  // Each part of the scope, and last the statement, is keyed with what came before.
  std::string key = "AWS4" + signer.credentials.secret_key;
  for (const std::string& part :
       {time.substr(0, 8), signer.region, signer.service, std::string{"aws4_request"}, statement}) {
    key = hmac_sha256(key, part);
  }
  return to_hex(key);
}

}  // namespace

std::string escaped(std::string_view text, std::string_view also_plain) {
  std::string result;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool plain = (byte < 128 && std::isalnum(byte)) ||
                       std::string_view{"-_.~"}.find(letter) != std::string::npos ||
                       also_plain.find(letter) != std::string::npos;
    result += plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return result;
}

std::string query_text(const Fields& fields) {
  std::string query;
  for (const auto& [name, value] : fields) query += (query.empty() ? "" : "&") + name + '=' + escaped(value);
  return query;
}

Endpoint Endpoint::of(const std::string& url) {
  std::string origin = url.substr(0, url.find('/', url.find("://") + 3));
  std::string path = url.substr(origin.size());
  path.erase(path.find_last_not_of('/') + 1);
  // Browsers leave a default port out of the Host header, which a presigned URL's signature covers.
  const std::string default_port = url.starts_with("https") ? ":443" : ":80";
  if (origin.ends_with(default_port)) origin.resize(origin.size() - default_port.size());
  return {origin, path};
}

void Signer::sign(Message& message, const std::string& body_sha256) const {
  message.headers["x-amz-date"] = timestamp(now);
  if (!credentials.session_token.empty()) message.headers["x-amz-security-token"] = credentials.session_token;
  message.headers.emplace("authorization", fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}", algorithm,
                                                       credentials.access_key, scope(*this), header_names(message),
                                                       signature(*this, message, body_sha256)));
}

std::string Signer::presign(Message message, std::chrono::seconds lifetime) const {
  message.query.insert({{"X-Amz-Algorithm", algorithm},
                        {"X-Amz-Credential", credentials.access_key + '/' + scope(*this)},
                        {"X-Amz-Date", timestamp(now)},
                        {"X-Amz-Expires", std::to_string(lifetime.count())},
                        {"X-Amz-SignedHeaders", header_names(message)}});
  if (!credentials.session_token.empty()) message.query["X-Amz-Security-Token"] = credentials.session_token;
  return query_text(message.query) + "&X-Amz-Signature=" + signature(*this, message, "UNSIGNED-PAYLOAD");
}

}  // namespace backlot::aws
