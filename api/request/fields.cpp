#include "api/request/fields.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "api/request/limits.hpp"
#include "api/request/text.hpp"
#include "api/request/tree.hpp"

namespace backlot::request {
namespace {

/// Lifted in this order, so that a later one wins.
constexpr std::array<std::string_view, 3> wrappers{"extra_body", "nvext", "extra_params"};

template <class Number>
std::optional<Number> parse_all(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

/// A value as a form would spell it.
std::string spelling(const Json& value) { return value.is_string() ? value.get<std::string>() : to_text(value); }

bool mean_the_same(const Json& a, const Json& b) {
  if (!a.is_primitive() || !b.is_primitive() || a.is_binary() || b.is_binary()) return a == b;
  if (const auto whole = Field{"", a}.as_integer()) return whole == Field{"", b}.as_integer();
  if (const auto whole = Field{"", a}.as_unsigned()) return whole == Field{"", b}.as_unsigned();
  if (const auto number = parse_number(spelling(a))) return number == parse_number(spelling(b));
  return spelling(a) == spelling(b);
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter != b[j - 1])}));
    }
  }
  return row.back();
}

}  // namespace

bool is_absent(const Json& value) {
  if (value.is_structured()) return std::all_of(value.begin(), value.end(), is_absent);
  return value.is_null() || (value.is_string() && value.get_ref<const std::string&>().empty());
}

