#include "workers/models/null/null_backend.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <numbers>
#include <thread>
#include <utility>

#include <fmt/core.h>
#include <sys/socket.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

constexpr int max_rows = 100'000;

int directive(const ClipSpec& spec, const std::string& name) {
  const std::size_t at = (" " + spec.prompt).find(" " + name + "=");
  return at == std::string::npos ? 0 : static_cast<int>(std::strtol(&spec.prompt[at + name.size() + 1], nullptr, 10));
}

/// Stands in for the latents: every step leaves its mark, so a wrong resume shows in the frames.
struct State {
  std::uint64_t mixed = 0;
  std::int64_t step = 0;

  void mix(std::uint64_t value) { mixed = (mixed ^ value) * 6364136223846793005U + 1442695040888963407U; }
};

/// Where a clip lies in a longer video. It follows the frames in a tail.
struct Course {
  std::int64_t ramp_start = 0;
  std::int64_t first_frame = 0;

  int luma(int frame, int y) const { return 32 + static_cast<int>((ramp_start + 4 * (first_frame + frame) + y) % 192); }
  int grey(int frame, int y) const { return (luma(frame, y) - 16) * 255 / 219; }
};

Course course_of(const ClipSpec& spec, InputBytes inputs, const State& state) {
  Course course{.ramp_start = static_cast<std::int64_t>(state.mixed >> 40)};
  if (!spec.has_tail()) return course;
  const InputBytes kept = inputs.subspan(spec.inputs.front().shape.picture_bytes());
  if (kept.size() != sizeof course) throw Failure{Blame::request, errc::invalid_value, "the tail is another model's"};
  std::memcpy(&course, kept.data(), sizeof course);
  return course;
}

std::vector<std::uint8_t> read_all(const std::string& path, ErrorCode code) {
  std::ifstream file{path, std::ios::binary};
  if (!file) throw_errno(Blame::group, code, "opening " + path);
  return {std::istreambuf_iterator<char>{file}, {}};
}

bool is_recording(const std::string& model) { return model.ends_with(".yuv"); }

/// Empty unless the model is a file of raw frames.
std::vector<std::uint8_t> read_recording(const std::string& model) {
  if (!is_recording(model)) return {};
  std::vector<std::uint8_t> frames = read_all(model, errc::bad_recording);
  if (frames.empty()) throw Failure{Blame::group, errc::bad_recording, model + " is empty; give raw YUV 4:2:0 frames"};
  return frames;
}

std::string file_name(const std::filesystem::path& path) { return path.filename(); }

