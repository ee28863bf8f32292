#include "tests/workers/models/h3/golden.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/workers/models/h3/tiny.hpp"
#include "workers/tensor/gpus.hpp"

namespace backlot::test {
namespace {

const std::array all_cases{"t2va_small",  "t2va_tiled", "t2va_448x256_10s",
                           "fl2va_first", "fl2va_last", "fl2va_first_last"};
const std::array reference_cases{"ref2va_image", "ref2va_images", "ref2va_image_audio", "ref2va_video", "ref2va_mix"};

std::unique_ptr<h3::Model> load(const EngineOptions& options, const Placement& placement = {}) {
  return h3::Model::load(h3::Plan::of(options), options, placement);
}

std::string limits_for(const EngineOptions& options) {
  return options.parameters.text("precision") == "bf16" ? "bfloat16" : "float32";
}

void check_case(const std::string& name, const EngineOptions& options, int ranks) {
  CAPTURE(name, options.model, options.parameters.text("precision"), ranks);
  const Golden golden{name};
  std::vector<Stages> stages(ranks);
  on_ranks(ranks, [&](const Placement& placement) { stages[placement.rank] = golden.run(*load(options, placement)); });

  golden.check(stages.front(), limits_for(options));
  for (const Stages& other : stages) {
    for (const char* stage : {"text_embeds", "video_latents", "audio_latents"}) {
      CHECK(other.at(stage).equal(stages.front().at(stage)));
    }
  }
}

/// Both precisions in both layouts, and every group size, in four runs.
void check_large_case(const std::string& name) {
  check_case(name, on_cpu(tiny_model(), "float32"), 1);
  check_case(name, on_cpu(tiny_original(), "float32"), 4);
  check_case(name, on_cpu(tiny_model(), "bf16"), 2);
  check_case(name, on_cpu(tiny_original(), "bf16"), 1);
}

/// The limits on a whole render would miss a wrong fade or register token, so the decoders get the reference's latents.
void check_decoders(const EngineOptions& options, const std::string& video_limit) {
  const auto model = load(options);
  const Golden small{"t2va_small"};
  const Tensor video = decode_to_rgb(model->video, model->group, small["video_latents"]);
  CHECK(distance(small.thinned("video", video), small["video"]) <= tolerance("decoders_alone", video_limit));
  const Tensor audio = model->audio(small["audio_latents"].to(model->group.device())).clamp(-1, 1);
  CHECK(distance(audio, small["audio"]) <= tolerance("decoders_alone", "audio"));

  const Golden tiled{"t2va_tiled"};
  const Tensor head = decode_to_rgb(model->video, model->group, tiled["video_latents_head"]).narrow(0, 0, 34);
  CHECK(distance(tiled.thinned("video", head), tiled["video"].narrow(0, 0, 34)) <=
        tolerance("decoders_alone", video_limit));
  CHECK(byte_difference((head[19] * 255).round(), tiled["frame_19"]) <= 1);
}

}  // namespace

TEST_CASE("the small case matches the reference in each precision, layout and group size", "[small]") {
  const auto model = GENERATE(tiny_model(), tiny_original());
  const auto* const precision = GENERATE("float32", "bf16");
  check_case("t2va_small", on_cpu(model, precision), GENERATE(1, 2, 4));
}

TEST_CASE("the decoders match the reference on its own latents", "[small]") {
  check_decoders(on_cpu(), "video_float32");
}

TEST_CASE("the tiled case matches the reference", "[tiled]") { check_large_case("t2va_tiled"); }

TEST_CASE("the ten-second case matches the reference", "[long]") { check_large_case("t2va_448x256_10s"); }

TEST_CASE("the cases with keyframes match the reference", "[keyframes]") {
  const auto* const name = GENERATE("fl2va_first", "fl2va_last", "fl2va_first_last");
  check_case(name, on_cpu(tiny_model(), "float32"), 1);
  check_case(name, on_cpu(tiny_original(), "float32"), 4);
  check_case(name, on_cpu(tiny_original(), "bf16"), 1);
  check_case(name, on_cpu(tiny_model(), "bf16"), 4);
}

TEST_CASE("the cases with references match the reference in each precision and group size", "[references]") {
  const auto* const name = GENERATE(from_range(reference_cases));
  const auto* const precision = GENERATE("float32", "bf16");
  check_case(name, for_references(on_cpu(tiny_model(), precision)), GENERATE(1, 2, 4));
}

TEST_CASE("the cases with references match the reference on a GPU", "[gpu]") {
  if (!have_gpu()) return;
  for (const char* name : reference_cases) {
    for (const char* precision : {"float32", "bf16"})
      check_case(name, for_references(on_gpu(tiny_model(), precision)), 1);
  }
}

TEST_CASE("every case matches the reference on a GPU", "[gpu]") {
  if (!have_gpu()) return;
  for (const char* name : all_cases) {
    for (const char* precision : {"float32", "bf16"}) {
      for (const auto& model : {tiny_model(), tiny_original()}) check_case(name, on_gpu(model, precision), 1);
    }
  }
}

TEST_CASE("the decoders match the reference on a GPU", "[gpu]") {
  if (!have_gpu()) return;
  check_decoders(on_gpu(tiny_model(), "float32"), "video_float32");
  check_decoders(on_gpu(tiny_model(), "bf16"), "video_float16");
}

TEST_CASE("every case matches the reference on NCCL ranks that share a GPU", "[gpu]") {
  if (!have_kernels()) return;
  CHECK(on_rank_processes(GENERATE(2, 4), "one NCCL rank of the golden cases") == 0);
}

TEST_CASE("one NCCL rank of the golden cases", "[.]") {
  const Placement placement = inherited_placement();
  const EngineOptions options = on_gpu(tiny_model(), GENERATE("float32", "bf16"));
  const auto model = load(options, placement);
  std::vector<const char*> names{all_cases.begin(), all_cases.end()};
  names.insert(names.end(), reference_cases.begin(), reference_cases.end());
  for (const char* name : names) {
    if (name == reference_cases.front()) model->turn_to(h3::Plan::of(for_references(options)));
    CAPTURE(name, options.parameters.text("precision"), placement.group_size());
    const Golden golden{name};
    const Stages stages = golden.run(*model);
    const Tensor latents = golden.thinned("video_latents", stages.at("video_latents"));
    CHECK(distance(latents, golden["video_latents"]) <= golden.limit(limits_for(options), "video_latents"));
    if (placement.rank == 0) golden.check(stages, limits_for(options));
    model->group.mesh().poll(0);  // No rank leaves while its tiles are still on their way.
  }
}

}  // namespace backlot::test
