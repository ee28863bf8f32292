#include "scheduler/job/parameters.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

template <class Value>
const Value* value_of(const Parameters& parameters, std::string_view name) {
  const auto found = parameters.values.find(name);
  return found == parameters.values.end() ? nullptr : std::get_if<Value>(&found->second);
}

}  // namespace

bool Parameters::flag(std::string_view name) const {
  const auto* const value = value_of<bool>(*this, name);
  return value && *value;
}

std::optional<double> Parameters::number(std::string_view name) const {
  if (const auto* const whole = value_of<std::int64_t>(*this, name)) return static_cast<double>(*whole);
  const auto* const value = value_of<double>(*this, name);
  return value ? std::optional{*value} : std::nullopt;
}

std::string Parameters::text(std::string_view name, std::string_view otherwise) const {
  const auto* const value = value_of<std::string>(*this, name);
  return value ? *value : std::string{otherwise};
}

std::vector<double> Parameters::numbers(std::string_view name) const {
  const auto* const value = value_of<std::vector<double>>(*this, name);
  return value ? *value : std::vector<double>{};
}

Parameters Parameters::over(const Parameters& fallback) const {
  Parameters both = *this;
  both.values.insert(fallback.values.begin(), fallback.values.end());
  return both;
}

void to_json(Json& json, const Parameters& value) {
  json = Json::object();
  for (const auto& [name, each] : value.values)
    json[name] = std::visit([](const auto& held) { return Json(held); }, each);
}

void from_json(const Json& json, Parameters& value) {
  const auto is_number = [](const Json& element) { return element.is_number(); };
  for (const auto& [name, each] : json.items()) {
    if (each.is_boolean()) value.set(name, each.get<bool>());
    if (each.is_number_integer()) value.set(name, each.get<std::int64_t>());
    if (each.is_number_float()) value.set(name, each.get<double>());
    if (each.is_string()) value.set(name, each.get<std::string>());
    if (each.is_array() && std::ranges::all_of(each, is_number)) value.set(name, each.get<std::vector<double>>());
  }
}

}  // namespace backlot
