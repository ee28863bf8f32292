#pragma once

#include <algorithm>
#include <functional>

#include "tests/support/files.hpp"
#include "tests/workers/clips.hpp"
#include "workers/media/video/assembly.hpp"
#include "workers/media/video/master.hpp"

namespace backlot::test {

/// A level at each moment, in seconds.
using Signal = std::function<double(double)>;

inline Signal steady(double level) {
  return [=](double) { return level; };
}

inline Signal tone(double hertz, double level, double phase = 0) {
  return [=](double time) { return level * std::sin(2 * std::numbers::pi * hertz * time + phase); };
}

/// The same in both channels, one after the other.
inline std::vector<float> stereo(const Signal& signal, std::int64_t count, int rate) {
  std::vector<float> sound(2 * count);
  for (std::int64_t i = 0; i < count; ++i)
    sound[i] = sound[count + i] = static_cast<float>(signal(static_cast<double>(i) / rate));
  return sound;
}

/// The largest second difference. A click has a large one, and a low tone hardly any.
inline double sharpest_bend(std::span<const float> sound) {
  double bend = 0;
  for (std::size_t i = 2; i < sound.size(); ++i)
    bend = std::max<double>(bend, std::abs(sound[i] - 2 * sound[i - 1] + sound[i - 2]));
  return bend;
}

/// An assembly, and a folder for its files.
struct Film {
  explicit Film(MediaFormat format = clip_format, Size size = {64, 48}) : assembly{.size = size, .format = format} {}

  std::filesystem::path new_path() { return folder / std::to_string(files++); }

  std::filesystem::path write_master(const RawClip& clip) {
    const auto path = new_path();
    MasterWriter master{path, clip.size, assembly.format};
    master.add_audio(clip.sound);
    master.add_frames(clip.pixels);
    master.finish();
    return path;
  }

  void add_file(const std::filesystem::path& path, int frames) {
    assembly.pieces.push_back({[path] { return Content::of_file(path); }, frames});
  }

  /// Grey frames, with a sound that is `extra` samples too long.
  RawClip plain_clip(int frames, const Signal& signal, int extra = 0) const {
    return {assembly.size, std::vector<std::uint8_t>(frames * frame_bytes(assembly.size), 128),
            stereo(signal, assembly.format.samples_to_cover(frames) + extra, assembly.format.sample_rate)};
  }

  void add(int frames, const Signal& signal, int extra = 0) {
    add_file(write_master(plain_clip(frames, signal, extra)), frames);
  }

  /// From a mono WAV of floats.
  SoundLayer& add_layer(const Signal& signal, double seconds, int rate = 44100) {
    const auto count = static_cast<int>(std::lround(seconds * rate));
    const auto word = [](int value) { return std::string(reinterpret_cast<const char*>(&value), 4); };
    const std::string wav =
        "RIFF" + word(36 + 4 * count) + "WAVEfmt " + word(16) + word(3 | 1 << 16) + word(rate) + word(4 * rate) +
        word(4 | 32 << 16) + "data" + word(4 * count) +
        std::string(reinterpret_cast<const char*>(stereo(signal, count, rate).data()), sizeof(float) * count);
    return assembly.layers.emplace_back(SoundLayer{.open = [wav] { return Content{wav}; }});
  }

  std::filesystem::path want(Deliverable deliverable) {
    return assembly.outputs.emplace_back(AssemblyOutput{deliverable, new_path()}).path;
  }

  void make() {
    warnings = assemble(assembly, [](int) {});
  }

  /// Makes it as a WAV, and returns the left channel.
  std::vector<float> sound() {
    const auto path = want({FileFormat::wav});
    make();
    std::vector<float> both = DecodedClip{path}.sound;
    both.resize(both.size() / 2);
    return both;
  }

  std::string warning_codes() const {
    std::string codes;
    for (const Warning& warning : warnings) codes += (codes.empty() ? "" : " ") + warning.code;
    return codes;
  }

  TempDir folder;
  int files = 0;
  Assembly assembly;
  std::vector<Warning> warnings;
};

}  // namespace backlot::test
