#include "workers/models/ltx2/schedule.hpp"

#include <array>
#include <cmath>

namespace backlot::ltx2 {
namespace {

struct Rung {
  float sigma;
  int least_steps;  ///< Shorter ladders leave it out.
};

template <std::size_t count>
std::vector<float> ladder_of(const std::array<Rung, count>& rungs, int steps) {
  std::vector<float> sigmas;
  for (const auto& [sigma, least_steps] : rungs) {
    if (steps >= least_steps) sigmas.push_back(sigma);
  }
  sigmas.push_back(0);
  return sigmas;
}

}  // namespace

std::vector<float> distilled_sigmas(int steps) {
  return ladder_of<8>(
      {{{1, 1}, {0.99375F, 7}, {0.9875F, 6}, {0.98125F, 8}, {0.975F, 5}, {0.909375F, 4}, {0.725F, 3}, {0.421875F, 2}}},
      steps);
}

std::vector<float> refining_sigmas(int steps) {
  return ladder_of<3>({{{0.909375F, 1}, {0.725F, 3}, {0.421875F, 2}}}, steps);
}

std::vector<float> shifted_sigmas(int steps, int video_rows) {
  constexpr double last_sigma = 0.1;
  const double shift = std::exp(0.95 + 1.1 * (video_rows - 1024) / 3072);
  // 1 − σ, which keeps its digits however large the shift is.
  const auto signal = [&](int step) { return step / (shift * (steps - step) + step); };
  std::vector<float> sigmas(steps + 1);
  for (int step = 0; step < steps; ++step)
    sigmas[step] = static_cast<float>(1 - (1 - last_sigma) * signal(step) / signal(steps - 1));
  return sigmas;
}

}  // namespace backlot::ltx2
