#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/tensor.h>

#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/support/ranks/pauses.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/support/ranks/recorder.hpp"
#include "tests/support/ranks/tensor_file.hpp"
#include "tests/workers/models/ltx2/layouts.hpp"
#include "tests/workers/models/ltx2/tiny.hpp"
#include "workers/models/ltx2/clip.hpp"
#include "workers/models/ltx2/ltx2.hpp"
#include "workers/models/ltx2/names.hpp"
#include "workers/text/gemma_tokenizer.hpp"

namespace backlot::test {
namespace {

namespace fs = std::filesystem;

const ClipSpec short_clip{.prompt = "A red fox runs.",
                          .size = {120, 60},
                          .frames = 25,
                          .steps = 2,
                          .seed = 3,
                          .format = ltx2::media_format,
                          .canvas_multiple = 64};

Recorder rendered(GenerationBackend& backend, const ClipSpec& spec, InputBytes inputs = {},
                  std::span<const std::byte> resume = {}) {
  Recorder recorder;
  recorder.resume_point_every = 1;
  recorder.keeps_tail = true;
  backend.render(spec, inputs, resume, recorder);
  return recorder;
}

bool is_same_clip(const Recorder& one, const Recorder& other) {
  return one.pixels == other.pixels && one.sound == other.sound;
}

/// How far the pictures are apart, by their deviation from grey.
double picture_distance(const Recorder& got, const Recorder& wanted) {
  return distance(at::tensor(got.pixels).to(at::kFloat) - 128, at::tensor(wanted.pixels).to(at::kFloat) - 128);
}

ClipSpec with(ClipSpec spec, const std::string& name, ParameterValue value) {
  spec.parameters.set(name, std::move(value));
  return spec;
}

fs::path copy_of_tiny(const TempDir& folder) {
  fs::copy(tiny_ltx2(), folder / "model", fs::copy_options::recursive);
  return folder / "model";
}

fs::path undistilled_in(const TempDir& folder) {
  const fs::path scheduler = copy_of_tiny(folder) / "scheduler/scheduler_config.json";
  Json settings = Json::parse(read_file(scheduler));
  settings.update({{"use_dynamic_shifting", true}, {"shift_terminal", 0.1}});
  write_file(scheduler, settings.dump());
  return folder / "model";
}

/// A LoRA of every kind of product in a block, under Lightricks' names or diffusers'.
struct BlockLora {
  TensorFile file;
  std::map<std::string, Tensor> updates;  ///< By weight.

  explicit BlockLora(bool original) {
    const std::map<std::string, std::pair<int, int>> modules{
        {"transformer_blocks.0.attn1.to_k", {64, 64}},
        {"transformer_blocks.0.attn1.to_gate_logits", {4, 64}},
        {"transformer_blocks.1.attn2.to_v", {64, 64}},
        {"transformer_blocks.1.ff.net.0.proj", {256, 64}},
        {"transformer_blocks.2.audio_ff.net.2", {32, 128}},
        {"transformer_blocks.2.audio_to_video_attn.to_out.0", {64, 32}},
        {"proj_in", {64, 16}},
        {"time_embed.linear", {9 * 64, 64}}};
    auto draw = [count = 0](int rows, int columns) mutable {
      return (at::tensor(++count * 0.37F).expand({rows * columns}).cumsum(0).square().sin() / 5).view({rows, columns});
    };
    for (const auto& [module, shape] : modules) {
      const std::string key =
          original ? "diffusion_model." + ltx2::original_dit_name(module + ".") : "transformer." + module + ".";
      const Tensor down = file.tensors[key + "lora_A.weight"] = draw(4, shape.second);
      const Tensor up = file.tensors[key + "lora_B.weight"] = draw(shape.first, 4);
      updates[module + ".weight"] = up.mm(down);
    }
  }

  /// The checkpoint that has it in its weights, in float32.
  fs::path merged_in(const TempDir& folder) const {
    for (const auto& entry : fs::directory_iterator{copy_of_tiny(folder) / "transformer"}) {
      if (entry.path().extension() != ".safetensors") continue;
      TensorFile shard = TensorFile::read(tiny_ltx2() / "transformer" / entry.path().filename());
      for (auto& [name, weight] : shard.tensors) weight = updates.contains(name) ? weight + updates.at(name) : weight;
      shard.write(entry.path());
    }
    return folder / "model";
  }

