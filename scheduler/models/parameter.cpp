#include "scheduler/models/parameter.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

bool is_ladder(const std::vector<double>& levels) {
  const bool falls = std::ranges::adjacent_find(levels, std::less_equal{}) == levels.end();
  return !levels.empty() && std::ssize(levels) <= max_steps && falls && levels.front() <= 1 && levels.back() > 0;
}

}  // namespace

bool Parameter::admits(const ParameterValue& value) const {
  const auto* const whole = std::get_if<std::int64_t>(&value);
  const auto* const number = std::get_if<double>(&value);
  const auto* const text = std::get_if<std::string>(&value);
  const auto* const levels = std::get_if<std::vector<double>>(&value);
  switch (type) {
    case Type::flag:
      return std::holds_alternative<bool>(value);
    case Type::whole:
      return whole && static_cast<double>(*whole) >= least && static_cast<double>(*whole) <= most;
    case Type::number:
      return number && *number >= least && *number <= most;
    case Type::positive:
      return number && *number > 0 && std::isfinite(*number);
    case Type::text:
      return text && !text->empty();
    case Type::choice:
      return text && std::ranges::count(choices, *text) > 0;
    case Type::ladder:
      return levels && is_ladder(*levels);
  }
  return false;
}

std::string Parameter::expected() const {
  switch (type) {
    case Type::flag:
      return "true or false";
    case Type::whole:
      return fmt::format("a whole number from {} to {}", least, most);
    case Type::number:
      return fmt::format("a number from {} to {}", least, most);
    case Type::positive:
      return "positive";
    case Type::text:
      return "text in quotes";
    case Type::choice:
      return fmt::format("{} or {}", fmt::join(choices.begin(), choices.end() - 1, ", "), choices.back());
    case Type::ladder:
      return "each run's noise level, falling and without the final 0, like [1, 0.75, 0.5, 0.25]";
  }
  return {};
}

std::string Parameter::dashed_name() const {
  std::string dashed = name;
  std::ranges::replace(dashed, '_', '-');
  return dashed;
}

void check_limits(const Parameters& values, const Parameters& limits) {
  for (const auto& limit : limits.values) {
    const std::string& name = limit.first;
    const double most = limits.number(name).value_or(0);
    if (values.number(name).value_or(most) <= most) continue;
    throw Failure{Blame::request, errc::invalid_value,
                  fmt::format("with this model's checkpoint, {} must be at most {}", name, most), name};
  }
}

std::vector<Parameter> adapter_parameters() {
  using enum Parameter::Type;
  std::vector<Parameter> rows{{.name = "adapter", .type = text},
                              {.name = "adapter_strength", .type = number, .least = -100, .most = 100, .usual = 1.0},
                              {.name = "adapter_alpha", .type = number, .least = 0.001, .most = 100'000}};
  for (Parameter& row : rows) row.by_profile = row.engine_reports = true;
  return rows;
}

Parameter attention_precision_parameter() {
  return {.name = "attention_precision",
          .type = Parameter::Type::choice,
          .choices = {"auto", "int8"},
          .usual = "auto",
          .by_profile = true,
          .by_flag = true,
          .lossy = true,
          .help = "of the transformer's attention; auto is 16 bits on a GPU, and int8 needs an H100 or H200"};
}

Parameter kernels_parameter() {
  return {.name = "kernels",
          .type = Parameter::Type::choice,
          .choices = {"auto", "hopper", "portable", "plain"},
          .usual = "auto",
          .by_flag = true,
          .engine_reports = true,
          .help = "auto is the fastest that a trial finds right, and portable is what a B200 has"};
}

Parameter precision_parameter(std::vector<std::string> choices) {
  choices.insert(choices.begin(), "auto");
  return {.name = "precision",
          .type = Parameter::Type::choice,
          .choices = std::move(choices),
          .usual = "auto",
          .by_profile = true,
          .by_flag = true,
          .engine_reports = true,
          .help = "auto is bf16 on a GPU"};
}

}  // namespace backlot
