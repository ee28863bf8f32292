#include <algorithm>
#include <fstream>
#include <future>

#include <fmt/format.h>
#include <unistd.h>

#include "ops/backlot/doctor/cores.hpp"
#include "ops/backlot/doctor/finding.hpp"
#include "ops/backlot/doctor/kernels.hpp"
#include "ops/backlot/service/profiles.hpp"
#include "workers/group/rank_group.hpp"

namespace backlot::doctor {
namespace {

/// Several times Docker's default, which NCCL outgrows.
constexpr std::int64_t min_shared_memory = 1 << 30;

std::string gib(std::int64_t bytes) { return fmt::format("{:.1f} GiB", static_cast<double>(bytes) / (1 << 30)); }

std::string cuda_name(int version) { return fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10); }

/// The machine's, or a container's share of it.
std::int64_t host_memory() {
  const std::int64_t physical = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  std::int64_t limit = 0;
  return std::ifstream{"/sys/fs/cgroup/memory.max"} >> limit ? std::min(limit, physical) : physical;
}

/// A profile, and what the backend found when asked about it.
struct Subject {
  ModelProfile profile;
  Diagnosis seen;
};

std::string fact(const Diagnosis& seen, const std::string& name) {
  const auto found = seen.facts.find(name);
  return found == seen.facts.end() ? "unknown" : found->second;
}

/// How to get the weights that the profile's toy stands in for.
std::string how_to_fetch(const ModelFamily& family) {
  const std::string profile = &family == &family_named({}) ? "" : " --profile " + family.profiles.front().name;
  return fmt::format("run ops/pull-model{}, and pass --model {}", profile, family.checkpoints.release);
}

Finding checkpoint(ModelProfile profile, const Diagnosis& seen) {
  if (seen.fault) {
    return {"checkpoint", Health::failed, seen.fault->message,
            has_transformer_file(profile)
                ? "check the profile's model, transformer and adapter"
                : "check the profile's model and adapter; delete a damaged file, and ops/pull-model fetches it again"};
  }
  try {
    if (seen.defaults) adopt_checkpoint(profile, *seen.defaults);
  } catch (const Failure& failure) {
    return {"checkpoint", Health::failed, failure.what(), "change the profile, or its model"};
  }
  std::string found = fmt::format("{} has all {} tensors", fact(seen, "model"), seen.tensors);
  if (seen.facts.contains("transformer")) found += fmt::format(", counting those of {}", fact(seen, "transformer"));
  if (seen.facts.contains("adapter")) found += fmt::format(" with the adapter {}", fact(seen, "adapter"));
  if (seen.facts.contains("adapter_beneath")) found += fmt::format(" on top of {}", fact(seen, "adapter_beneath"));
  if (seen.facts.contains("attention")) found += fmt::format("; attention is {}", fact(seen, "attention"));
  if (!seen.facts.contains("toy")) return {"checkpoint", Health::ok, found};
  return {"checkpoint", Health::warning,
          found + ". It is a toy, " +
              (fact(seen, "toy") == "demo" ? "which only draws a ball" : "whose weights are random"),
          how_to_fetch(profile.family())};
}

/// The MachineInfo's warnings.
Findings assumptions(const Diagnosis& seen) {
  if (!seen.facts.contains("warnings")) return {};
  return warnings_in(seen.facts.contains("adapter") ? "adapter" : "defaults", fact(seen, "warnings"));
}

class Examination {
public:
  Examination(const ServiceOptions& options, std::vector<Subject> subjects)
      : options_{options}, subjects_{std::move(subjects)}, seen_{subjects_.front().seen} {}

  Findings run(bool load) {
    Findings findings{{"engine", Health::ok, "backlot-rank starts, with libtorch " + fact(seen_, "libtorch")},
                      driver(),
                      gpus(),
                      nccl()};
    findings.push_back(examine_cores(Cores::here(), seen_, plan_, options_.engine.share_gpu));
    const bool machine_is_sound = std::ranges::count(findings, Health::failed, &Finding::health) == 0;
    for (const auto& [profile, seen] : subjects_) {
      Findings own{checkpoint(profile, seen)};
      std::ranges::move(assumptions(seen), std::back_inserter(own));
      own.push_back(memory(seen));
      const bool sound = machine_is_sound && std::ranges::count(own, Health::failed, &Finding::health) == 0;
      std::ranges::move(load && sound ? real_load(profile) : past_kernels(seen), std::back_inserter(own));
      if (load && !sound) own.push_back({"load", Health::skipped, "the faults above come first"});
      for (Finding& finding : own) {
        finding.profile = profile.name;
        findings.push_back(std::move(finding));
      }
    }
    return findings;
  }

private:
  bool on_gpu() const { return !seen_.gpus.empty(); }

