#include "scheduler/policy/cost_model.hpp"

#include <algorithm>
#include <cmath>

namespace backlot {
namespace {

constexpr double weight_of_newest = 0.3;

int size_class(int rows) { return static_cast<int>(std::lround(4 * std::log2(std::max(rows, 1)))); }

void learn_rate(std::map<int, double>& rates, int rows, double seconds, double units) {
  if (seconds <= 0) return;
  const double rate = seconds / units;
  double& average = rates.try_emplace(size_class(rows), rate).first->second;
  average += weight_of_newest * (rate - average);
}

std::optional<double> nearest_rate(const std::map<int, double>& rates, int rows) {
  const auto distance = [wanted = size_class(rows)](const auto& entry) { return std::abs(entry.first - wanted); };
  const auto nearest = std::ranges::min_element(rates, {}, distance);
  return nearest == rates.end() ? std::nullopt : std::optional{nearest->second};
}

}  // namespace

void CostModel::learn(int rows, const Cost& measured) {
  learn_rate(step_, rows, measured.step, run_units(rows));
  learn_rate(decode_, rows, measured.decode, rows);
  learn_rate(finalize_, rows, measured.finalize, rows);
}

Cost CostModel::estimate(int rows) const {
  // Until they are measured, the stages are taken to stand to each other about as they do on one GPU.
  constexpr double guessed_step_rate = 6e-5;
  const auto step_rate = nearest_rate(step_, rows);
  const double rate = step_rate.value_or(guessed_step_rate);
  return {.step = rate * run_units(rows),
          .decode = nearest_rate(decode_, rows).value_or(rate * 1.5) * rows,
          .finalize = nearest_rate(finalize_, rows).value_or(rate * 0.2) * rows,
          .guessed = !step_rate};
}

}  // namespace backlot
