#include <algorithm>
#include <cstring>

#include "tests/support/catch.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/support/ranks/recorder.hpp"
#include "tests/workers/models/h3/edited_model.hpp"
#include "tests/workers/models/h3/tiny.hpp"
#include "workers/engine/mesh.hpp"
#include "workers/models/h3/h3.hpp"
#include "workers/tensor/gpus.hpp"
#include "workers/text/tokenizer.hpp"

namespace backlot::test {
namespace {

using Bytes = std::vector<std::byte>;

const ClipSpec short_clip{.prompt = "a red ball", .size = {64, 32}, .frames = 56, .steps = 4, .seed = 7};
constexpr std::size_t resume_header_bytes = 76;

std::vector<std::uint8_t> pixels_for(const ClipSpec& spec) {
  std::vector<std::uint8_t> pixels(spec.inputs.size() * rgb_bytes(spec.canvas()));
  for (int index = 0; auto& value : pixels) value = index++ % 251;
  return pixels;
}

Recorder record(GenerationBackend& backend, const ClipSpec& spec, const Bytes& resume = {}, std::string stop_after = {},
                int resume_point_every = 0) {
  Recorder recorder;
  recorder.stop_after = std::move(stop_after);
  recorder.resume_point_every = resume_point_every;
  if (backend.render(spec, pixels_for(spec), resume, recorder) == RenderOutcome::stopped) recorder.note("stopped");
  return recorder;
}

/// Rank 0's bytes on every rank, as the service would hand them out.
Bytes from_rank_0(Bytes bytes, const Placement& placement) {
  const tensor::Mesh mesh{placement.rank, placement.peers};
  bytes.resize(mesh.poll(std::ssize(bytes)).front());
  mesh.broadcast(bytes);
  return bytes;
}

/// What one rank sees of a clip that is rendered whole, and then stopped and resumed in several ways.
struct Interruptions {
  Recorder whole, stopped, resumed, stopped_in_frames, only_decoded;

  static Interruptions run(const EngineOptions& options, const Placement& placement, const ClipSpec& spec) {
    const auto backend = h3::load(options, placement);
    const bool last = placement.rank == placement.group_size() - 1;
    Interruptions seen;
    seen.whole = record(*backend, spec, {}, "", 3);
    seen.stopped = record(*backend, spec, {}, last ? "step2" : "");
    seen.resumed = record(*backend, spec, from_rank_0(seen.stopped.resume_points[2], placement));
    const Bytes finished = from_rank_0(seen.whole.resume_points[4], placement);
    seen.stopped_in_frames = record(*backend, spec, finished, "frames");
    seen.only_decoded = record(*backend, spec, finished);
    return seen;
  }

