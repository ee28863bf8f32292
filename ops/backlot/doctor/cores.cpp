#include "ops/backlot/doctor/cores.hpp"

#include <fmt/core.h>

namespace backlot::doctor {
namespace {

/// An H200 decodes a clip in 3.3 s, and with the default settings x264 spends up to 8.5 s of a core on it.
constexpr int encoding_cores_to_hopper = 3;
/// Nothing later has been measured. This allows for well over twice the pace.
constexpr int encoding_cores_after_hopper = 7;

bool is_after_hopper(const Diagnosis& machine) {
  constexpr int hopper = 9;
  const auto generation = machine.facts.find("gpu_generation");
  return generation != machine.facts.end() && std::stoi(generation->second) > hopper;
}

}  // namespace

Finding examine_cores(const Cores& cores, const Diagnosis& machine, std::optional<GroupPlan> plan, bool share_gpu) {
  const std::string have =
      cores.is_rationed() ? fmt::format("a CPU quota allows {:g} of {} cores", cores.quota.value_or(0), cores.allowed)
                          : fmt::format("{} core(s) can be used", cores.allowed);
  if (machine.gpus.empty() || !plan) return {"cores", Health::skipped, have + ", and no GPU sets a pace for them"};

  // A rank spins on a core while it waits for its GPU.
  const int ranks = plan->groups * plan->size;
  const int gpus = share_gpu ? 1 : ranks;
  const int encoding = gpus * (is_after_hopper(machine) ? encoding_cores_after_hopper : encoding_cores_to_hopper);
  const std::string found =
      fmt::format("{}; allow {} for the ranks, and {} to encode at the pace of {} GPU(s)", have, ranks, encoding, gpus);
  if (cores.usable() >= ranks + encoding) return {"cores", Health::ok, found};
  return {"cores", Health::warning, found + ", or clips may wait for the encoder",
          fmt::format("{} {} cores, or choose a faster --preset; `backlot bench encoder` times the encoder here",
                      cores.is_rationed() && cores.allowed >= ranks + encoding
                          ? "raise the quota (docker run --cpus, or the pod's limit) to"
                          : "give the worker",
                      ranks + encoding)};
}

}  // namespace backlot::doctor
