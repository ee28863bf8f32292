#include "storage/objects/s3/signing.hpp"

#include <vector>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "scheduler/base/crypto.hpp"

namespace backlot::s3 {
namespace {

constexpr const char* algorithm = "AWS4-HMAC-SHA256";

std::string escaped(std::string_view text, std::string_view also_plain = {}) {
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

std::string path_of(const S3Settings& settings, const Request& request) {
  return escaped(settings.bucket_path + '/' + (request.key.empty() ? "" : settings.prefix + request.key), "/");
}

std::string query_of(const Request& request) {
  std::string query;
  for (const auto& [name, value] : request.query) query += (query.empty() ? "" : "&") + name + '=' + escaped(value);
  return query;
}

std::string header_names(const Request& request) {
  std::string names;
  for (const auto& [name, value] : request.headers) names += (names.empty() ? "" : ";") + name;
  return names;
}

std::string timestamp(std::time_t now) { return fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(now)); }

std::string scope(const S3Settings& settings, std::time_t now) {
  return fmt::format("{:.8}/{}/s3/aws4_request", timestamp(now), settings.region);
}

std::string signature(const S3Settings& settings, const Request& request, const std::string& body_sha256,
                      std::time_t now) {
  std::string canonical = fmt::format("{}\n{}\n{}\n", request.method, path_of(settings, request), query_of(request));
  for (const auto& [name, value] : request.headers) canonical += fmt::format("{}:{}\n", name, value);
  canonical += fmt::format("\n{}\n{}", header_names(request), body_sha256);
  const std::string statement =
      fmt::format("{}\n{}\n{}\n{}", algorithm, timestamp(now), scope(settings, now), sha256_hex(canonical));

  // Each part of the scope, and last the statement, is keyed with what came before.
  std::string key = "AWS4" + settings.secret_key;
  for (const std::string& part :
       {timestamp(now).substr(0, 8), settings.region, std::string{"s3"}, std::string{"aws4_request"}, statement}) {
    key = hmac_sha256(key, part);
  }
  return to_hex(key);
}

}  // namespace

std::string url_of(const S3Settings& settings, const Request& request) {
  return settings.origin + path_of(settings, request) + (request.query.empty() ? "" : '?' + query_of(request));
}

void sign(const S3Settings& settings, Request& request, const std::string& body_sha256, std::time_t now) {
  request.headers.insert(
      {{"host", settings.host()}, {"x-amz-content-sha256", body_sha256}, {"x-amz-date", timestamp(now)}});
  if (!settings.session_token.empty()) request.headers["x-amz-security-token"] = settings.session_token;
  request.headers.emplace("authorization", fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}", algorithm,
                                                       settings.access_key, scope(settings, now), header_names(request),
                                                       signature(settings, request, body_sha256, now)));
}

std::string presigned_url(const S3Settings& settings, const std::string& key, std::chrono::seconds lifetime,
                          std::time_t now) {
  Request request{.key = key,
                  .query = {{"X-Amz-Algorithm", algorithm},
                            {"X-Amz-Credential", settings.access_key + '/' + scope(settings, now)},
                            {"X-Amz-Date", timestamp(now)},
                            {"X-Amz-Expires", std::to_string(lifetime.count())},
                            {"X-Amz-SignedHeaders", "host"}},
                  .headers = {{"host", settings.host()}}};
  if (!settings.session_token.empty()) request.query["X-Amz-Security-Token"] = settings.session_token;
  return url_of(settings, request) + "&X-Amz-Signature=" + signature(settings, request, "UNSIGNED-PAYLOAD", now);
}

}  // namespace backlot::s3
