#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "scheduler/base/error.hpp"

/// An empty optional is null.
template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional<T>{in.get<T>()};
  }
};

/// Defines to_json and from_json for a struct. A missing field keeps its default and an unknown one is ignored,
/// so a field can be added without a new record version. Null, [] and {} count as missing: Lua cannot tell them apart.
#define BACKLOT_JSON(Type, ...)                                                                   \
  void to_json(nlohmann::json& to, const Type& from) { BACKLOT_WRITE_FIELDS(__VA_ARGS__) }        \
  void from_json(const nlohmann::json& from, Type& to) { /* NOLINT(bugprone-macro-parentheses) */ \
    BACKLOT_READ_FIELDS(__VA_ARGS__)                                                              \
  }
/// For a to_json or from_json that has more to do. Its parameters must be called `from` and `to`.
#define BACKLOT_WRITE_FIELDS(...) NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(BACKLOT_WRITE_FIELD, __VA_ARGS__))
#define BACKLOT_READ_FIELDS(...) NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(BACKLOT_READ_FIELD, __VA_ARGS__))
#define BACKLOT_WRITE_FIELD(field) backlot::write_field(to, #field, from.field);
#define BACKLOT_READ_FIELD(field) backlot::read_field(from, #field, to.field);

/// Defines to_json and from_json for an enum whose values count from 0, given their names in order.
/// A name that only a later release knows is a Failure, "newer_record".
#define BACKLOT_JSON_ENUM(Type, ...) BACKLOT_JSON_ENUM_OR(Type, std::nullopt, __VA_ARGS__)

/// The same, but such a name is read as `otherwise`. It is for what upgraded workers tell the processes that follow.
#define BACKLOT_JSON_ENUM_OR(Type, otherwise, ...)                                                \
  void to_json(nlohmann::json& to, const Type& from) {                                            \
    to = std::array{__VA_ARGS__}.at(static_cast<std::size_t>(from));                              \
  }                                                                                               \
  void from_json(const nlohmann::json& from, Type& to) { /* NOLINT(bugprone-macro-parentheses) */ \
    to = backlot::value_named<Type>(from, {__VA_ARGS__}, otherwise);                              \
  }

namespace backlot {

using Json = nlohmann::json;

/// Compact JSON text. Bytes that are not UTF-8 (in a path, say) are replaced rather than thrown on.
inline std::string to_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

template <class Value>
void write_field(Json& object, const char* name, const Value& value) {
  object[name] = value;
}

template <class Value>
void read_field(const Json& object, const char* name, Value& value) {
  if (const auto found = object.find(name); found != object.end() && !found->empty()) found->get_to(value);
}

template <class Enum>
Enum value_named(const Json& name, std::initializer_list<const char*> names, std::optional<Enum> otherwise) {
  const auto* const found = std::find(names.begin(), names.end(), name.get_ref<const std::string&>());
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  if (otherwise) return *otherwise;
  throw Failure{Blame::dependency, errc::newer_record,
                "a later release wrote the value " + to_text(name) + "; upgrade this process"};
}

}  // namespace backlot
