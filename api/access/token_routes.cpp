#include <algorithm>

#include <fmt/format.h>

#include "api/access/routes.hpp"
#include "api/access/scopes.hpp"
#include "api/request/fields.hpp"
#include "api/request/limits.hpp"
#include "api/request/text.hpp"
#include "api/request/tree.hpp"

namespace backlot {
namespace {

constexpr std::int64_t usual_token_seconds = 600;
constexpr std::int64_t most_token_seconds = 3600;
/// A token holds its metadata, and proxies take 8 KiB in a header or a URL.
constexpr std::size_t token_metadata_bytes = 2048;

std::vector<std::string> scopes_in(const std::optional<request::Field>& field, bool has_metadata) {
  std::vector<std::string_view> names;
  std::vector<std::string> chosen;
  for (const Scope& scope : token_scopes()) {
    names.push_back(scope.name);
    if (scope.by_default && !field) chosen.emplace_back(scope.name);
  }
  if (!field) return chosen;

  const std::string expected = fmt::format("a list of one or more of {}", fmt::join(names, ", "));
  if (!field->value.is_array() || field->value.empty()) field->reject(expected);
  for (const Json& given : field->value) {
    const auto scope =
        std::ranges::find(token_scopes(), given.is_string() ? given.get<std::string>() : "", &Scope::name);
    if (scope == token_scopes().end()) request::Field{"scopes", given}.reject(expected);
    if (has_metadata && !scope->keeps_to_metadata) {
      request::refuse(
          errc::invalid_value, "scopes",
          fmt::format("assets have no metadata, so {} would open every end user's; leave out it or metadata",
                      scope->name));
    }
    if (std::ranges::count(chosen, scope->name) == 0) chosen.emplace_back(scope->name);
  }
  return chosen;
}

/// Stricter than a job's: a user's id that is null or empty by mistake must not give a token that sees more.
std::map<std::string, std::string> metadata_in(const std::optional<request::Field>& field) {
  using namespace request_limits;
  if (!field) return {};
  if (!field->value.is_object() || field->value.empty()) field->reject("an object of one or more strings");
  std::map<std::string, std::string> metadata;
  for (const auto& [name, value] : field->value.items()) {
    const std::string text = value.is_string()           ? value.get<std::string>()
                             : value.is_number_integer() ? to_text(value)
                                                         : "";
    if (name.empty() || name.size() > metadata_key_bytes)
      request::Field{"metadata", name}.reject(fmt::format("named by keys of 1 to {} bytes", metadata_key_bytes));
    if (text.empty() || text.size() > metadata_value_bytes)
      request::Field{"metadata." + name, value}.reject(fmt::format("text of 1 to {} bytes", metadata_value_bytes));
    metadata.emplace(name, text);
  }
  if (metadata.size() <= metadata_pairs && to_text(metadata).size() <= token_metadata_bytes) return metadata;
  request::refuse(
      errc::invalid_value, "metadata",
      fmt::format("a token's metadata may have {} pairs, and {} bytes as JSON", metadata_pairs, token_metadata_bytes));
}

TokenTerms requested_terms(const Content& body) {
  constexpr std::int64_t longest_body = 64 * 1024;
  Json fields = body.empty()                  ? Json::object()
                : body.size() <= longest_body ? request::parse_json(body.read(), "")
                                              : Json{};
  if (!fields.is_object())
    request::refuse(errc::invalid_json, "", R"(Send a small JSON object, such as {"metadata": {"user": "u_42"}}.)");
  const auto take = [&](const char* name) {
    const Json value = std::exchange(fields[name], {});
    fields.erase(name);
    return value.is_null() ? std::nullopt : std::optional{request::Field{name, value}};
  };

  const std::optional<request::Field> life = take("expires_in");
  const std::int64_t seconds = life ? life->as_integer().value_or(0) : usual_token_seconds;
  if (seconds < 1 || seconds > most_token_seconds)
    life->reject(fmt::format("from 1 to {} seconds", most_token_seconds));
  // In whole seconds, as its links count.
  TokenTerms terms{.expires_at = ((wall_clock() + 999) / 1000 + seconds) * 1000,
                   .metadata = metadata_in(take("metadata"))};
  terms.scopes = scopes_in(take("scopes"), !terms.metadata.empty());
  if (fields.empty()) return terms;
  const std::string other = request::excerpt(fields.begin().key());
  request::refuse(errc::unsupported_parameter, other,
                  fmt::format("A token has no setting '{}'. It takes expires_in, scopes and metadata.", other));
}

}  // namespace

Answer create_token(const Call& call) {
  const TokenTerms terms = requested_terms(call.request.body);
  http::Response response = http::json_response({{"object", "token"},
                                                 {"token", call.api.gate.mint_token(call.request, call.key, terms)},
                                                 {"expires_at", terms.expires_at / 1000},
                                                 {"scopes", terms.scopes},
                                                 {"metadata", terms.metadata}});
  response.headers.emplace_back("Cache-Control", "no-store");
  return response;
}

}  // namespace backlot
