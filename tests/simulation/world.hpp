#pragma once

#include <functional>
#include <map>
#include <optional>
#include <random>

#include "tests/simulation/simulator.hpp"

namespace backlot::test {

inline constexpr std::int64_t tick_ms = 500;
inline constexpr int lease_ticks = simulated_lease.count() / tick_ms;
inline constexpr int faulty_ticks = 30;

/// Time, chance, and a network that loses, delays and repeats.
class World {
public:
  explicit World(std::uint64_t seed) : profiles{"h3"}, random_{seed} {
    if (seed % 3 == 2) profiles.emplace_back("fast-h3");
  }

  SimulationResult result;
  int tick = 0;
  int failovers = 0;
  std::vector<std::string> profiles;

  bool faulty() const { return tick < faulty_ticks; }
  int below(int bound) { return static_cast<int>(random_() % bound); }

  bool fault(const char* name, int per_thousand) {
    const bool fired = faulty() && below(1000) < per_thousand;
    result.counts[name] += fired ? 1 : 0;
    return fired;
  }

  /// Makes a call to Redis, and returns its reply if that comes back.
  template <class Call>
  auto call(const Call& request) -> std::optional<decltype(request())> {
    if (fault("request lost", 40)) return std::nullopt;
    if (fault("request repeated", 30)) later([this, request] { attempt(request); });
    if (fault("request delayed", 40)) {
      later([this, request] { attempt(request); });
      return std::nullopt;
    }
    auto reply = attempt(request);
    return fault("reply lost", 40) ? std::nullopt : std::move(reply);
  }

  /// The same over a sound network, where only a replica that is behind, or its promotion, can make it fail.
  template <class Call>
  auto attempt(const Call& request) -> std::optional<decltype(request())> {
    try {
      return request();
    } catch (const Failure& failure) {
      const std::string& message = failure.error().message;
      const bool unconfirmed = message.find("of its replicas are in step") != std::string::npos;
      if (!unconfirmed && message.find("REWOUND") == std::string::npos) throw;
      ++result.counts[unconfirmed ? "unconfirmed" : "rewound"];
      return std::nullopt;
    }
  }

  void deliver_delayed() {
    while (!delayed_.empty() && delayed_.begin()->first <= tick) delayed_.extract(delayed_.begin()).mapped()();
  }
  bool quiet() const { return delayed_.empty(); }

  void require(bool holds, const std::string& otherwise) {
    if (!holds) result.findings.push_back(otherwise);
  }

private:
  void later(std::function<void()> action) { delayed_.emplace(tick + 1 + below(2 * lease_ticks), std::move(action)); }

  std::mt19937_64 random_;  // Its sequence is standard. The distributions' are not.
  std::multimap<int, std::function<void()>> delayed_;
};

}  // namespace backlot::test