  /// With --device auto, backlot falls back on the CPU.
  Health without_gpu() const { return options_.engine.device == "cuda" ? Health::failed : Health::warning; }

  Finding driver() const {
    if (options_.engine.device == "cpu") return {"driver", Health::skipped, "--device is cpu"};
    if (seen_.driver_cuda == 0) {
      return {"driver", without_gpu(), "no NVIDIA driver is installed",
              "install one; in a container, pass the GPUs in (docker run --gpus all). To go without, use --device cpu"};
    }
    const std::string found = fmt::format("{}, for {}", fact(seen_, "driver"), cuda_name(seen_.driver_cuda));
    if (seen_.driver_cuda / 1000 >= seen_.runtime_cuda / 1000) return {"driver", Health::ok, found};
    return {"driver", Health::failed, fmt::format("{}, but libtorch needs {}", found, cuda_name(seen_.runtime_cuda)),
            "upgrade the driver (CUDA 13 needs 580 or later), or build with a TORCH_ROOT for the older CUDA"};
  }

  /// Also divides them into groups, for the checks that follow.
  Finding gpus() {
    std::vector<ModelProfile> profiles;
    std::vector<MachineInfo> machines;
    for (const auto& [profile, seen] : subjects_) {
      profiles.push_back(profile);
      machines.push_back({seen.gpus, seen.group_sizes.empty() ? std::vector{1, 2, 4, 8} : seen.group_sizes});
    }
    try {
      plan_ = plan_shared_groups(options_, profiles, machines);
    } catch (const Failure& failure) {
      return {"gpus", Health::failed, failure.what(), "change that flag, or give backlot more GPUs"};
    }
    const std::string groups = fmt::format("{} group(s) of {}", plan_->groups, plan_->size);
    if (options_.engine.device == "cpu") return {"gpus", Health::ok, groups + " on the CPU"};
    if (!on_gpu()) {
      return {"gpus", without_gpu(), "none can be used: " + seen_.why_no_gpu,
              "see that nvidia-smi lists them; the real model is too large for a CPU"};
    }

    const std::string found = fmt::format("{} x {}, as {}", seen_.gpus.size(), seen_.gpus.front().name, groups);
    if (std::ranges::count(seen_.gpus, seen_.gpus.front().name, &Gpu::name) < std::ssize(seen_.gpus)) {
      return {"gpus", Health::warning, "they are of several models, and a group is as slow as its slowest",
              "run a worker for each model, choosing its GPUs with CUDA_VISIBLE_DEVICES"};
    }
    if (seen_.own_kernels) return {"gpus", Health::ok, found};
    return {"gpus", Health::warning, found + ", but this build has no kernels for them",
            "use Ampere GPUs or later, and a build made with nvcc 12.8 or later"};
  }

  Finding memory(const Diagnosis& seen) const {
    if (seen.fault || !plan_) return {"memory", Health::skipped, "it depends on the checkpoint and the groups"};
    const std::int64_t weights = seen.rank_bytes + seen.movable_bytes + seen.divided_bytes / plan_->size;
    const int ranks = plan_->groups * plan_->size;
    const std::int64_t on_host = seen.host_bytes + (on_gpu() ? 0 : weights * ranks);
    const std::string host = fmt::format("about {} of the host's {}", gib(on_host), gib(host_memory()));
    if (!on_gpu()) {
      if (on_host < host_memory()) return {"memory", Health::ok, "weights take " + host};
      return {"memory", Health::failed, "weights would take " + host, "use GPUs, or fewer ranks"};
    }

    const int sharing = options_.engine.share_gpu ? ranks : 1;
    const auto used = std::span{seen.gpus}.first(ranks / sharing);
    const std::int64_t room = std::ranges::min(used, {}, &Gpu::memory_bytes).memory_bytes;
    const std::string found =
        fmt::format("weights take about {} of a GPU's {}, and {}", gib(weights * sharing), gib(room), host);
    if (seen.rank_bytes * sharing + seen.reserve_bytes >= room) {
      return {"memory", Health::failed, found + ", which leaves no room for a clip",
              "use --precision bf16 or int8, or larger GPUs"};
    }
    if ((weights + seen.reserve_bytes + seen.clip_bytes / plan_->size) * sharing > room) {
      return {"memory", Health::warning,
              found +
                  "; to leave room for clips, the text encoder will stay on the host, "
                  "wholly or partly, and be sent to the GPU for each new prompt",
              "to avoid that, use a larger --group-size, or larger GPUs"};
    }
    if (on_host < host_memory()) return {"memory", Health::ok, found};
    return {"memory", Health::warning, found, "give the host more memory, or jobs will wait for the disk"};
  }

