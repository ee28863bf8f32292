#include "workers/engine/trials/contest.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "scheduler/base/json.hpp"

namespace backlot::tensor {

BACKLOT_JSON_ENUM(Operation, "attention", "decoder_attention", "sparse_attention", "int8_attention", "swiglu_product",
                  "fp8_product", "int8_product", "side_product")
BACKLOT_JSON_ENUM(Kernel, "hopper", "portable", "nvidia", "cudnn_ragged", "cudnn", "flash", "cublas", "row_scales")
BACKLOT_JSON_ENUM(Verdict, "right", "unfit", "untried", "wrong", "failed", "hung")
BACKLOT_JSON(AttentionShape, sequences, rows, heads, head_size, tile_sizes, prefix_tiles, sparsity)
BACKLOT_JSON(ProductShape, rows, in, out, activation, biased, half)
BACKLOT_JSON(Contest, operation, candidates, attention, products, rounding)
BACKLOT_JSON(KernelTrial, kernel, verdict, seconds, detail)

std::string name_of(Operation operation) { return Json(operation); }
std::string name_of(Kernel kernel) { return Json(kernel); }

std::vector<Kernel> ranking(const Standings& standings, std::optional<Kernel> forced) {
  constexpr double clear_win = 1.03;
  std::vector<std::pair<double, Kernel>> right;
  double handicap = 1;
  for (const KernelTrial& trial : standings) {
    if (trial.verdict != Verdict::right) continue;
    right.emplace_back(trial.kernel == forced ? -1 : trial.seconds * handicap, trial.kernel);
    handicap *= clear_win;
  }
  if (right.empty() && !standings.empty() && standings.back().verdict == Verdict::untried)
    return {standings.back().kernel};
  std::ranges::sort(right);
  std::vector<Kernel> ranked(right.size());
  std::ranges::transform(right, ranked.begin(), [](const auto& each) { return each.second; });
  return ranked;
}

std::string summary(const Standings& standings, const std::vector<Kernel>& ranked) {
  const auto text_of = [](const KernelTrial& trial) {
    if (trial.verdict == Verdict::right) return fmt::format("{} {:.2f} ms", name_of(trial.kernel), 1e3 * trial.seconds);
    return name_of(trial.kernel) + " " + Json(trial.verdict).get<std::string>();
  };
  std::vector<std::string> parts;
  if (ranked.empty()) parts.emplace_back("the plain form");
  for (const Kernel kernel : ranked)
    parts.push_back(text_of(*std::ranges::find(standings, kernel, &KernelTrial::kernel)));
  for (const KernelTrial& trial : standings) {
    if (std::ranges::count(ranked, trial.kernel) == 0) parts.push_back(text_of(trial));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace backlot::tensor
