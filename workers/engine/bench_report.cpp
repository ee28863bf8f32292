#include "workers/engine/bench_report.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"

namespace backlot::tensor {
namespace {

constexpr std::string_view table_columns = "{:<14}{:<21}{:>12}{:>15}{:>14}\n";

/// The median of the warm calls, or the only call.
double seconds_of(StageTiming timing) {
  if (timing.samples.empty()) return timing.first_seconds;
  std::ranges::sort(timing.samples);
  return (timing.samples[timing.samples.size() / 2] + timing.samples[(timing.samples.size() - 1) / 2]) / 2;
}

std::string text_of(const Distance& distance) {
  const auto& figures = distance.figures;
  if (figures.contains("psnr")) return fmt::format("{:.1f} dB", figures.at("psnr"));
  return fmt::format("{:.2f}% (video), {:.2f}% (audio)", 100 * figures.at("video"), 100 * figures.at("audio"));
}

double peak_gib(const StageTiming& timing) { return static_cast<double>(timing.peak_gpu_bytes) / (1 << 30); }
double gigabytes(const StageTiming& timing) { return static_cast<double>(timing.file_bytes) / 1e9; }

}  // namespace

BenchReport::BenchReport(BenchChoices choices, const EngineOptions& options, const std::string& model,
                         const MachineInfo& machine, const std::string& precision)
    : choices_{std::move(choices)},
      synthetic_{options.synthetic_weights},
      facts_{{"model", synthetic_ ? "full size, random weights" : model},
             {"device", machine.gpus.empty() ? "cpu" : machine.gpus.front().name},
             {"precision", precision}} {
  if (choices_.json) return;
  const std::string share = choices_.share_of > 1 ? fmt::format("; one rank of {}, alone", choices_.share_of) : "";
  fmt::print("{}; {}; {}{}\n", facts_["model"], facts_["device"], precision, share);
  fmt::print(table_columns, "workload", "stage", "median ms", "first call ms", "peak GPU GiB");
}

void BenchReport::add(const StageTiming& timing) {
  timings_.push_back(timing);
  if (choices_.json) return;
  const auto cell = [](double value) { return value > 0 ? fmt::format("{:.1f}", value) : "-"; };
  fmt::print(table_columns, timing.workload, timing.stage, cell(1e3 * seconds_of(timing)),
             cell(1e3 * timing.first_seconds), cell(peak_gib(timing)));
  if (timing.file_bytes > 0) {
    fmt::print("{:.2f} GB from the page cache, at {:.2f} GB/s\n", gigabytes(timing),
               gigabytes(timing) / seconds_of(timing));
  }
  std::fflush(stdout);
}

void BenchReport::add(const Distance& distance) {
  distances_.push_back(distance);
  if (choices_.json) return;
  fmt::print("{} {}, against nothing in 8 bits: {}\n", distance.workload, distance.stage, text_of(distance));
}

void BenchReport::add_kernels(const std::map<std::string, std::string>& kernels) {
  facts_.insert(kernels.begin(), kernels.end());
  if (choices_.json) return;
  for (const auto& [name, fact] : kernels) fmt::print("{}: {}\n", name, fact);
}

void BenchReport::finish(const std::map<std::string, std::string>& more) const {
  if (!choices_.json) return;
  Json report{{"synthetic", synthetic_},
              {"share_of", choices_.share_of},
              {"stages", Json::array()},
              {"distances", Json::array()}};
  report.update(facts_);
  report.update(more);
  for (const StageTiming& timing : timings_) {
    Json stage{{"workload", timing.workload},   {"stage", timing.stage},
               {"seconds", seconds_of(timing)}, {"first_seconds", timing.first_seconds},
               {"samples", timing.samples},     {"peak_gpu_gib", peak_gib(timing)}};
    if (timing.file_bytes > 0)
      stage.update({{"file_bytes", timing.file_bytes}, {"gb_per_second", gigabytes(timing) / seconds_of(timing)}});
    report["stages"].push_back(std::move(stage));
  }
  for (const auto& [workload, stage, figures] : distances_) {
    report["distances"].emplace_back(figures).update({{"workload", workload}, {"stage", stage}});
  }
  fmt::print("{}\n", to_text(report));
}

}  // namespace backlot::tensor
