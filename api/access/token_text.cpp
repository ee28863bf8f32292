#include "api/access/token_text.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/request/text.hpp"
#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON(TokenTerms, expires_at, scopes, metadata)

namespace {

constexpr std::string_view token_prefix = "blt_";

/// Base64 that needs no escapes in a query.
std::string to_base64_url(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::string from_base64_url(std::string text) {
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  text.resize((text.size() + 3) / 4 * 4, '=');
  return from_base64(text).value();
}

std::string with_signature(std::string_view claim, std::string_view secret) {
  return fmt::format("{}.{}", claim, to_base64_url(hmac_sha256(secret, claim)));
}

}  // namespace

bool is_token(std::string_view text) { return text.starts_with(token_prefix); }

std::string key_of_token(std::string_view token) {
  token.remove_prefix(token_prefix.size());
  const std::string_view digits = request::take_before(token, '.');
  return digits.empty() ? "" : fmt::format("key_{}", digits);
}

std::string write_token(const std::string& key_id, const TokenTerms& terms, std::string_view secret) {
  const std::string digits = key_id.substr(key_id.find('_') + 1);
  return with_signature(fmt::format("{}{}.{}", token_prefix, digits, to_base64_url(to_text(terms))), secret);
}

std::optional<TokenTerms> read_token(std::string_view token, std::string_view secret) {
  const std::string_view claim = token.substr(0, token.rfind('.'));
  if (!same_secret(token, with_signature(claim, secret))) return std::nullopt;
  return Json::parse(from_base64_url(std::string{claim.substr(claim.find('.') + 1)})).get<TokenTerms>();
}

}  // namespace backlot
