// What every GenerationBackend must do. A new backend joins by adding its name here.

#include <algorithm>
#include <cmath>

#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "workers/rank/backends.hpp"

namespace backlot {
namespace {

const std::vector<std::string> backend_names{
    "null",
#ifdef BACKLOT_WITH_H3
    "h3",
#endif
};

struct Recording : RenderListener {
  int stop_at_question = -1;
  bool resume_point_each_step = false;

  int questions = 0;
  std::vector<int> steps;
  std::map<int, std::vector<std::byte>> resume_points;
  std::vector<float> sound;
  std::vector<std::uint8_t> pixels;
  std::vector<std::size_t> chunk_sizes;
  std::vector<std::uint8_t> last_rgb;
  std::size_t chunks_before_last_frame = 0;

  bool should_stop() override { return stop_at_question >= 0 && questions++ >= stop_at_question; }
  void step_finished(int step) override { steps.push_back(step); }
  bool wants_resume_point() override { return resume_point_each_step; }
  void resume_point(int step, std::span<const std::byte> state) override {
    resume_points[step].assign(state.begin(), state.end());
  }
  void audio(std::span<const float> samples) override {
    CHECK((sound.empty() && pixels.empty()));
    sound.assign(samples.begin(), samples.end());
  }
  void frames(std::span<const std::uint8_t> chunk) override {
    chunk_sizes.push_back(chunk.size());
    pixels.insert(pixels.end(), chunk.begin(), chunk.end());
  }

  bool wants_tail() override { return true; }
  void tail(InputBytes rgb) override {
    last_rgb.assign(rgb.begin(), rgb.end());
    chunks_before_last_frame = chunk_sizes.size();
  }

  bool same_clip_as(const Recording& other) const { return pixels == other.pixels && sound == other.sound; }
};

struct Contract {
  const ClipSpec spec{.prompt = "a red ball", .size = {40, 34}, .frames = 107, .steps = 3, .seed = 5};
  std::unique_ptr<GenerationBackend> backend;
  Recording whole;

