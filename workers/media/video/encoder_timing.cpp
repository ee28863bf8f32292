#include "workers/media/video/encoder_timing.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>
#include <thread>
#include <vector>

#include <fmt/core.h>
#include <unistd.h>

#include "workers/media/video/clip_reader.hpp"

namespace backlot {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

struct Pictures {
  Size size;
  int frames = 0;
  std::vector<std::uint8_t> pixels;

  static Pictures read(const fs::path& file, int most) {
    Pictures pictures;
    const auto keep = [&](Size size, std::span<const std::uint8_t> frame) {
      if (pictures.frames == most) return;
      pictures.size = size;
      ++pictures.frames;
      pictures.pixels.insert(pictures.pixels.end(), frame.begin(), frame.end());
    };
    read_clip(file, {.frame = keep, .samples = [](auto) {}, .has_enough = [&] { return pictures.frames == most; }});
    if (pictures.frames > 0) return pictures;
    throw Failure{Blame::request, errc::unreadable_clip,
                  fmt::format("{} has no pictures; give a video", file.string())};
  }
};

double psnr(const Pictures& original, const Pictures& decoded) {
  invariant(decoded.pixels.size() == original.pixels.size(), "every frame that was encoded decodes");
  std::int64_t squares = 0;
  for (std::size_t i = 0; i < original.pixels.size(); ++i) {
    const std::int64_t error = original.pixels[i] - decoded.pixels[i];
    squares += error * error;
  }
  // Equal pictures count as one level apart in one sample, since JSON has no infinity.
  const auto mean =
      static_cast<double>(std::max<std::int64_t>(squares, 1)) / static_cast<double>(original.pixels.size());
  return 10 * std::log10(255 * 255 / mean);
}

class Bench {
public:
  explicit Bench(const EncoderTrial& trial) : trial_{&trial} {}
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;
  ~Bench() {
    std::error_code ignored;
    fs::remove(file_, ignored);
  }

  EncoderTiming time(const Pictures& pictures) const {
    const double flat_out = median_tail(pictures, 0);
    const double paced = median_tail(pictures, trial_->chunk_seconds);
    return {flat_out, paced, static_cast<std::int64_t>(fs::file_size(file_)),
            psnr(pictures, Pictures::read(file_, pictures.frames))};
  }

private:
  double median_tail(const Pictures& pictures, double chunk_seconds) const {
    std::vector<double> samples(trial_->repeats);
    std::ranges::generate(samples, [&] { return tail(pictures, Seconds{chunk_seconds}).count(); });
    std::ranges::sort(samples);
    return (samples[samples.size() / 2] + samples[(samples.size() - 1) / 2]) / 2;
  }

  /// From when the last chunk is due until the file is closed. As from the engine, the last chunk takes the remainder.
  Seconds tail(const Pictures& pictures, Seconds pace) const {
    Mp4Encoder encoder{file_, pictures.size, trial_->format, trial_->settings};
    encoder.add_audio(std::vector<float>(trial_->format.channels * trial_->format.samples_to_cover(pictures.frames)));
    const int chunk_frames = trial_->chunk_frames;
    const int chunks = std::max(1, pictures.frames / chunk_frames);
    const std::size_t chunk_bytes = pictures.pixels.size() / pictures.frames * chunk_frames;
    const auto start = Clock::now();
    for (int chunk = 0; chunk < chunks; ++chunk) {
      std::this_thread::sleep_until(start + chunk * pace);
      encoder.add_frames(std::span{pictures.pixels}.subspan(chunk * chunk_bytes,
                                                            chunk + 1 < chunks ? chunk_bytes : std::dynamic_extent));
    }
    encoder.finish();
    return Clock::now() - start - (chunks - 1) * pace;
  }

  const EncoderTrial* trial_;
  fs::path file_ = fs::temp_directory_path() / fmt::format("backlot-bench-{}.mp4", ::getpid());
};

}  // namespace

EncoderTimings time_encoder(const EncoderTrial& trial) {
  check_encoder(trial.settings);
  Pictures pictures = Pictures::read(trial.clip, trial.frames);
  const Bench bench{trial};
  const EncoderTiming of_clip = bench.time(pictures);
  std::mt19937 random{static_cast<unsigned>(pictures.frames)};
  std::ranges::generate(pictures.pixels, [&] { return static_cast<std::uint8_t>(random()); });
  return {pictures.size, pictures.frames, of_clip, bench.time(pictures)};
}

}  // namespace backlot
