#pragma once

#include <filesystem>

#include <CLI/CLI.hpp>

#include "workers/engine/bench_report.hpp"

namespace backlot::tensor {

/// A flag that sets one of the family's parameters.
template <class T>
CLI::Option* add_parameter_flag(CLI::App& app, EngineOptions& options, const std::string& name,
                                const std::string& help) {
  std::string flag = "--" + name;
  std::ranges::replace(flag, '_', '-');
  return app.add_option_function<T>(
      flag, [&options, name](const T& value) { options.parameters.set(name, value); }, help);
}

/// The flags of `backlot bench engine` that every model has. `bundled` is its small checkpoint.
inline void add_bench_flags(CLI::App& app, const char* bundled, EngineOptions& options, BenchChoices& choices) {
  options.model = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../share/backlot/models" / bundled;
  app.name("backlot bench engine")->description("Times each stage of the engine on one rank.");
  app.add_option("--profile", "A built-in one. Each family has other flags and workloads");
  app.add_option("--model", options.model, "A folder or a hub id (default: the small bundled checkpoint)")
      ->envname("BACKLOT_MODEL");
  app.add_option("--revision", options.revision, "For a hub id: a commit, branch or tag")->envname("BACKLOT_REVISION");
  app.add_flag("--synthetic-weights", options.synthetic_weights, "The full-size model with random weights")
      ->envname("BACKLOT_SYNTHETIC_WEIGHTS");
  app.add_option("--device", options.device, "auto, cpu or cuda")->envname("BACKLOT_DEVICE");
  add_parameter_flag<std::string>(app, options, "adapter", "An adapter to merge, as for serve")
      ->envname("BACKLOT_ADAPTER");
  add_parameter_flag<std::string>(app, options, "precision",
                                  "auto, float32, bf16, fp8 or int8. Whatever is in 8 bits is also compared with 16")
      ->envname("BACKLOT_PRECISION");
  add_parameter_flag<std::string>(app, options, "attention_precision", "auto or int8")
      ->envname("BACKLOT_ATTENTION_PRECISION");
  add_parameter_flag<std::string>(app, options, "kernels", "auto, hopper, portable or plain")
      ->envname("BACKLOT_KERNELS");
  app.add_option("--repeats", choices.repeats, "Timed calls of each stage, after a first one (default: 3)")
      ->check(CLI::PositiveNumber);
  app.add_option("--share-of", choices.share_of, "Run one rank's share of a group of this size, with no exchanges")
      ->check(CLI::Range(1, 64));
  app.add_flag("--only-times", choices.only_times, "Leave out the comparison of 8 bits with 16");
  app.add_flag("--json", choices.json, "Print JSON instead of a table");
}

}  // namespace backlot::tensor