  void load(const std::string& name) {
    UNSCOPED_INFO("backend " << name);
    const EngineOptions options{
        .backend = name, .model = test::source_path("ops/models/tiny"), .device = "cpu", .cpu_threads = 1};
    REQUIRE(backend_for({.backend = name}).machine_info(options).group_sizes.at(0) == 1);
    backend = backend_for({.backend = name}).load(options, {});
    REQUIRE(backend->render(spec, {}, {}, whole) == RenderOutcome::finished);
  }
};

TEST_CASE_METHOD(Contract, "a render yields its steps, its sound, and whole frames a few at a time") {
  load(GENERATE(from_range(backend_names)));
  CHECK(whole.steps == std::vector{1, 2, 3});
  CHECK((whole.resume_points.size() == 1 && whole.resume_points.contains(3)));
  CHECK(std::ssize(whole.sound) == spec.format.channels * family_named({}).sound_samples(spec));
  CHECK(std::ranges::all_of(whole.sound, [](float sample) { return std::abs(sample) <= 1; }));
  CHECK(whole.pixels.size() == spec.frames * frame_bytes(spec.size));
  for (const std::size_t size : whole.chunk_sizes) {
    CHECK(size % frame_bytes(spec.size) == 0);
    CHECK(size <= 24 * frame_bytes(spec.size));
  }
  CHECK(std::ranges::all_of(whole.pixels, [](std::uint8_t value) { return value >= 16 && value <= 240; }));
  CHECK(!backend->capabilities().fingerprint.empty());
  CHECK(backend->capabilities().synthetic);

  ClipSpec reseeded = spec;
  ++reseeded.seed;
  Recording other;
  backend->render(reseeded, {}, {}, other);
  CHECK(!other.same_clip_as(whole));
}

TEST_CASE_METHOD(Contract, "the last frame also comes as the whole canvas in RGB") {
  load(GENERATE(from_range(backend_names)));
  const Size canvas = spec.canvas();
  REQUIRE(whole.last_rgb.size() == rgb_bytes(canvas));
  CHECK(whole.chunks_before_last_frame == whole.chunk_sizes.size() - 1);

  const auto* luma = &whole.pixels[(spec.frames - 1) * frame_bytes(spec.size)];
  double worst = 0;
  for (int y = 0; y < spec.size.height; ++y) {
    for (int x = 0; x < spec.size.width; ++x) {
      const int row = y + (canvas.height - spec.size.height) / 2;
      const auto* rgb = &whole.last_rgb[3UL * (row * canvas.width + x + (canvas.width - spec.size.width) / 2)];
      const double expected = 16 + (0.2126 * rgb[0] + 0.7152 * rgb[1] + 0.0722 * rgb[2]) * 219 / 255;
      worst = std::max(worst, std::abs(expected - luma[y * spec.size.width + x]));
    }
  }
  CHECK(worst < 1);
}

TEST_CASE_METHOD(
    Contract, "a stopped render leaves a resume point, from which the same clip follows without the finished steps") {
  load(GENERATE(from_range(backend_names)));
  Recording stopped;
  stopped.stop_at_question = 2;
  REQUIRE(backend->render(spec, {}, {}, stopped) == RenderOutcome::stopped);
  REQUIRE(stopped.steps == std::vector{1, 2});
  CHECK(stopped.pixels.empty());

  Recording resumed;
  backend->render(spec, {}, stopped.resume_points.at(2), resumed);
  CHECK(resumed.steps == std::vector{3});
  CHECK(resumed.same_clip_as(whole));

  Recording decoded_only;
  backend->render(spec, {}, whole.resume_points.at(3), decoded_only);
  CHECK(decoded_only.steps.empty());
  CHECK(decoded_only.same_clip_as(whole));
}

TEST_CASE_METHOD(Contract, "keyframes decide the clip by their pixels and their places, across a resume too") {
  load(GENERATE(from_range(backend_names)));
  const std::vector<std::uint8_t> dark(rgb_bytes(spec.canvas()), 20);
  const std::vector<std::uint8_t> light(dark.size(), 230);
  const auto render = [&](InputRole role, InputBytes pixels, std::span<const std::byte> resume = {}) {
    ClipSpec with_keyframe = spec;
    with_keyframe.add_keyframe(role, {.sha256 = "a digest"});
    Recording recording;
    recording.resume_point_each_step = true;
    backend->render(with_keyframe, pixels, resume, recording);
    return recording;
  };

  const Recording first = render(InputRole::first_frame, dark);
  CHECK((first.pixels != whole.pixels));
  CHECK((first.pixels != render(InputRole::first_frame, light).pixels));
  CHECK((first.pixels != render(InputRole::last_frame, dark).pixels));
  CHECK(render(InputRole::first_frame, dark, first.resume_points.at(1)).same_clip_as(first));

  CHECK(test::error_of([&] { render(InputRole::first_frame, InputBytes{dark}.subspan(3)); }).blame == Blame::request);
  CHECK(test::error_of([&] { render(InputRole::unknown, dark); }).blame == Blame::request);
}

TEST_CASE_METHOD(Contract, "neither a stop while decoding nor a refusal spoils the next render") {
  load(GENERATE(from_range(backend_names)));
  Recording stopped;
  stopped.stop_at_question = spec.steps + 2;
  CHECK(backend->render(spec, {}, {}, stopped) == RenderOutcome::stopped);
  CHECK(stopped.pixels.size() < whole.pixels.size());

  ClipSpec too_large = spec;
  too_large.size = {32768, 32768};
  Recording refused;
  CHECK(test::error_of([&] { backend->render(too_large, {}, {}, refused); }).blame == Blame::request);
  CHECK(refused.steps.empty());

  Recording next;
  next.resume_point_each_step = true;
  backend->render(spec, {}, {}, next);
  CHECK(next.resume_points.size() == 3);
  CHECK(next.same_clip_as(whole));
}

TEST_CASE("the null backend tells its recordings and its adapter by their names") {
  const test::TempDir folder;
  const auto capabilities = [&](const std::string& model, const Parameters& parameters = {}) {
    return backend_for({.backend = "null"})
        .load({.model = folder / model, .parameters = parameters}, {})
        ->capabilities();
  };
  for (const char* name : {"a.yuv", "b.yuv", "ink.safetensors"}) test::write_file(folder / name, "abc");

  CHECK(capabilities("any").fingerprint == "null");
  CHECK(capabilities("a.yuv").fingerprint == "null:a.yuv");
  CHECK(capabilities("b.yuv").weights == "b.yuv");
  const AppliedAdapter adapter =
      capabilities("any", {{{"adapter", (folder / "ink.safetensors").string()}}}).adapters.at(0);
  CHECK(adapter.name == "ink.safetensors");
  CHECK(adapter.sha256 == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

}  // namespace
}  // namespace backlot