  Finding nccl() const {
    if (!on_gpu()) return {"nccl", Health::skipped, "ranks on a CPU do not use it"};
    if (!seen_.facts.contains("nccl")) {
      return {"nccl", seen_.gpus.size() > 1 ? Health::warning : Health::skipped,
              "this build has none, so a group has one GPU", "install nvcc 12.8 or later, and build again"};
    }
    if (!plan_ || plan_->size == 1 || options_.engine.share_gpu) return {"nccl", Health::ok, fact(seen_, "nccl")};

    std::error_code missing;
    const auto shared = static_cast<std::int64_t>(std::filesystem::space("/dev/shm", missing).available);
    if (shared < min_shared_memory) {
      return {"nccl", Health::warning, fmt::format("/dev/shm has {} free", gib(std::max<std::int64_t>(shared, 0))),
              "enlarge it: docker run --shm-size 8g, or an emptyDir of medium Memory"};
    }
    for (int gpu = 0; gpu < plan_->groups * plan_->size; ++gpu) {
      for (int peer = gpu - gpu % plan_->size; peer < gpu; ++peer) {
        if (std::ranges::count(seen_.peers.at(gpu), peer) > 0) continue;
        return {"nccl", Health::warning,
                fmt::format("GPU {} cannot reach the memory of GPU {}, so exchanges go through the host", gpu, peer),
                "see nvidia-smi topo -m, and order CUDA_VISIBLE_DEVICES so that a group's GPUs share NVLink"};
      }
    }
    return {"nccl", Health::ok, fact(seen_, "nccl") + "; the GPUs of a group reach each other's memory"};
  }

  /// Trials take a GPU's memory and time, which a worker may be using, so only a load holds them.
  Findings past_kernels(const Diagnosis& seen) const {
    if (!plan_ || !seen.kernels.contains(plan_->size)) return {};
    Findings findings = examine_kernels(seen.kernels.at(plan_->size));
    if (!findings.empty()) return findings;
    return {{"kernels", Health::skipped, "none has been tried on this GPU with this build; --load tries them"}};
  }

  /// A load ends with a small render, in which the ranks exchange as they would for a job.
  Findings real_load(const ModelProfile& profile) const {
    std::promise<GroupEvent> ended;
    bool told = false;
    const auto listen = [&](const GroupEvent& event) {
      const bool is_end = std::holds_alternative<GroupLoaded>(event) || std::holds_alternative<GroupFailed>(event);
      if (is_end && !std::exchange(told, true)) ended.set_value(event);
    };
    RankGroupOptions ranks{
        .program = options_.rank_program, .engine = engine_for(options_, profile), .size = plan_->size};
    if (!on_gpu()) ranks.engine.cpu_threads = 1;
    auto outcome = ended.get_future();
    RankGroup group{ranks, listen};
    if (outcome.wait_for(std::chrono::duration<double>{3 * options_.stall_seconds}) == std::future_status::timeout) {
      group.abort({Blame::group, errc::rank_hung, "the load took three times --stall-seconds"});
    }
    const GroupEvent end = outcome.get();
    if (const auto* failed = std::get_if<GroupFailed>(&end)) {
      return {{"load", Health::failed, failed->error.message,
               "stop whatever else uses these GPUs; NCCL_DEBUG=INFO shows how the ranks connect"}};
    }
    auto facts = std::get<GroupLoaded>(end).setup;
    Findings findings = examine_kernels(facts);
    const std::string rate = facts.contains("exchange_rate") ? "; each exchanges " + facts["exchange_rate"] : "";
    findings.push_back(
        {"load", Health::ok, fmt::format("{} rank(s) loaded the model and rendered together{}", plan_->size, rate)});
    std::ranges::move(warnings_in("load", facts["exchange_warning"]), std::back_inserter(findings));
    return findings;
  }

  const ServiceOptions& options_;
  const std::vector<Subject> subjects_;
  const Diagnosis& seen_;  ///< Of the machine, which is the same for all.
  std::optional<GroupPlan> plan_;
};

}  // namespace

Findings examine_engine(const ServiceOptions& options, const std::vector<ModelProfile>& profiles, bool load) {
  std::vector<Subject> subjects;
  try {
    for (const ModelProfile& profile : profiles) {
      if (runs_null_backend(options, profile)) continue;
      subjects.push_back({profile, diagnose_machine(options.rank_program, engine_for(options, profile))});
    }
  } catch (const Failure& failure) {
    return {{"engine", Health::failed, failure.what(),
             "see that backlot-rank lies beside backlot, and that `ldd` finds all its libraries"}};
  }
  if (subjects.empty()) return {{"engine", Health::skipped, "the null backend runs no model"}};
  return Examination{options, std::move(subjects)}.run(load);
}

}  // namespace backlot::doctor
