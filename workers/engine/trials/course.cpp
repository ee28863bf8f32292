#include "workers/engine/trials/course.hpp"

#include <chrono>
#include <numeric>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "workers/engine/kernel_check.hpp"
#include "workers/engine/trials/hurdles.hpp"
#include "workers/tensor/device.hpp"

namespace backlot::tensor {
namespace {

/// A GPU lowers its clock under load, so a single call would flatter a kernel.
double seconds_for(const std::vector<Hurdle>& hurdles, Kernel kernel, at::Device device) {
  constexpr std::chrono::duration<double> enough{0.25};
  constexpr int most_rounds = 100;
  const auto start = std::chrono::steady_clock::now();
  for (int rounds = 1;; ++rounds) {
    for (const Hurdle& hurdle : hurdles) {
      if (hurdle.timed) hurdle.run(kernel);
    }
    Marker{device}.wait();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (taken >= enough || rounds == most_rounds) return taken.count() / rounds;
  }
}

}  // namespace

double worst_error(const Tensor& got, const Tensor& wanted, std::int64_t run_length) {
  constexpr std::int64_t values_at_once = 1 << 26;
  const std::int64_t length = std::gcd(run_length, wanted.size(-1));
  const auto runs_of = [&](const Tensor& all) { return all.reshape({-1, length}).split(values_at_once / length); };
  const std::vector<Tensor> gots = runs_of(got);
  Tensor worst = wanted.new_zeros({}, at::kFloat);
  for (auto next = gots.begin(); const Tensor& part : runs_of(wanted)) {
    const Tensor exact = part.to(at::kFloat);
    worst = worst.maximum(((next++->to(at::kFloat) - exact).norm(2, 1) / exact.norm(2, 1).clamp_min(1e-20)).max());
  }
  return worst.item<double>();
}

Course::Course(Contest held, at::Device on) : contest{std::move(held)}, device{on}, hurdles{hurdles_for(contest, on)} {
  Marker{device}.wait();
}

KernelTrial Course::judge(Kernel kernel) const {
  use_kernels({{{contest.operation, {kernel}}}, kernels_in_use().own_kernels});
  const auto wrong = [&](std::string detail) { return KernelTrial{kernel, Verdict::wrong, 0, std::move(detail)}; };
  double worst = 0;
  // A kernel that keeps state, or races, may be right only the first time.
  const auto fault = [&]() -> std::optional<KernelTrial> {
    for (const Hurdle& hurdle : hurdles) {
      const Tensor got = hurdle.run(kernel);
      if (!got.defined() && hurdle.timed) return KernelTrial{kernel, Verdict::unfit};
      if (!got.defined()) continue;  // The next kernel serves there.
      const double error = worst_error(hurdle.read ? hurdle.read(got) : got, hurdle.wanted, hurdle.run_length);
      if (!(error <= hurdle.limit))
        return wrong(fmt::format("some results are off by {:.2g} of their size, where rounding explains {}", error,
                                 hurdle.limit));
      worst = std::max(worst, error);
      // The next result may get this memory, and must not find the right values in it.
      if (got.is_floating_point()) got.fill_(NAN);
    }
    return std::nullopt;
  };

  if (const auto found = fault()) return *found;
  try {
    check_operation(contest.operation, device, static_cast<Rounding>(contest.rounding));
  } catch (const Failure& failure) {
    if (failure.error().code != errc::kernel_mismatch) throw;
    return wrong("it differs from the plain form at small, awkward sizes");
  }
  const double seconds = seconds_for(hurdles, kernel, device);
  if (const auto found = fault()) return *found;
  return {kernel, Verdict::right, seconds, fmt::format("off by at most {:.2g}", worst)};
}

}  // namespace backlot::tensor