  /// For a request to a backend with that folder of LoRAs.
  ClipSpec added_to(ClipSpec spec, const fs::path& folder) const {
    const Lora& lora =
        spec.loras.emplace_back(Lora{.name = "style", .file = "style.safetensors", .weights = {.sha256 = "style"}});
    file.write(path_of(lora, folder));
    return spec;
  }
};

/// The rows after one step from noise to the end, which are the last values of its resume point.
Tensor first_estimate(GenerationBackend& backend, const ClipSpec& spec) {
  std::vector<std::byte> point = rendered(backend, spec).resume_points.at(1);
  return at::from_blob(point.data(), {std::ssize(point) / 4}).slice(0, -16 * 32).clone();
}

void check_eight_bits(const std::string& device, const std::string& precision, const std::string& attention) {
  CAPTURE(precision, attention);
  const double limit = precision == "fp8" ? 0.12 : 0.05;  // Each product in e4m3 is off by 3.8%.
  ClipSpec one_run = with(short_clip, "refine_steps", std::int64_t{0});
  one_run.steps = 1;
  const TempDir folder;
  ClipSpec styled = BlockLora{true}.added_to(one_run, folder.path());
  styled.loras[0].scale = 2;
  const auto load = [&](const std::string& products, const std::string& scores) {
    EngineOptions options = ltx2_on(device, products);
    options.parameters.set("attention_precision", scores);
    options.lora_folder = folder.path();
    return ltx2::load(options, {});
  };
  const auto rounded = load(precision, attention);
  const auto exact = load("float32", "auto");

  const Tensor plain = first_estimate(*exact, one_run);
  CHECK(distance(first_estimate(*rounded, one_run), plain) < limit);
  CHECK(!first_estimate(*rounded, one_run).equal(first_estimate(*load("bf16", "auto"), one_run)));
  CHECK(rounded->capabilities().fingerprint != exact->capabilities().fingerprint);
  const Tensor wanted = first_estimate(*exact, styled);
  CHECK(distance(first_estimate(*rounded, styled), wanted) < limit);
  CHECK(distance(plain, wanted) > 2 * limit);
}

void check_resuming(const EngineOptions& options) {
  const auto backend = ltx2::load(options, {});
  ClipSpec spec = short_clip;
  spec.add_tail(ltx2::repeated_frames, {.sha256 = "before"});
  const std::vector<std::uint8_t> tail = rendered(*backend, short_clip).kept_tail;
  const Recorder whole = rendered(*backend, spec, tail);

  REQUIRE(whole.resume_points.size() == 4);
  for (const auto& [step, point] : whole.resume_points) {
    CAPTURE(step);
    const Recorder rest = rendered(*backend, spec, tail, point);
    CHECK(is_same_clip(rest, whole));
    CHECK(rest.kept_tail == whole.kept_tail);
    CHECK(std::ssize(rest.resume_points) == 4 - step);
  }
}

}  // namespace

TEST_CASE("LTX-2 counts its steps through both stages, and gives as much sound as picture") {
  const auto backend = ltx2::load(ltx2_on("cpu"), {});
  ClipSpec spec = short_clip;
  spec.format.fps = GENERATE(24, 50);
  const Recorder whole = rendered(*backend, spec);

  CHECK(whole.story.starts_with("step1 save1 step2 save2 step3 save3 step4 save4 audio"));
  CHECK(whole.story.ends_with("tail frames"));
  CHECK(whole.pixels.size() == spec.frames * frame_bytes(spec.size));
  CHECK(std::ssize(whole.sound) == 2 * 25 * 48000 / spec.format.fps);
  CHECK(rendered(*backend, with(spec, "refine_steps", std::int64_t{0})).step == 2);
  CHECK(backend->capabilities().few_step_weights);
}

TEST_CASE("LTX-2 goes on from any step of either stage to the very same clip") {
  check_resuming(ltx2_on("cpu", GENERATE("float32", "bf16")));
}

TEST_CASE("neither previews nor a pause in either stage change LTX-2's clip") {
  const int ranks = GENERATE(1, 2, 4);
  std::vector<Pauses> seen(ranks);
  on_ranks(ranks, [&](const Placement& placement) {
    seen[placement.rank] = Pauses::run(*ltx2::load(ltx2_on("cpu"), placement), placement, short_clip);
  });
  for (int rank = 0; rank < ranks; ++rank) seen[rank].check(rank, {15, 8}, 4);
}

TEST_CASE("on a GPU neither previews nor a pause change LTX-2's clip", "[gpu]") {
  if (have_gpu()) Pauses::run(*ltx2::load(ltx2_on("cuda", "bf16"), {}), {}, short_clip).check(0, {15, 8}, 4);
}

TEST_CASE("LTX-2's preview is of the clean rows, and not of the noisy ones") {
  const ltx2::Plan plan = ltx2::Plan::of(ltx2_on("cpu"));
  const auto model = load_model(plan);
  model->fit_previewer(plan);
  const auto after_a_step_of = [&](int steps) {
    ClipSpec spec = with(short_clip, "refine_steps", std::int64_t{0});
    spec.steps = steps;
    ltx2::Sampler sampler{*model, model->dit, spec, {{2, 5}}};
    sampler.step(0);
    return std::pair{sampler.preview(), (*model->previewer)(sampler.latents().video.view({4, 2, 4, -1}), spec)};
  };
  const auto [estimate, of_noisy_rows] = after_a_step_of(2);
  const Tensor of_clean_rows = after_a_step_of(1).second;
  CHECK(estimate.equal(of_clean_rows));
  CHECK(!estimate.equal(of_noisy_rows));
}

TEST_CASE("a stop between LTX-2's stages leaves a resume point, which suits no other clip") {
  const auto backend = ltx2::load(ltx2_on("cpu"), {});
  Recorder stopped;
  stopped.stop_after = "step2";
  CHECK(backend->render(short_clip, {}, {}, stopped) == RenderOutcome::stopped);
  REQUIRE(stopped.story == "step1 step2 save2");

  std::vector others(4, short_clip);
  others[0].parameters.set("refine_steps", std::int64_t{3});
  others[1].prompt += " Fast.";
  others[2].format.fps = 25;
  ++others[3].seed;
  for (const ClipSpec& other : others)
    CHECK(error_of([&] { rendered(*backend, other, {}, stopped.resume_points[2]); }).code == errc::bad_resume);
  CHECK(is_same_clip(rendered(*backend, short_clip, {}, stopped.resume_points[2]), rendered(*backend, short_clip)));
}

TEST_CASE(
    "a tail is the last nine frames and the last 51 rows of sound, and the next clip's sound is cut to its picture") {
  const auto model = load_model(ltx2::Plan::of(ltx2_on("cpu")));
  const auto backend = ltx2::load(ltx2_on("cpu"), {});
  const ltx2::Tokens prompt = GemmaTokenizer::load(tiny_ltx2() / "tokenizer").encode(short_clip.prompt);
  const auto sampled = [&](const ClipSpec& spec, const ltx2::Ingredients& ingredients) {
    ltx2::Sampler sampler{*model, model->dit, spec, ingredients};
    for (int step = 0; step < 4; ++step) sampler.step(step);
    return ltx2::Streams{sampler.finish(), sampler.latents().audio};
  };
  ClipSpec first = short_clip;
  first.frames = 57;
  ClipSpec second = short_clip;
  second.add_tail(9);

  const std::vector<std::uint8_t> tail = rendered(*backend, first).kept_tail;
  const auto [video, audio] = sampled(first, {prompt});
  const ltx2::Ingredients next{prompt,
                               {},
                               (decode_to_rgb(*model, video).slice(0, -9).clamp(0, 1) * 255).round().to(at::kByte),
                               audio.slice(0, -51)};
  CHECK(at::tensor(tail).equal(at::cat({next.frames.flatten(), next.sound.flatten().view(at::kByte)})));

  // The sound begins 40 frames early, and ends 880 samples short.
  const Tensor heard = at::tensor(rendered(*backend, second, tail).sound).view({2, 50'000});
  const Tensor made = model->vocoder(model->audio(sampled(second, next).audio)).clamp(-1, 1);
  CHECK(heard.slice(1, 0, -880).equal(made.slice(1, 80'000)));
  CHECK(!heard.slice(1, -880).any().item<bool>());
}

TEST_CASE("LTX-2 refuses what it cannot render, and goes on working") {
  const auto backend = ltx2::load(ltx2_on("cpu"), {});
  const auto refusal = [&](const ClipSpec& spec, InputBytes inputs = {}) {
    const Error error = error_of([&] { rendered(*backend, spec, inputs); });
    CHECK(error.blame == Blame::request);
    return error.message;
  };
  const auto changed = [](auto change) {
    ClipSpec spec = short_clip;
    change(spec);
    return spec;
  };
  CHECK_THAT(refusal(changed([](ClipSpec& spec) { spec.frames = 24; })), ContainsSubstring("8n + 1"));
  CHECK_THAT(refusal(changed([](ClipSpec& spec) { spec.steps = 9; })), ContainsSubstring("from 1 to 8"));
  CHECK_THAT(refusal(changed([](ClipSpec& spec) {
               spec.size = {2'000'000'000, 64};
             })),
             ContainsSubstring("smaller picture"));
  CHECK_THAT(refusal(changed([](ClipSpec& spec) { spec.prompt = std::string(1024, '7'); })),
             ContainsSubstring("1024 tokens"));
  CHECK_THAT(refusal(with(short_clip, "guidance_scale", 3.0)), ContainsSubstring("without guidance"));
  std::vector<std::uint8_t> tail = rendered(*backend, short_clip).kept_tail;
  const ClipSpec continued = changed([](ClipSpec& spec) { spec.add_tail(9); });
  CHECK_THAT(refusal(continued, std::span{tail}.first(tail.size() - 4)), ContainsSubstring("another model"));
  std::fill(tail.end() - 4, tail.end(), 0xFF);
  CHECK_THAT(refusal(continued, tail), ContainsSubstring("another model"));
  CHECK(rendered(*backend, changed([](ClipSpec& spec) { spec.prompt = std::string(1023, '7'); })).step == 4);
}

TEST_CASE("an undistilled LTX-2 is guided unless the request says otherwise") {
  const TempDir folder;
  const auto backend = ltx2::load(ltx2_on("cpu", "float32", undistilled_in(folder)), {});
  const Capabilities model = backend->capabilities();
  CHECK((!model.few_step_weights && model.defaults.value().steps == 30));
  CHECK((model.parameters.number("guidance_scale") == 3 && model.parameters.number("refine_steps") == 0));

  const Recorder guided = rendered(*backend, short_clip);
  CHECK(guided.step == 2);
  for (const auto& [name, value] :
       Parameters{{{"negative_prompt", "blurry"}, {"stg_block", std::int64_t{2}}, {"modality_scale", 1.0}}}.values) {
    CAPTURE(name);
    CHECK(rendered(*backend, with(short_clip, name, value)).pixels != guided.pixels);
  }
  CHECK(error_of([&] { rendered(*backend, with(short_clip, "stg_block", std::int64_t{3})); }).param == "stg_block");
}

TEST_CASE("an LTX-2 without an upsampler has one stage, and says so") {
  const TempDir folder;
  const EngineOptions options = ltx2_on("cpu", "float32", copy_of_tiny(folder));
  fs::remove_all(folder / "model/latent_upsampler");
  CHECK_THAT(ltx2::machine_info(options).warnings.at(0), ContainsSubstring("latent_upsampler"));
  const auto backend = ltx2::load(options, {});
  CHECK(rendered(*backend, short_clip).step == 2);
  CHECK(error_of([&] { rendered(*backend, with(short_clip, "refine_steps", std::int64_t{2})); }).param ==
        "refine_steps");
}

TEST_CASE("a backend turns from LTX-2.3 to LTX-2.0, which has other names and sound of the same rate") {
  const TempDir folder;
  const EngineOptions older = ltx2_on("cpu", "float32", write_ltx_2_0(folder.path()));
  const auto backend = ltx2::load(ltx2_on("cpu"), {});
  backend->turn_to(older);

  const Recorder clip = rendered(*backend, short_clip);
  CHECK(is_same_clip(clip, rendered(*ltx2::load(older, {}), short_clip)));
  CHECK(std::ranges::count(backend->capabilities().defaults.value().names, "fast-ltx2") == 1);
  ClipSpec narrow = with(short_clip, "refine_steps", std::int64_t{0});
  narrow.size = {64, 32};
  narrow.canvas_multiple = 32;
  CHECK_THAT(error_of([&] { rendered(*backend, narrow); }).message, ContainsSubstring("at least 64"));
}

TEST_CASE("LTX-2's ranks agree on clips that are too small to share out") {
  ClipSpec spec = short_clip;
  spec.size = {64, 64};
  spec.frames = 9;
  std::vector<Recorder> recorders(4);
  on_ranks(4, [&](const Placement& placement) {
    recorders[placement.rank] = rendered(*ltx2::load(ltx2_on("cpu"), placement), spec);
  });
  const Recorder alone = rendered(*ltx2::load(ltx2_on("cpu"), {}), spec);
  CHECK(byte_difference(at::tensor(recorders[0].pixels), at::tensor(alone.pixels)) <= 1);
  CHECK(recorders[3].story == "step1 step2 step3 step4");
}

TEST_CASE("a LoRA gives the LTX-2 that has it in its weights, by request or at load") {
  const TempDir folder;
  const BlockLora lora{GENERATE(true, false)};
  const Recorder wanted = rendered(*ltx2::load(ltx2_on("cpu", "float32", lora.merged_in(folder)), {}), short_clip);
  EngineOptions options = ltx2_on("cpu");
  options.lora_folder = folder.path();
  const auto backend = ltx2::load(options, {});
  const Recorder plain = rendered(*backend, short_clip);
  const ClipSpec styled = lora.added_to(short_clip, folder.path());

  CHECK(picture_distance(plain, wanted) > 0.1);
  CHECK(byte_difference(at::tensor(rendered(*backend, styled).pixels), at::tensor(wanted.pixels)) <= 1);
  CHECK(is_same_clip(rendered(*backend, short_clip), plain));
  options.parameters.set("adapter", path_of(styled.loras[0], folder.path()).string());
  const auto adapted = ltx2::load(options, {});
  CHECK(byte_difference(at::tensor(rendered(*adapted, short_clip).pixels), at::tensor(wanted.pixels)) <= 1);
  CHECK(adapted->capabilities().adapters.size() == 1);
  CHECK(adapted->capabilities().fingerprint != backend->capabilities().fingerprint);
}

TEST_CASE("a LoRA for another model is refused by LTX-2") {
  const TempDir folder;
  EngineOptions options = ltx2_on("cpu");
  options.lora_folder = folder.path();
  BlockLora lora{false};
  lora.file.rename("attn1", "attn");
  const Error error = error_of([&] { rendered(*ltx2::load(options, {}), lora.added_to(short_clip, folder.path())); });
  CHECK(error.code == errc::invalid_lora);
  CHECK_THAT(error.message, ContainsSubstring("attn.to_") && !ContainsSubstring(folder.path()));
}

TEST_CASE("Lightricks' distillation is refused as an adapter") {
  const TempDir folder;
  EngineOptions options = ltx2_on("cpu");
  options.parameters.set("adapter",
                         BlockLora{true}.file.write(folder / "ltx-2.3-22b-distilled-lora-384.safetensors").string());
  CHECK_THAT(error_of([&] { ltx2::machine_info(options); }).message, ContainsSubstring("it is a distillation"));
}

TEST_CASE("LTX-2 stays near float32 in each 8-bit mode, with a LoRA too") {
  const auto [precision, attention] = GENERATE(table<std::string, std::string>({{"fp8", "auto"}, {"int8", "int8"}}));
  check_eight_bits("cpu", precision, attention);
}

TEST_CASE("LTX-2 resumes exactly, and takes 8 bits and LoRAs, on a GPU", "[gpu]") {
  if (!have_gpu()) return;
  check_resuming(ltx2_on("cuda", "bf16"));
  check_eight_bits("cuda", GENERATE("fp8", "int8"), "auto");
}

}  // namespace backlot::test
