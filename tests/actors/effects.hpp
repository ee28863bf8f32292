#pragma once

#include <optional>
#include <variant>
#include <vector>

namespace backlot::test {

template <class Wanted, class Held>
std::optional<Wanted> held_in(const Held& held) {
  if constexpr (std::is_same_v<Held, Wanted>) {
    return held;
  } else if constexpr (requires { held.valueless_by_exception(); }) {
    return std::visit([](const auto& inner) { return held_in<Wanted>(inner); }, held);
  } else {
    return std::nullopt;
  }
}

/// The first effect of that type, even if it is a kind of Call.
template <class Wanted, class Effect>
std::optional<Wanted> effect(const std::vector<Effect>& effects) {
  for (const Effect& each : effects) {
    if (auto found = held_in<Wanted>(each)) return found;
  }
  return std::nullopt;
}

}  // namespace backlot::test
