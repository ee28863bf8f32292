#include "ops/backlot/cli/bench_encoder.hpp"

#include <algorithm>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "scheduler/models/family.hpp"
#include "workers/media/video/encoder_timing.hpp"

namespace backlot {

int bench_encoder(std::vector<std::string> words) {
  const ModelFamily& family = family_named({});
  EncoderTrial trial{
      .format = family.format, .frames = family.profiles.front().frames, .chunk_frames = family.frames.stride};
  bool json = false;
  CLI::App app{"Times the MP4 encoder on a clip's pictures, and on noise of their size.", "backlot bench encoder"};
  app.add_option("clip", trial.clip, "A video file")->required()->check(CLI::ExistingFile);
  app.add_option("--frames", trial.frames, "The most that are used")->capture_default_str()->check(CLI::Range(1, 1000));
  app.add_option("--chunk-seconds", trial.chunk_seconds,
                 fmt::format("The time in which the decoder makes {} frames", trial.chunk_frames))
      ->capture_default_str()
      ->check(CLI::Range(0.0, 60.0));
  app.add_option("--crf", trial.settings.crf, "As for serve")->capture_default_str();
  app.add_option("--preset", trial.settings.preset, "As for serve")->capture_default_str();
  app.add_option("--repeats", trial.repeats, "A time is the median of so many")
      ->capture_default_str()
      ->check(CLI::Range(1, 100));
  app.add_flag("--json", json, "Print JSON instead of a table");
  app.footer("Example: backlot bench encoder clip.mp4 --preset veryfast");
  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::ParseError& problem) {
    return app.exit(problem) == 0 ? 0 : 2;
  }

  const EncoderTimings timings = time_encoder(trial);
  const std::string size = fmt::format("{}x{}", timings.size.width, timings.size.height);
  Json report{{"size", size}, {"frames", timings.frames}, {"chunk_seconds", trial.chunk_seconds}};
  std::string table = fmt::format("{}, {} frames\n{:<10}{:>14}{:>22}{:>10}{:>10}\n", size, timings.frames, "pictures",
                                  "flat out ms", "after last frame ms", "MB", "PSNR dB");
  for (const auto& [name, timing] : {std::pair{"clip", timings.clip}, std::pair{"noise", timings.noise}}) {
    report[name] = {{"seconds", timing.seconds},
                    {"seconds_after_last_frame", timing.seconds_after_last_frame},
                    {"bytes", timing.bytes},
                    {"psnr", timing.psnr}};
    table += fmt::format("{:<10}{:>14.0f}{:>22.0f}{:>10.1f}{:>10.1f}\n", name, 1e3 * timing.seconds,
                         1e3 * timing.seconds_after_last_frame, static_cast<double>(timing.bytes) / 1e6, timing.psnr);
  }
  fmt::print("{}", json ? to_text(report) + "\n" : table);
  return 0;
}

}  // namespace backlot
