#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "scheduler/base/json_fwd.hpp"

namespace backlot {

using ParameterValue = std::variant<bool, std::int64_t, double, std::string, std::vector<double>>;

/// Values for some of a model family's parameters, by name. scheduler/models/parameter.hpp says what a name means.
/// Each reading gives nothing, or its `otherwise`, for a name that has no value of that type.
struct Parameters {
  std::map<std::string, ParameterValue, std::less<>> values;

  bool flag(std::string_view name) const;
  std::optional<double> number(std::string_view name) const;
  std::string text(std::string_view name, std::string_view otherwise = {}) const;
  std::vector<double> numbers(std::string_view name) const;

  void set(const std::string& name, ParameterValue value) { values[name] = std::move(value); }
  /// These, and the `fallback` for each name that they lack.
  Parameters over(const Parameters& fallback) const;

  bool operator==(const Parameters&) const = default;
};

/// An object of plain values.
BACKLOT_DECLARE_JSON(Parameters);

}  // namespace backlot