  void check(int rank, const ClipSpec& spec) const {
    if (rank > 0) {
      CHECK(whole.story == "step1 step2 step3 step4");
      CHECK(stopped.story == "step1 step2 stopped");
      CHECK(resumed.story == "step3 step4");
      CHECK(stopped_in_frames.story == "stopped");
      return;
    }
    CHECK(whole.story == "step1 step2 step3 save3 step4 save4 audio frames frames frames");
    CHECK(stopped.story == "step1 step2 save2 stopped");
    CHECK(resumed.story == "step3 step4 save4 audio frames frames frames");
    CHECK(stopped_in_frames.story == "audio frames stopped");
    CHECK(only_decoded.story == "audio frames frames frames");
    CHECK(whole.pixels.size() == spec.frames * frame_bytes(spec.size));
    CHECK(std::ssize(whole.sound) == 2 * LatentShape::of(spec).audio_samples());
    for (const Recorder* again : {&resumed, &only_decoded}) {
      CHECK((again->pixels == whole.pixels));
      CHECK((again->sound == whole.sound));
    }
  }
};

/// Long enough for cuDNN's attention, and tiled.
ClipSpec gpu_clip() {
  ClipSpec spec = short_clip;
  spec.size = {448, 256};
  return with_keyframes(spec);
}

/// Has the latents, the pictures and the sound overflow in turn, and then renders a good clip. Returns how each ended.
std::vector<std::string> overflow(const EngineOptions& options, const Placement& placement) {
  const auto backend = h3::load(options, placement);
  std::vector<std::string> endings;
  const auto attempt = [&](const ClipSpec& spec, const Bytes& resume) {
    Recorder recorder;
    recorder.resume_point_every = 1;
    try {
      backend->render(spec, {}, resume, recorder);
      endings.emplace_back("finished");
    } catch (const Failure& failure) {
      const bool clean = recorder.pixels.empty() && recorder.resume_points.empty();
      endings.push_back(clean ? std::string{failure.error().code.name()} + " " + failure.error().message
                              : "delivered damage");
    }
    return recorder;
  };

  ClipSpec poisoned = short_clip;
  poisoned.prompt = "~";
  attempt(poisoned, {});
  const Bytes finished = from_rank_0(attempt(short_clip, {}).resume_points[4], placement);
  for (const std::size_t at : {resume_header_bytes, finished.size() - 1024}) {
    Bytes huge = finished;
    const std::vector values(256, std::numeric_limits<float>::max());
    std::memcpy(&huge[at], values.data(), 1024);
    attempt(short_clip, huge);
  }
  attempt(short_clip, finished);
  return endings;
}

void check_overflow(EngineOptions options, int ranks) {
  const EditedModel model;
  const std::int32_t token = Tokenizer::load(tiny_model() / "tokenizer").encode("~").front();
  model.overwrite("text_encoder/model", "model.language_model.embed_tokens.weight", 32 * token, 1, 0x7fc0);
  options.model = model.root();
  std::vector<std::vector<std::string>> endings(ranks);

  on_ranks(ranks, [&](const Placement& placement) { endings[placement.rank] = overflow(options, placement); });

  for (const auto& of_rank : endings) CHECK(of_rank == endings.front());
  CHECK_THAT(endings[0][0], ContainsSubstring("non_finite_output NaN or Inf in the latents after step 1"));
  CHECK_THAT(endings[0][2], ContainsSubstring("non_finite_output NaN or Inf in the decoded pictures"));
  CHECK_THAT(endings[0][3], ContainsSubstring("non_finite_output NaN or Inf in the decoded sound"));
  CHECK(endings[0][4] == "finished");
}

}  // namespace

TEST_CASE("all ranks stop together, and a resumed clip equals an undisturbed one") {
  std::vector<Interruptions> seen(GENERATE(1, 4));
  const ClipSpec spec = GENERATE(false, true) ? with_keyframes(short_clip) : short_clip;
  on_ranks(static_cast<int>(seen.size()),
           [&](const Placement& placement) { seen[placement.rank] = Interruptions::run(on_cpu(), placement, spec); });
  for (int rank = 0; rank < std::ssize(seen); ++rank) seen[rank].check(rank, spec);
}

TEST_CASE("NaN or Inf fails the render on all ranks alike, and the next render works") { check_overflow(on_cpu(), 2); }

TEST_CASE("a smaller size is cut from the centre of the canvas") {
  const auto backend = h3::load(on_cpu(), {});
  ClipSpec cut = short_clip;
  cut.size = {50, 26};

  const Recorder whole = record(*backend, short_clip);
  const Recorder centre = record(*backend, cut);

  REQUIRE(centre.pixels.size() == cut.frames * frame_bytes(cut.size));
  for (int frame = 0; frame < cut.frames; frame += 11) {
    for (int y = 0; y < 26; ++y) {
      REQUIRE(std::equal(&centre.pixels[frame * frame_bytes(cut.size) + y * 50],
                         &centre.pixels[frame * frame_bytes(cut.size) + (y + 1) * 50],
                         &whole.pixels[frame * frame_bytes(short_clip.size) + (y + 3) * 64 + 7]));
    }
  }
}

TEST_CASE("the shifts of a request are used, and default to the checkpoint's") {
  const auto backend = h3::load(on_cpu(), {});
  const auto latents = [&](std::optional<double> video, std::optional<double> audio) {
    ClipSpec spec = short_clip;
    if (video) spec.parameters.set("flow_shift", *video);
    if (audio) spec.parameters.set("audio_flow_shift", *audio);
    const Bytes state = record(*backend, spec, {}, "step1").resume_points.at(1);
    return Bytes{state.begin() + resume_header_bytes, state.end()};
  };
  CHECK((latents(12, 3) == latents({}, {})));
  CHECK((latents(6, {}) != latents({}, {})));
  CHECK((latents({}, 6) != latents({}, {})));
}

TEST_CASE("a request that cannot run is refused before any step") {
  const auto backend = h3::load(on_cpu(), {});
  const auto refusal = [&](const ClipSpec& spec, const Bytes& resume = {}) {
    Recorder recorder;
    const Error error = error_of([&] { backend->render(spec, pixels_for(spec), resume, recorder); });
    CHECK(error.blame == Blame::request);
    CHECK(recorder.story.empty());
    return error;
  };

  SECTION("for its spec") {
    CHECK(refusal({.size = {32, 32}, .frames = 22, .steps = 1}).param == "prompt");
    CHECK(refusal({.prompt = "a", .size = {33, 32}, .frames = 22, .steps = 1}).param == "size");
    CHECK(refusal({.prompt = "a", .size = {32, 32}, .frames = 23, .steps = 1}).param == "num_frames");
    CHECK(refusal({.prompt = "a", .size = {32, 32}, .frames = 22}).param == "num_inference_steps");
    CHECK(refusal({.prompt = "a",
                   .size = {32, 32},
                   .frames = 22,
                   .steps = 1,
                   .inputs = {{InputRole::last_frame}, {InputRole::first_frame}}})
              .param == "input_reference");
    for (const int side : {1216, 1 << 30}) {
      CHECK(refusal({.prompt = "a", .size = {side, side}, .frames = 362, .steps = 1}).code.name() == "too_large");
    }
    std::string tokens;
    for (int count = 0; count < backend->capabilities().max_rows; ++count) tokens += "<d>";
    CHECK(refusal({.prompt = tokens, .size = {32, 32}, .frames = 22, .steps = 1}).code.name() == "too_large");
  }
  SECTION("for a placeholder in its prompt, but only beside keyframes") {
    for (const std::string placeholder : {"<|image_pad|>", "<|video_pad|>"}) {
      ClipSpec spec = short_clip;
      spec.prompt += placeholder;
      CHECK(record(*backend, spec, {}, "step1").step == 1);
      const Error error = refusal(with_keyframes(spec));
      CHECK(error.param == "prompt");
      CHECK_THAT(error.message, ContainsSubstring(placeholder));
    }
  }
  SECTION("for the rows of its keyframes") {
    const ClipSpec nearly_full{.prompt = "a", .size = {1088, 1120}, .frames = 362, .steps = 1};
    REQUIRE(LatentShape::of(nearly_full).media_rows() + 1 <= backend->capabilities().max_rows);
    CHECK(refusal(with_keyframes(nearly_full)).code.name() == "too_large");
  }
  SECTION("for a resume point that had other keyframes") {
    ClipSpec spec = with_keyframes(short_clip);
    const Bytes state = record(*backend, spec, {}, "step1").resume_points.at(1);
    spec.inputs[1].object.sha256 = "another";
    CHECK(refusal(spec, state).code.name() == "bad_resume");
    CHECK(refusal(short_clip, state).code.name() == "bad_resume");
  }
  SECTION("for its resume point") {
    const Bytes good = record(*backend, short_clip, {}, "step1").resume_points.at(1);
    const auto with = [&](std::size_t at, std::uint32_t word) {
      Bytes changed = good;
      std::memcpy(&changed[at], &word, sizeof word);
      return refusal(short_clip, changed).message;
    };
    CHECK_THAT(with(0, 0), ContainsSubstring("not one of this backend's"));
    CHECK_THAT(with(4, 2), ContainsSubstring("version 2"));
    CHECK_THAT(with(8, 5), ContainsSubstring("step 5 of 4"));
    CHECK_THAT(with(resume_header_bytes, 0x7fc00000), ContainsSubstring("NaN"));
    CHECK(refusal(short_clip, {good.begin(), good.begin() + 9}).code.name() == "bad_resume");
    CHECK(refusal(short_clip, {good.begin(), good.end() - 4}).code.name() == "bad_resume");

    ClipSpec other = short_clip;
    ++other.seed;
    CHECK_THAT(refusal(other, good).message, ContainsSubstring("another request"));
    CHECK(error_of([&] { record(*h3::load(on_cpu(tiny_model(), "bf16"), {}), short_clip, good); }).code.name() ==
          "bad_resume");
  }
}

TEST_CASE("on a GPU a resumed clip equals an undisturbed one", "[gpu]") {
  if (!have_gpu()) return;
  Interruptions::run(on_gpu(), {}, gpu_clip()).check(0, gpu_clip());
  if (tensor::built_with_cuda()) CHECK(on_rank_processes(4, "one NCCL rank of the interruptions") == 0);
}

TEST_CASE("one NCCL rank of the interruptions", "[.]") {
  const Placement placement = inherited_placement();
  Interruptions::run(on_gpu(), placement, gpu_clip()).check(placement.rank, gpu_clip());
}

TEST_CASE("on a GPU NaN or Inf fails the render", "[gpu]") {
  if (have_gpu()) check_overflow(on_gpu(), 1);
}

}  // namespace backlot::test
