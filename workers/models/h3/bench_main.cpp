#include <algorithm>
#include <cmath>
#include <filesystem>
#include <sstream>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "scheduler/base/json.hpp"
#include "workers/models/h3/bench.hpp"
#include "workers/models/h3/h3.hpp"
#include "workers/models/h3/machine_info.hpp"

namespace backlot::h3 {
namespace {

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

struct Choices {
  std::vector<std::string> workloads{"Q", "F"};
  int repeats = 3;
  int share_of = 1;
  double load_gib = 0;
  bool only_times = false;
  bool json = false;
};

void run(Trial trial, const Choices& choices) {
  const bool json = choices.json;
  const std::vector<std::string>& names = choices.workloads;
  std::ranges::transform(names, std::back_inserter(trial.workloads), Workload::parse);
  if (std::ranges::any_of(trial.workloads, [](const Workload& each) { return !each.references.empty(); })) {
    trial.options.parameters.set("with_references", true);
  }
  const EngineOptions& options = trial.options;
  const Plan plan = Plan::of(options);
  const std::string device = plan.machine.gpus.empty() ? "cpu" : plan.machine.gpus.front().name;
  const std::string precision =
      fmt::format("{}{}{}", name_of(plan.precisions.model), plan.precisions.int8_attention ? ", int8 attention" : "",
                  plan.precisions.int8_decoder ? ", int8 decoder" : "");
  const std::string model = plan.synthetic ? "full size, random weights" : plan.checkpoint.root.string();

  constexpr std::string_view columns = "{:<14}{:<21}{:>12}{:>15}{:>14}\n";
  if (!json) {
    const std::string share = choices.share_of > 1 ? fmt::format("; one rank of {}, alone", choices.share_of) : "";
    fmt::print("{}; {}; {}{}\n", model, device, precision, share);
    fmt::print(columns, "workload", "stage", "median ms", "first call ms", "peak GPU GiB");
  }
  Json stages = Json::array();
  const auto add_row = [&](const StageTiming& timing) {
    const double peak_gib = static_cast<double>(timing.peak_gpu_bytes) / (1 << 30);
    stages.push_back({{"workload", timing.workload},
                      {"stage", timing.stage},
                      {"seconds", seconds_of(timing)},
                      {"first_seconds", timing.first_seconds},
                      {"samples", timing.samples},
                      {"peak_gpu_gib", peak_gib}});
    if (json) return;
    const auto cell = [](double value) { return value > 0 ? fmt::format("{:.1f}", value) : "-"; };
    fmt::print(columns, timing.workload, timing.stage, cell(1e3 * seconds_of(timing)), cell(1e3 * timing.first_seconds),
               cell(peak_gib));
    std::fflush(stdout);
  };
  if (choices.load_gib > 0) {
    const StageTiming timing = time_loading(options, std::llround(choices.load_gib * (1 << 30)), choices.repeats);
    add_row(timing);
    const double gigabytes = static_cast<double>(timing.file_bytes) / 1e9;
    stages.back().update({{"file_bytes", timing.file_bytes}, {"gb_per_second", gigabytes / seconds_of(timing)}});
    if (!json) fmt::print("{:.2f} GB from the page cache, at {:.2f} GB/s\n", gigabytes, gigabytes / seconds_of(timing));
  } else {
    time_stages(trial, choices.repeats, choices.share_of, add_row);
  }
  Json differences = Json::array();
  if (choices.load_gib == 0 && choices.share_of == 1 && !choices.only_times) {
    for (const Distance& distance : distances(trial)) {
      differences.emplace_back(distance.figures).update({{"workload", distance.workload}, {"stage", distance.stage}});
      if (!json)
        fmt::print("{} {}, against nothing in 8 bits: {}\n", distance.workload, distance.stage, text_of(distance));
    }
  }
  if (!json) return;
  const Json report{{"model", model},
                    {"synthetic", plan.synthetic},
                    {"device", device},
                    {"precision", precision},
                    {"sparse_kernel", plan.config.dit.hopper_kernel ? "hopper" : "portable"},
                    {"share_of", choices.share_of},
                    {"stages", stages},
                    {"distances", differences}};
  fmt::print("{}\n", to_text(report));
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

int bench_main(int argc, char** argv) {
  const auto program = std::filesystem::read_symlink("/proc/self/exe");
  Trial trial{{.model = program.parent_path() / "../share/backlot/models/tiny"}};
  EngineOptions& options = trial.options;
  Choices choices;

  const auto set = [&](const char* name) {
    return [&options, name](auto value) { options.parameters.set(name, value); };
  };

  CLI::App app{"Times each stage of the engine on one rank.", "backlot bench engine"};
  app.add_option("--model", options.model, "A folder or a hub id (default: the small bundled checkpoint)")
      ->envname("BACKLOT_MODEL");
  app.add_option("--revision", options.revision, "For a hub id: a commit, branch or tag")->envname("BACKLOT_REVISION");
  app.add_flag("--synthetic-weights", options.synthetic_weights, "The full-size model with random weights")
      ->envname("BACKLOT_SYNTHETIC_WEIGHTS");
  app.add_flag_callback(
      "--fast", [&] { set("fast")(true); }, "FastH3, whose forward is timed with dense and with sparse attention");
  app.add_option_function<std::string>("--adapter", set("adapter"), "An adapter to merge, as for serve")
      ->envname("BACKLOT_ADAPTER");
  app.add_option_function<double>("--sparsity", set("sparsity"),
                                  "Of sparse attention (default: the checkpoint's, or 0.9)");
  app.add_option_function<std::string>("--sparse-kernel", set("sparse_kernel"), "auto, portable or hopper")
      ->envname("BACKLOT_SPARSE_KERNEL");
  app.add_option("--device", options.device, "auto, cpu or cuda")->envname("BACKLOT_DEVICE");
  app.add_option_function<std::string>(
         "--precision", set("precision"),
         "auto, float32, bf16, fp8 or int8. Whatever is in 8 bits is also compared with 16")
      ->envname("BACKLOT_PRECISION");
  app.add_option_function<std::string>("--attention-precision", set("attention_precision"), "auto or int8")
      ->envname("BACKLOT_ATTENTION_PRECISION");
  app.add_option_function<std::string>("--decoder-precision", set("decoder_precision"), "auto or int8")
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
  app.add_option("--repeats", choices.repeats, "Timed calls of each stage, after a first one (default: 3)")
      ->check(CLI::PositiveNumber);
  app.add_option("--share-of", choices.share_of, "Run one rank's share of a group of this size, with no exchanges")
      ->check(CLI::Range(1, 64));
  app.add_option("--load-gib", choices.load_gib, "Only time loading a temporary checkpoint of about this size")
      ->check(CLI::Range(0.0001, 1024.0))
      ->excludes("--share-of", "--workloads");
  app.add_flag("--only-times", choices.only_times, "Leave out the comparison of 8 bits with 16");
  app.add_flag("--json", choices.json, "Print JSON instead of a table");
  app.footer("Example: backlot bench engine --synthetic-weights --workloads Q");
  CLI11_PARSE(app, argc, argv);

  try {
    run(trial, choices);
    return 0;
  } catch (...) {
    fmt::print(stderr, "backlot: {}\n", current_error().message);
    return 1;
  }
}

}  // namespace backlot::h3
