#include "workers/engine/trials/trials.hpp"

#include <algorithm>
#include <bit>

#include <fmt/ranges.h>
#include <torch/headeronly/version.h>

#include "scheduler/base/content.hpp"
#include "scheduler/base/error.hpp"
#include "workers/group/process.hpp"
#include "workers/tensor/gpus.hpp"
#include "workers/tensor/nvidia_sparse.hpp"

namespace backlot::tensor {
namespace {

/// The worst verdict of any rank, and the longest time.
KernelTrial agreed(KernelTrial mine, const Mesh& mesh) {
  const std::vector<std::int64_t> verdicts = mesh.poll(static_cast<std::int64_t>(mine.verdict));
  // Positive doubles are in the order of their bits.
  mine.seconds = std::bit_cast<double>(std::ranges::max(mesh.poll(std::bit_cast<std::int64_t>(mine.seconds))));
  const auto worst = std::ranges::max_element(verdicts);
  if (static_cast<Verdict>(*worst) == mine.verdict) return mine;
  return {mine.kernel, static_cast<Verdict>(*worst), 0,
          fmt::format("it was so on the GPU of rank {}", worst - verdicts.begin())};
}

/// Every other fault leaves a right form to go to, if a slow one. A GPU that fails all FP8 products has none at all.
void require_a_winner(const Contest& contest, const Standings& standings) {
  if (standings.empty() || !standings.back().is_faulty()) return;
  const KernelTrial& safest = standings.back();
  if (contest.operation == Operation::fp8_product && safest.verdict == Verdict::failed) {
    throw Failure{
        Blame::group, errc::no_float8,
        fmt::format("an 8-bit product failed: {}. --precision fp8 needs an Ada, Hopper or later GPU; use bf16",
                    safest.detail)};
  }
  if (safest.verdict != Verdict::wrong || safest.kernel != Kernel::cublas || contest.rounding != cuda::Rounding::none)
    return;
  throw Failure{Blame::group, errc::kernel_mismatch,
                fmt::format("cuBLAS's products in 16 bits are wrong on this GPU: {}. If its neighbours pass, replace "
                            "it. Otherwise try another driver",
                            safest.detail)};
}

}  // namespace

KernelTrials KernelTrials::on(std::optional<int> gpu, const Lineup& lineup, std::vector<Contest> contests) {
  if (!gpu) return {};
  const std::filesystem::path program = program_folder() / "backlot-rank";
  const std::string own_kernels = lineup.set == Lineup::Set::plain ? "plain" : "own";
  std::map<std::string, std::string> software = gpu_software();
  // Without our library, cuDNN is not loaded yet. It then goes with libtorch.
  std::string conditions = fmt::format("{} {} {} {}", software["driver"], built_with_cuda() ? software["cudnn"] : "",
                                       TORCH_VERSION, own_kernels);
  Referee referee{{program, "trial", std::to_string(*gpu), own_kernels}};
  for (const std::filesystem::path& file :
       {program, own_kernel_library(), lineup.with_nvidia ? nvidia_library() : ""}) {
    // After an upgrade in place, a child would try other code than this process runs.
    static std::map<std::filesystem::path, std::string> at_first;
    const std::string digest = std::filesystem::exists(file) ? Content::of_file(file).sha256() : "";
    conditions += " " + at_first.try_emplace(file, digest).first->second;
    if (digest != at_first[file]) referee.excuse = file.string() + " has changed since this worker started";
  }
  static const auto remembered = std::make_shared<TrialCache::Remembered>();
  return {lineup, std::move(contests),
          TrialCache{TrialCache::usual_folder(), visible_gpus().gpus.at(*gpu).uuid, std::move(conditions), remembered},
          std::move(referee)};
}

std::vector<Standings> KernelTrials::agree(const Mesh& mesh) const {
  std::vector<Standings> all = cache.find_or_hold(contests, referee);
  for (Standings& standings : all) {
    for (KernelTrial& trial : standings) trial = agreed(trial, mesh);
  }
  return all;
}

KernelFacts KernelTrials::choose(const Mesh& mesh) const {
  if (referee.command.empty()) return {};
  const std::vector<Standings> all = agree(mesh);
  KernelChoice choice{.own_kernels = lineup.set != Lineup::Set::plain};
  for (auto standings = all.begin(); const Contest& contest : contests) {
    const auto& ranked = choice.ranked[contest.operation] = ranking(*standings, lineup.forced(contest.operation));
    if (ranked.empty()) require_a_winner(contest, *standings);
    ++standings;
  }
  use_kernels(std::move(choice));
  return facts_of(all);
}

KernelFacts KernelTrials::facts_of(const std::vector<Standings>& all) const {
  KernelFacts facts;
  std::vector<std::string> faults;
  const std::string forget = cache.folder().empty() ? "restart the worker" : "delete " + cache.folder().string();
  for (auto standings = all.begin(); const Contest& contest : contests) {
    const std::string operation = name_of(contest.operation);
    facts["kernel_" + operation] = summary(*standings, ranking(*standings, lineup.forced(contest.operation)));
    for (KernelTrial trial : *standings++) {
      if (trial.verdict < Verdict::untried) continue;
      trial.detail = trial.detail.substr(0, trial.detail.find('\n'));
      const std::string remedy =
          trial.is_faulty() ? fmt::format("report it with the GPU and its driver, and {} to try it again", forget)
                            : "restart the worker, with the GPU otherwise idle";
      faults.push_back(
          fmt::format("{} by {}: {}; {}", operation, summary({trial}, {trial.kernel}), trial.detail, remedy));
    }
  }
  if (!faults.empty()) facts["kernel_warning"] = fmt::format("{}", fmt::join(faults, "\n"));
  return facts;
}

KernelFacts recalled(const std::vector<KernelTrials>& of_ranks) {
  std::vector<Standings> all;
  for (const Contest& contest : of_ranks.front().contests) {
    Standings& merged = all.emplace_back();
    for (const KernelTrials& of_rank : of_ranks) {
      const std::optional<Standings> found = of_rank.cache.find(contest);
      if (!found) return {};
      if (merged.empty()) merged = *found;
      std::ranges::transform(merged, *found, merged.begin(), [](const KernelTrial& one, const KernelTrial& other) {
        return std::tie(one.verdict, one.seconds) < std::tie(other.verdict, other.seconds) ? other : one;
      });
    }
  }
  return of_ranks.front().facts_of(all);
}

}  // namespace backlot::tensor
