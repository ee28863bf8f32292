#pragma once

#include <map>
#include <string>
#include <vector>

#include "scheduler/base/json_fwd.hpp"
#include "workers/contract/options.hpp"

namespace backlot::tensor {

struct StageTiming {
  std::string workload;  ///< Empty for a stage that has none.
  std::string stage;
  double first_seconds = 0;     ///< The first call, which also prepares for the size.
  std::vector<double> samples;  ///< The calls after it.
  std::int64_t peak_gpu_bytes = 0;
  std::int64_t file_bytes = 0;  ///< For loading.
};

/// How far a stage's result is from the same with nothing in 8 bits.
struct Distance {
  std::string workload;
  std::string stage;
  /// For a forward, ‖difference‖ / ‖velocity‖ of the "video" and the "audio". For the decoder, the "psnr" in dB.
  std::map<std::string, double> figures;
};

/// What `backlot bench engine` is told, whatever the model.
struct BenchChoices {
  std::vector<std::string> workloads;
  int repeats = 3;
  int share_of = 1;
  bool only_times = false;
  bool json = false;
};

/// What it prints: a table as the figures come, or JSON at the end.
class BenchReport {
public:
  BenchReport(BenchChoices choices, const EngineOptions& options, const std::string& model, const MachineInfo& machine,
              const std::string& precision);

  void add(const StageTiming& timing);
  void add(const Distance& distance);
  /// The kernels that were chosen, and their trials.
  void add_kernels(const std::map<std::string, std::string>& kernels);
  /// `more` is for the JSON alone.
  void finish(const std::map<std::string, std::string>& more = {}) const;

private:
  BenchChoices choices_;
  bool synthetic_;
  std::map<std::string, std::string> facts_;
  std::vector<StageTiming> timings_;
  std::vector<Distance> distances_;
};

}  // namespace backlot::tensor