std::optional<double> parse_number(std::string_view text) {
  const auto number = parse_all<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

const std::string& Field::text() const {
  if (!value.is_string()) reject("text");
  return value.get_ref<const std::string&>();
}

std::string Field::word() const { return lowercase(trimmed(text())); }

double Field::number() const {
  if (value.is_number()) return value.get<double>();
  const auto number = value.is_string() ? parse_number(text()) : std::nullopt;
  if (!number) reject("a plain number, like 5 or 2.5");
  return *number;
}

std::optional<std::int64_t> Field::as_integer() const {
  if (!value.is_number() && !value.is_string()) return std::nullopt;
  const std::string digits = spelling(value);
  if (const auto whole = parse_all<std::int64_t>(digits)) return whole;
  // 50.0 and 1e3 are whole too, as far as a double can tell.
  const auto number = parse_number(digits);
  if (!number || *number != std::trunc(*number) || std::abs(*number) >= 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

std::optional<std::uint64_t> Field::as_unsigned() const {
  if (const auto whole = as_integer()) return *whole < 0 ? std::nullopt : std::optional<std::uint64_t>{*whole};
  return value.is_number() || value.is_string() ? parse_all<std::uint64_t>(spelling(value)) : std::nullopt;
}

std::int64_t Field::integer() const {
  const auto whole = as_integer();
  if (!whole) reject("a whole number");
  return *whole;
}

std::optional<bool> Field::as_boolean() const {
  if (value.is_structured() || value.is_binary()) return std::nullopt;
  const std::string said = lowercase(trimmed(spelling(value)));
  if (said == "true" || said == "1" || said == "yes" || said == "on") return true;
  if (said == "false" || said == "0" || said == "no" || said == "off") return false;
  return std::nullopt;
}

std::optional<std::string> Field::file_text() const {
  if (!value.is_binary()) return std::nullopt;
  const Json::binary_t& bytes = value.get_binary();
  return std::optional<std::string>{utf8_text({reinterpret_cast<const char*>(bytes.data()), bytes.size()})};
}

Field Field::as_text() && {
  if (!value.is_binary()) return std::move(*this);
  std::optional<std::string> text = file_text();
  if (!text) reject("text");
  value = std::move(*text);
  return std::move(*this);
}

Json Field::structure() const { return value.is_string() ? parse_json(text(), name) : value; }

Field Field::unwrapped() && {
  const std::string_view said = value.is_string() ? trimmed(text()) : "";
  if (said.starts_with('{') || said.starts_with('[') || said == "null") value = structure();
  return std::move(*this);
}

void Field::reject(std::string_view expected) const {
  std::string found = "a file that is not UTF-8 text";
  if (value.is_structured()) {
    found = value.is_array() ? "a list" : "an object";
  } else if (!value.is_binary()) {
    found = value.is_string() ? fmt::format("'{}'", excerpt(text())) : to_text(value);
  }
  refuse(errc::invalid_value, name, fmt::format("{} must be {}, not {}", excerpt(name), expected, found));
}

Json take_out(Json& object, const char* name) {
  const auto found = object.find(name);
  if (found == object.end()) return {};
  Json value = Field{name, std::move(*found)}.as_text().unwrapped().value;
  object.erase(found);
  return value;
}

Fields::Fields(Json root) { lift({"", std::move(root)}, "", 0); }

void Fields::lift(Field group, std::string_view prefix, int depth) {
  if (!group.value.is_object() && is_absent(group.value)) return;
  group = std::move(group).as_text();
  if (group.value.is_string()) group.value = group.structure();
  Json& members = group.value;
  if (members.is_null()) return;
  if (!members.is_object()) group.reject("one JSON object");
  if (depth > request_limits::depth) group.reject("less deeply nested");

  for (auto& [key, value] : members.get_ref<Json::object_t&>()) {
    const std::string name = std::string{prefix} + key;
    if (name == "target") {
      lift({name, std::move(value)}, "target.", depth + 1);
    } else if (std::ranges::find(wrappers, name) == wrappers.end()) {
      put(name, std::move(value), group.name);
    }
  }
  if (!prefix.empty()) return;
  for (const std::string_view wrapper : wrappers) {
    const auto found = members.find(std::string{wrapper});
    if (found != members.end()) lift({found.key(), std::move(*found)}, "", depth + 1);
  }
}

void Fields::put(const std::string& name, Json value, std::string_view source) {
  Json& place = values_[name];
  if (is_absent(value) && !place.is_null()) return;
  if (!is_absent(place) && !mean_the_same(place, value)) {
    warn_overridden(name, fmt::format("the one inside {}", source));
    overridden_.push_back({name, std::move(place)});
  }
  place = std::move(value);
  if (place.is_null()) values_.erase(name);
}

void Fields::put_members(const Field& object) {
  for (const auto& [key, value] : object.value.items()) put(object.name + "." + key, value, object.name);
}

bool Fields::is_empty_list(std::string_view name) const {
  const auto found = values_.find(name);
  return found != values_.end() && (found->second == Json::array() || found->second == "[]");
}

std::vector<std::string> Fields::names() const {
  std::vector<std::string> names;
  names.reserve(values_.size());
  for (const auto& [name, value] : values_) names.push_back(name);
  return names;
}

std::optional<Field> Fields::take_all(std::string_view name) {
  known_.emplace_back(name);
  const auto found = values_.find(name);
  if (found == values_.end()) return std::nullopt;
  Field field{found->first, std::move(found->second)};
  values_.erase(found);
  if (is_absent(field.value)) return std::nullopt;
  return field;
}

std::optional<Field> Fields::take_loose(std::string_view name) {
  std::optional<Field> field = take_all(name);
  if (field) field = std::move(*field).unwrapped();
  if (field && is_absent(field->value)) return std::nullopt;
  return field;
}

std::optional<Field> Fields::take_structure(std::string_view name) {
  if (const auto found = values_.find(name); found != values_.end()) {
    found->second = Field{found->first, std::move(found->second)}.as_text().value;
  }
  return take_loose(name);
}

std::optional<Field> Fields::take(std::string_view name) {
  std::optional<Field> field = take_all(name);
  if (field) field = std::move(*field).as_text();
  if (!field || !field->value.is_array()) return field;
  // A form that repeats itself is harmless, as long as it agrees with itself.
  Json single;
  for (Json& given : field->value) {
    Json value = Field{field->name, std::move(given)}.as_text().value;
    if (is_absent(value)) continue;
    if (!single.is_null() && !mean_the_same(single, value)) {
      refuse(errc::invalid_value, name, fmt::format("{} was given several different values; give it one", name));
    }
    single = std::move(value);
  }
  field->value = std::move(single);
  return field;
}

void Fields::warn(std::string code, std::string_view param, std::string message) {
  const std::size_t alike = std::ranges::count(warnings_, code, &Warning::code);
  if (alike >= request_limits::warnings_of_one_kind) return;
  warnings_.push_back({std::move(code), std::move(message), excerpt(param)});
}

void Fields::warn_overridden(std::string_view loser, std::string_view winner) {
  warn("field_overridden", loser, fmt::format("{} was overridden by {}", excerpt(loser), winner));
}

std::string Fields::suggestion_for(std::string_view name) const {
  const std::string typed = lowercase(excerpt(name));
  const std::string* best = nullptr;
  std::size_t best_distance = 1 + std::min<std::size_t>(2, typed.size() / 4);
  for (const std::string& known : known_) {
    const std::size_t distance = known.ends_with("_" + typed) ? 1 : edit_distance(typed, known);
    if (distance >= best_distance) continue;
    best = &known;
    best_distance = distance;
  }
  return best ? fmt::format("; did you mean {}?", *best) : "";
}

std::vector<Warning> Fields::finish() && {
  std::size_t unknown = 0;
  for (const auto& [name, value] : values_) {
    if (is_absent(value)) continue;
    if (++unknown > request_limits::warnings_of_one_kind) break;
    warn("unknown_field", name,
         fmt::format("the unknown field '{}' was ignored{}", excerpt(name), suggestion_for(name)));
  }
  return std::move(warnings_);
}

}  // namespace backlot::request