AppliedAdapter adapter_of(const std::string& file, double strength) {
  AppliedAdapter adapter{.name = file_name(file), .strength = strength};
  if (std::filesystem::is_directory(file)) return adapter;
  const std::vector<std::uint8_t> bytes = read_all(file, errc::bad_adapter);
  adapter.sha256 = sha256_hex({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  return adapter;
}

Capabilities capabilities_of(const EngineOptions& options) {
  const Parameters& parameters = options.parameters;
  Capabilities model{.fingerprint = "null",
                     .max_rows = max_rows,
                     .steps = static_cast<int>(parameters.numbers("ladder").size()),
                     .few_step_weights = family_named(options.family).profiles.front().few_step_weights,
                     .synthetic = true,
                     .weights = "none",
                     .precision = "none"};
  if (is_recording(options.model)) {
    model.weights = file_name(options.model);
    model.fingerprint += ":" + model.weights;
  }
  if (const std::string file = parameters.text("transformer"); !file.empty()) {
    model.weights += " with " + file_name(file);
    model.fingerprint += ":" + file_name(file);
  }
  if (const std::string file = parameters.text("adapter"); !file.empty()) {
    const AppliedAdapter& adapter =
        model.adapters.emplace_back(adapter_of(file, parameters.number("adapter_strength").value_or(1)));
    model.fingerprint += fmt::format("+{}*{}", adapter.name, adapter.strength);
  }
  return model;
}

class NullBackend : public GenerationBackend {
public:
  NullBackend(const EngineOptions& options, Placement placement)
      : family_{family_named(options.family)},
        placement_{std::move(placement)},
        lora_folder_{options.lora_folder},
        capabilities_{capabilities_of(options)},
        recording_{read_recording(options.model)} {}

  Capabilities capabilities() const override { return capabilities_; }
  std::string device() const override { return "cpu"; }

  RenderOutcome render(const ClipSpec& spec, InputBytes inputs, std::span<const std::byte> resume,
                       RenderListener& listener) override {
    const Work work = family_.work(spec);
    if (work.rows > max_rows) {
      throw Failure{Blame::request, errc::too_large, fmt::format("the clip needs more than {} rows", max_rows), "size"};
    }
    if (!recording_.empty() && recording_.size() < spec.frames * frame_bytes(spec.size)) {
      throw Failure{Blame::request, errc::too_large, "the recording is shorter than this clip; ask for less", "size"};
    }
    family_.check(spec, capabilities_.few_step_weights);
    check_inputs(family_, spec, inputs);
    State state{.mixed = spec.seed};
    for (const Input& input : spec.inputs) state.mix(frame_index_of(input.role));
    for (const std::uint8_t value : inputs) state.mix(value);
    for (const Lora& lora : spec.loras) state.mix(mark_of(lora));
    if (resume.size() == sizeof state) std::memcpy(&state, resume.data(), sizeof state);

    std::int64_t saved_step = state.step;
    const auto save = [&] {
      if (!leads() || std::exchange(saved_step, state.step) == state.step) return;
      listener.resume_point(static_cast<int>(state.step), std::as_bytes(std::span{&state, 1}));
    };
    const auto skips_next = [&] { return work.skips(static_cast<int>(state.step)); };
    while (state.step < work.steps) {
      const int step = static_cast<int>(state.step);
      if (!skips_next() && !go_on(spec, step + 1, directive(spec, "step_ms") * work.weight_of(step), listener)) {
        save();
        return RenderOutcome::stopped;
      }
      state.mix(0);
      ++state.step;
      listener.step_finished(static_cast<int>(state.step));
      const bool pauses = pauses_after(step + 1, work, listener);
      if (leads() && (pauses || listener.wants_preview())) preview(spec, inputs, state, work.steps, listener);
      if (pauses || (!skips_next() && listener.wants_resume_point()) || state.step == work.steps) save();
      if (pauses) return RenderOutcome::stopped;
    }

    const Course course = course_of(spec, inputs, state);
    if (leads()) listener.audio(tone(spec, course));
    for (int first = 0, count = 0; first < spec.frames; first += count) {
      count = next_chunk(spec.frames - first);
      const int place = work.steps + 1 + first / frames_per_chunk();
      if (!go_on(spec, place, directive(spec, "chunk_ms"), listener)) return RenderOutcome::stopped;
      if (!leads()) continue;
      auto pixels = recording_.empty() ? ramp(spec, course, first, count) : replay(spec, first, count);
      if (directive(spec, "torn") == place) pixels.pop_back();
      if (first + count == spec.frames && listener.wants_tail()) listener.tail(tail_of(spec, course));
      if (directive(spec, "lost") != place) listener.frames(pixels);
    }
    return RenderOutcome::finished;
  }

  void turn_to(const EngineOptions& options) override { capabilities_ = capabilities_of(options); }

private:
  std::uint64_t mark_of(const Lora& lora) const {
    const std::vector<std::uint8_t> bytes = read_all(path_of(lora, lora_folder_), errc::bad_adapter);
    return std::hash<std::string>{}(fmt::format("{} {}", lora.scale, std::string(bytes.begin(), bytes.end())));
  }

  bool leads() const { return placement_.rank == 0; }
  int frames_per_chunk() const { return family_.frames.stride; }

  /// A recording is there to be timed, so its last chunk takes the remainder, as the engine's does.
  int next_chunk(int frames_left) const {
    return !recording_.empty() && frames_left < 2 * frames_per_chunk() ? frames_left
                                                                       : std::min(frames_per_chunk(), frames_left);
  }

  bool go_on(const ClipSpec& spec, int place, double milliseconds, RenderListener& listener) const {
    if (any_rank(listener.should_stop())) return false;
    std::this_thread::sleep_for(std::chrono::duration<double, std::milli>{milliseconds});
    if (directive(spec, "nan") == place)
      throw Failure{Blame::group, errc::non_finite_output, "the prompt asked for NaN"};
    if (directive(spec, "rank") == placement_.rank) misbehave(spec, place);
    any_rank(false);  // No rank finishes a step without the others.
    return true;
  }

  static void misbehave(const ClipSpec& spec, int place) {
    if (directive(spec, "crash") == place) std::raise(SIGKILL);
    if (directive(spec, "throw") == place)
      throw Failure{Blame::group, errc::engine_failed, "the prompt asked for a fault"};
    while (directive(spec, "hang") == place) std::this_thread::sleep_for(std::chrono::hours{1});
  }

  /// A collective, so that a missing rank blocks its peers here as it would in a real model.
  bool any_rank(bool mine) const {
    char vote = mine ? 1 : 0;
    for (const int peer : placement_.peers) {
      if (peer >= 0) ::send(peer, &vote, 1, MSG_NOSIGNAL);
    }
    for (const int peer : placement_.peers) {
      if (peer >= 0 && ::recv(peer, &vote, 1, 0) != 1) throw Failure{Blame::group, errc::peer_lost, "a rank has gone"};
      mine |= vote != 0;
    }
    return mine;
  }

  /// The ramp that the clip will have, at an eighth of its size.
  static void preview(const ClipSpec& spec, InputBytes inputs, State state, int steps, RenderListener& listener) {
    constexpr int scale = 8;
    const int frames = std::min(8, spec.frames);
    const Size size{(spec.size.width + scale - 1) / scale, (spec.size.height + scale - 1) / scale};
    for (std::int64_t step = state.step; step < steps; ++step) state.mix(0);
    const Course course = course_of(spec, inputs, state);
    std::vector<std::uint8_t> pixels;
    for (int frame = 0; frame < frames; ++frame) {
      for (int y = 0; y < size.height; ++y)
        pixels.insert(pixels.end(), 3UL * size.width, course.grey(frame * spec.frames / frames, y * scale));
    }
    listener.preview(static_cast<int>(state.step), size, pixels);
  }

  std::vector<float> tone(const ClipSpec& spec, const Course& course) const {
    const std::int64_t length = family_.sound_samples(spec);
    std::vector<float> samples(spec.format.channels * length);
    if (directive(spec, "silent") != 0) return samples;
    const int beep = std::max(1, directive(spec, "beep"));
    for (std::int64_t i = 0; i < std::ssize(samples); ++i) {
      const std::int64_t frame = course.first_frame + i % length * spec.format.fps / spec.format.sample_rate;
      if (frame % beep == 0) samples[i] = std::cos(std::numbers::pi * (i % 80) / 40) / 4;
    }
    return samples;
  }

  std::vector<std::uint8_t> tail_of(const ClipSpec& spec, Course course) const {
    const Size canvas = spec.canvas();
    const int first = spec.frames - std::max(1, family_.tail_frames);
    std::vector<std::uint8_t> tail;
    for (int frame = first; frame < spec.frames; ++frame) {
      for (int y = 0; y < canvas.height; ++y) {
        const int row = std::clamp(y - (canvas.height - spec.size.height) / 2, 0, spec.size.height - 1);
        tail.insert(tail.end(), 3UL * canvas.width, course.grey(frame, row));
      }
    }
    if (family_.tail_frames == 0) return tail;
    course.first_frame += first;
    const auto* const kept = reinterpret_cast<const std::uint8_t*>(&course);
    tail.insert(tail.end(), kept, kept + sizeof course);
    return tail;
  }

  std::vector<std::uint8_t> ramp(const ClipSpec& spec, const Course& course, int first, int count) const {
    const int band = spec.parameters.flag("banded") ? 8 : 1;
    std::vector<std::uint8_t> pixels(count * frame_bytes(spec.size),
                                     static_cast<std::uint8_t>(spec.parameters.number("tint").value_or(128)));
    for (int frame = 0; frame < count; ++frame) {
      for (int y = 0; y < spec.size.height; ++y) {
        std::fill_n(&pixels[frame * frame_bytes(spec.size) + y * spec.size.width], spec.size.width,
                    course.luma(first + frame, y / band * band));
      }
    }
    return pixels;
  }

  std::vector<std::uint8_t> replay(const ClipSpec& spec, int first, int count) const {
    const std::size_t bytes = frame_bytes(spec.size);
    const auto chunk = std::span{recording_}.subspan(first * bytes, count * bytes);
    return {chunk.begin(), chunk.end()};
  }

  const ModelFamily& family_;
  Placement placement_;
  std::string lora_folder_;
  Capabilities capabilities_;
  std::vector<std::uint8_t> recording_;
};

}  // namespace

std::unique_ptr<GenerationBackend> make_null_backend(const EngineOptions& options, const Placement& placement) {
  return std::make_unique<NullBackend>(options, placement);
}

}  // namespace backlot
