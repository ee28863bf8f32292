#include <algorithm>
#include <cmath>
#include <sstream>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "workers/engine/bench_flags.hpp"
#include "workers/models/h3/bench.hpp"
#include "workers/models/h3/h3.hpp"
#include "workers/models/h3/machine_info.hpp"

namespace backlot::h3 {
namespace {

void run(Trial trial, const tensor::BenchChoices& choices, double load_gib) {
  const std::vector<std::string>& names = choices.workloads;
  std::ranges::transform(names, std::back_inserter(trial.workloads), Workload::parse);
  if (std::ranges::any_of(trial.workloads, [](const Workload& each) { return !each.references.empty(); })) {
    trial.options.parameters.set("with_references", true);
  }
  const EngineOptions& options = trial.options;
  const Plan plan = Plan::of(options);
  tensor::BenchReport report{choices, options, plan.checkpoint.root, plan.machine, plan.precisions.described()};
  if (load_gib > 0) {
    report.add(time_loading(options, std::llround(load_gib * (1 << 30)), choices.repeats));
  } else {
    report.add_kernels(choose_kernels(plan, choices.share_of));
    time_stages(trial, choices.repeats, choices.share_of, [&](const StageTiming& timing) { report.add(timing); });
  }
  if (load_gib == 0 && choices.share_of == 1 && !choices.only_times) {
    for (const Distance& distance : distances(trial)) report.add(distance);
  }
  const std::vector<tensor::Kernel>& sparse = tensor::kernels_for(tensor::Operation::sparse_attention);
  const bool chosen = load_gib == 0 && !plan.machine.gpus.empty() && !sparse.empty();
  report.finish({{"sparse_kernel", name_of(chosen ? sparse.front() : tensor::Kernel::portable)}});
}

}  // namespace

Workload Workload::parse(const std::string& name) {
  if (const std::size_t plus = name.find('+'); plus != std::string::npos) {
    Workload workload = parse(name.substr(0, plus));
    workload.name = name;
    for (const char letter : name.substr(plus + 1)) {
      workload.references.push_back(letter == 'i'   ? MediaKind::image
                                    : letter == 'v' ? MediaKind::video
                                                    : MediaKind::unknown);
    }
    if (family().references.fault_in(workload.references).empty()) return workload;
    throw Failure{
        Blame::request, errc::bad_option,
        fmt::format(
            "'{}' is no workload; after the +, give an i for each of up to 9 images and a v for each of up to 3 videos",
            name)};
  }
  if (name == "Q") return {name, {448, 256}, 243};
  if (name == "F") return {name, {1344, 768}, 124};
  Workload workload{name};
  auto& [width, height] = workload.size;
  char by = 0;
  char times = 0;
  std::istringstream text{name};
  if (!(text >> width >> by >> height >> times >> workload.frames) || !text.eof() || by != 'x' || times != 'x' ||
      width <= 0 || height <= 0 || family().canvas.fit(width, height) != workload.size ||
      family().frames.playable(workload.frames) != workload.frames) {
    throw Failure{Blame::request, errc::bad_option,
                  fmt::format("'{}' is no workload; give Q, F, or a canvas and 17n + 5 frames, like 96x64x124", name)};
  }
  return workload;
}

int bench_main(int argc, char** argv, const Parameters& of_profile) {
  using tensor::add_parameter_flag;
  Trial trial{{.parameters = of_profile}};
  EngineOptions& options = trial.options;
  tensor::BenchChoices choices{{"Q", "F"}};
  double load_gib = 0;

  CLI::App app;
  add_bench_flags(app, "tiny", options, choices);
  app.add_flag_callback(
      "--fast", [&] { options.parameters.set("fast", true); },
      "FastH3, whose forward is timed with dense and with sparse attention");
  add_parameter_flag<std::string>(app, options, "transformer", "ComfyUI's file of the transformer, as for serve")
      ->envname("BACKLOT_TRANSFORMER");
  add_parameter_flag<double>(app, options, "sparsity", "Of sparse attention (default: the checkpoint's, or 0.9)");
  add_parameter_flag<std::string>(app, options, "sparse_kernel", "auto, portable, hopper or nvidia")
      ->envname("BACKLOT_SPARSE_KERNEL");
  add_parameter_flag<std::string>(app, options, "decoder_precision", "auto or int8")
      ->envname("BACKLOT_DECODER_PRECISION");
  app.add_option("--prompt-tokens", trial.prompt_tokens, "The prompt's length (default: 64)")
      ->check(CLI::Range(1, 20'000));
  app.add_option("--lora-rank", trial.lora_rank,
                 "Also time each forward with a random LoRA of this rank, and changing to it")
      ->check(CLI::Range(1, 1024));
  app.add_flag("--sharp-attention", trial.harshness.sharp_attention, "Spread the DiT's scores four times as wide");
  app.add_flag("--loud-channels", trial.harshness.loud_channels, "Make two channels of its norms 60 times the rest");
  app.add_option("--workloads", choices.workloads,
                 "Q (448x256x243), F (1344x768x124) or WIDTHxHEIGHTxFRAMES (default: Q,F). F+iii has three images as "
                 "references, and F+v a video")
      ->delimiter(',');
  app.add_option("--load-gib", load_gib, "Only time loading a temporary checkpoint of about this size")
      ->check(CLI::Range(0.0001, 1024.0))
      ->excludes("--share-of", "--workloads");
  app.footer("Example: backlot bench engine --synthetic-weights --workloads Q");
  CLI11_PARSE(app, argc, argv);

  run(trial, choices, load_gib);
  return 0;
}

}  // namespace backlot::h3
