#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>
#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/workers/models/ltx2/layouts.hpp"
#include "tests/workers/models/ltx2/tiny.hpp"
#include "workers/media/image/image.hpp"
#include "workers/models/ltx2/positions.hpp"
#include "workers/models/ltx2/sampler.hpp"
#include "workers/models/ltx2/schedule.hpp"
#include "workers/text/gemma_tokenizer.hpp"

namespace backlot::test {

Tensor decode_to_rgb(const ltx2::Model& model, const Tensor& raw_latents) {
  std::vector<Tensor> frames;
  for (ltx2::ClipDecoder decoder{model.decoder, model.group, raw_latents}; !decoder.finished();) {
    for (const tensor::Blend& blend : decoder.next()) frames.push_back(tensor::plain::blend_to_rgb(blend));
  }
  return frames.empty() ? Tensor{} : at::cat(frames).movedim(1, 3);
}

namespace {

using Stages = std::map<std::string, Tensor>;

const std::array golden_cases{"golden/t2v", "golden/two_stage", "golden/continued", "golden/guided"};
constexpr const char* case_of_2_0 = "v2.0/golden/two_stage";

Json limits_of(const std::string& table) {
  return Json::parse(read_file(source_path("tests/fixtures/ltx2/golden/tolerances.json"))).at(table);
}

/// diffusers' optional tiles, which the engine does not use. Made of its decoder, they test that on other sizes.
Tensor decode_in_tiles(const ltx2::Model& model, const Tensor& latents, int size, int stride) {
  const auto fade = [&](const Tensor& before, const Tensor& tile, int axis) {
    const std::int64_t overlap = std::min<std::int64_t>({size - stride, before.size(axis), tile.size(axis)});
    for (std::int64_t i = 0; i < overlap; ++i) {
      tile.select(axis, i).lerp_(before.select(axis, before.size(axis) - overlap + i),
                                 1 - static_cast<double>(i) / static_cast<double>(overlap));
    }
  };
  std::vector<Tensor> rows;
  std::vector<Tensor> above;
  for (int y = 0; y < latents.size(1); y += stride / 32) {
    std::vector<Tensor> row;
    std::vector<Tensor> kept;
    for (int x = 0; x < latents.size(2); x += stride / 32) {
      const Tensor tile = decode_to_rgb(model, latents.slice(1, y, y + size / 32).slice(2, x, x + size / 32));
      if (!tile.defined()) continue;
      if (y > 0) fade(above[row.size()], tile, 1);
      if (x > 0) fade(row.back(), tile, 2);
      row.push_back(tile);
      kept.push_back(tile.slice(1, 0, stride).slice(2, 0, stride));
    }
    if (!kept.empty()) rows.push_back(at::cat(kept, 2));
    above = row;
  }
  return rows.empty() ? Tensor{} : at::cat(rows, 1).clamp(0, 1);
}

/// A request to a small checkpoint, and what the reference computed at each stage.
class Golden {
public:
  explicit Golden(const std::string& name)
      : stem_{source_path("tests/fixtures/ltx2") / name},
        request_(Json::parse(read_file(stem_.string() + ".json"))),
        file_{stem_.string() + ".safetensors"} {}

  Tensor operator[](const std::string& stage) const { return tensor::view_of(file_.at(stage), stage); }
  bool is_guided() const { return request_.contains("guidance"); }

  /// Runs the request from its prompt and its pictures on. Only rank 0 gets the stages of the pictures.
  Stages run(ltx2::Model& model) const {
    model.config.distilled = !is_guided();
    const ClipSpec spec = this->spec();
    const ltx2::Ingredients ingredients = this->ingredients();
    const Tensor states = model.text(ingredients.prompt);
    const ltx2::Streams contexts = model.connectors(states);
    Stages stages{{"token_ids", at::tensor(ingredients.prompt)},
                  {"negative_token_ids", at::tensor(ingredients.negative_prompt)},
                  {"text_states", states},
                  {"video_context", contexts.video},
                  {"audio_context", contexts.audio}};
    ltx2::Sampler sampler{model, model.dit, spec, ingredients};
    const int refining = ltx2::refine_steps(spec);
    const int rows = sampler.shape_after(1).video_rows();
    stages["sigmas"] =
        at::tensor(is_guided() ? ltx2::shifted_sigmas(spec.steps, rows) : ltx2::distilled_sigmas(spec.steps));
    stages["refine_sigmas"] = at::tensor(ltx2::refining_sigmas(refining));
    for (int step = 0; step < spec.steps + refining; ++step) {
      if (step == 0 || step == spec.steps) note_start(model, sampler, step, stages);
      sampler.step(step);
    }
    stages["video_latents"] = by_channel(sampler.latents().video, ltx2::LatentShape::of(spec));
    stages["audio_latents"] = sampler.latents().audio;
    decode(model, sampler.finish(), sampler.latents().audio, stages);
    return stages;
  }

  void decode(const ltx2::Model& model, const Tensor& raw_latents, const Tensor& sound, Stages& stages) const {
    stages["mel"] = model.audio(sound);
    stages["audio_16k"] = model.vocoder.at_own_rate(stages["mel"]);
    stages["audio"] = model.config.vocoder.extension ? model.vocoder(stages["mel"]).clamp(-1, 1) : stages["audio_16k"];
    if (request_.contains("tile"))
      stages["video_tiled"] = decode_in_tiles(model, raw_latents, request_["tile"], request_["tile_stride"]);
    if (const Tensor video = decode_to_rgb(model, raw_latents); video.defined()) stages["video"] = video.clamp(0, 1);
  }

  /// The files hold only every so many entries of a large tensor.
  Tensor thinned(const std::string& stage, Tensor whole) const {
    const Json& sizes = request_.at("tensors").at(stage);
    if (whole.sizes().vec() != sizes.at("shape").get<std::vector<std::int64_t>>()) return whole.flatten();
    for (int axis = 0; axis < whole.dim(); ++axis)
      whole = whole.slice(axis, 0, {}, sizes.at("step").at(axis).get<std::int64_t>());
    return whole;
  }

  /// Checks every stage in the file against its limit.
  void check(const Stages& stages, const std::string& precision) const {
    const Json limits = limits_of(precision == "float32" ? precision : is_guided() ? "bfloat16_guided" : "bfloat16");
    const Tensor bytes = (stages.at("video") * 255).round().cpu();
    for (const auto& entry : file_.tensors()) {
      const std::string& stage = entry.first;
      CAPTURE(stage);
      if (stage.ends_with("token_ids")) {
        CHECK(stages.at(stage).to(at::kLong).equal((*this)[stage].to(at::kLong)));
      } else if (!stage.starts_with("frame")) {
        const double found = distance(thinned(stage, stages.at(stage)), (*this)[stage]);
        CHECK(found <= limits.at(stage).get<double>());
        if (std::getenv("BACKLOT_SHOW_DISTANCES"))
          fmt::print("{} {} {} {:.1e}\n", stem_.filename().string(), precision, stage, found);
      } else if (stage != "frame_indices" && precision == "float32") {
        const Tensor frames = stage == "frames" ? bytes.index_select(0, (*this)["frame_indices"]) : bytes[9];
        CHECK(byte_difference(thinned(stage, frames), (*this)[stage]) <= 1);
      }
    }
  }

private:
  static Tensor by_channel(const Tensor& rows, const ltx2::LatentShape& shape) {
    return rows.t().unflatten(1, {-1, shape.height, shape.width});
  }

  ClipSpec spec() const {
    const auto steps_in = [&](const char* list) {
      return request_.contains(list) ? std::ssize(request_[list]) - 1 : 0;
    };
    ClipSpec spec{.size = {request_["width"], request_["height"]},
                  .frames = request_["num_frames"],
                  .steps = request_.value("guided_steps", static_cast<int>(steps_in("sigmas"))),
                  .seed = request_["seed"],
                  .format = {request_["fps"], 48000, 2}};
    if (is_guided()) {
      Json guidance = request_["guidance"];
      guidance["stg_block"] = guidance["spatio_temporal_guidance_blocks"][0];
      guidance.erase("spatio_temporal_guidance_blocks");
      spec.parameters = guidance;
    }
    spec.parameters.set("refine_steps", steps_in("refine_sigmas"));
    if (request_.contains("previous_frames")) spec.inputs.push_back({InputRole::tail});
    return spec;
  }

  ltx2::Ingredients ingredients() const {
    const auto tokenizer = GemmaTokenizer::load(tiny_ltx2() / "tokenizer");
    ltx2::Ingredients ingredients{tokenizer.encode(request_["prompt"].get<std::string>()),
                                  tokenizer.encode(request_.value("negative_prompt", ""))};
    for (const auto& [key, count] : {std::pair{"first_frame", 1}, {"previous_frames", ltx2::repeated_frames}}) {
      if (!request_.contains(key)) continue;
      const Image image = decode_image(read_file(stem_.parent_path() / request_[key].get<std::string>()));
      ingredients.frames = at::tensor(image.rgb).view({count, -1, image.size.width, 3});
    }
    if (request_.contains("previous_audio")) {
      ingredients.sound =
          Golden{"golden/" + request_["previous_audio"].get<std::string>()}["audio_latents"].slice(0, -51);
    }
    return ingredients;
  }

  void note_start(const ltx2::Model& model, ltx2::Sampler& sampler, int step, Stages& stages) const {
    const std::string prefix = step == 0 ? "" : "refine_";
    const ltx2::LatentShape shape = sampler.shape_after(step + 1);
    if (step > 0) {
      stages["base_video_latents"] = by_channel(sampler.latents().video, sampler.shape_after(step));
      stages["base_audio_latents"] = sampler.latents().audio;
      stages["upsampled_latents"] = by_channel(sampler.upsampled(sampler.latents().video), shape);
    }
    if (file_.tensors().contains("condition_latents"))
      stages[prefix + "condition_latents"] = by_channel(sampler.held_rows(shape), shape);
    const Tensor positions = ltx2::video_positions(shape, request_["fps"], ltx2::lead_frames(spec()));
    const ltx2::Heads& heads = model.config.dit.video.heads;
    const Tensor angles = ltx2::angles_at(positions, {20, 2048, 2048}, heads.width(), 1e4, model.group.device());
    stages[prefix + "video_rotation"] =
        at::stack({angles.cos(), angles.sin()}).unflatten(2, {heads.count, -1}).transpose(1, 2);
    stages[prefix + "video_positions"] = positions;
    stages["audio_positions"] = ltx2::audio_positions(shape.audio).flatten();

    sampler.begin(step);
    stages[prefix + "initial_video_rows"] = sampler.latents().video;
    stages[prefix + "initial_audio_rows"] = sampler.latents().audio;
    const auto [video, audio] = sampler.runs(step);
    for (const auto& [stream, runs] : {std::pair{"video", video}, {"audio", audio}}) {
      stages[prefix + stream + "_velocity"] = runs.plain;
      if (is_guided())
        stages[prefix + stream + "_passes"] = at::stack({runs.plain, runs.negative, runs.blind, runs.apart});
    }
  }

  std::filesystem::path stem_;
  Json request_;
  tensor::SafetensorsFile file_;
};

void check_case(const std::string& name, const EngineOptions& options, int ranks) {
  const std::string precision = options.parameters.text("precision");
  CAPTURE(name, options.model, precision, ranks);
  const Golden golden{name};
  const ltx2::Plan plan = ltx2::Plan::of(options);
  std::vector<Stages> stages(ranks);
  on_ranks(ranks,
           [&](const Placement& placement) { stages[placement.rank] = golden.run(*load_model(plan, placement)); });

  golden.check(stages.front(), precision);
  for (const Stages& other : stages) {
    for (const char* stage : {"video_latents", "audio_latents"}) CHECK(other.at(stage).equal(stages.front().at(stage)));
  }
}

void check_decoders(const std::string& device, const std::string& precision) {
  const auto model = load_model(ltx2::Plan::of(ltx2_on(device, precision)));
  const Json limits = limits_of("decoders_alone");
  const Golden golden{"golden/t2v"};
  const at::Device on = model->group.device();
  Stages stages;
  golden.decode(*model, model->video_scale.raw(golden["video_latents"].movedim(0, 3).to(on)),
                golden["audio_latents"].to(on), stages);
  CHECK(distance(golden.thinned("video", stages["video"]), golden["video"]) <=
        limits.at(precision == "bf16" ? "video_bfloat16" : "video_float32").get<double>());
  CHECK(distance(golden.thinned("audio", stages["audio"]), golden["audio"]) <=
        limits.at("audio_float32").get<double>());
}

}  // namespace

TEST_CASE("LTX-2.3 matches the reference at every stage, in each precision and group size", "[golden]") {
  const auto* const name = GENERATE(from_range(golden_cases));
  const auto* const precision = GENERATE("float32", "bf16");
  check_case(name, ltx2_on("cpu", precision), GENERATE(1, 2, 4));
}

TEST_CASE("LTX-2.0 matches the reference") {
  const TempDir folder;
  const auto [precision, ranks] = GENERATE(table<std::string, int>({{"float32", 1}, {"float32", 2}, {"bf16", 4}}));
  check_case(case_of_2_0, ltx2_on("cpu", precision, write_ltx_2_0(folder.path())), ranks);
}

TEST_CASE("both versions match the reference from Lightricks' file and from FastVideo's folders") {
  const TempDir folder;
  const auto write = GENERATE(write_lightricks_layout, write_fastvideo_layout);
  const bool older = GENERATE(false, true);
  const auto model = write(older ? write_ltx_2_0(folder.path()) : tiny_ltx2(), folder.path());
  check_case(older ? case_of_2_0 : "golden/continued", ltx2_on("cpu", "float32", model), 1);
}

TEST_CASE("LTX-2's decoders match the reference on its own latents") {
  check_decoders("cpu", GENERATE("float32", "bf16"));
}

TEST_CASE("LTX-2's noise levels and lengths are the reference's") {
  for (const Json& line : read_json_lines(source_path("tests/fixtures/ltx2/golden/geometry.jsonl"))) {
    CAPTURE(line.dump());
    const Json& expected = line.at("expect");
    if (line["kind"] == "lengths") {
      const auto shape =
          ltx2::LatentShape::of({.size = {64, 64}, .frames = line["num_frames"], .format = {line["fps"], 48000, 2}});
      CHECK((shape.frames == expected["latent_frames"] && shape.audio == expected["audio_rows"]));
      continue;
    }
    const auto sigmas = line["kind"] == "shifted"  ? ltx2::shifted_sigmas(line["steps"], line["video_rows"])
                        : line["kind"] == "ladder" ? ltx2::distilled_sigmas(line["steps"])
                                                   : ltx2::refining_sigmas(line["steps"]);
    CHECK(distance(at::tensor(sigmas), at::tensor(expected.get<std::vector<double>>())) <= 1e-6);
  }
}

TEST_CASE("LTX-2 matches the reference on a GPU", "[gpu]") {
  if (!have_gpu()) return;
  const auto* const precision = GENERATE("float32", "bf16");
  for (const char* name : golden_cases) check_case(name, ltx2_on("cuda", precision), 1);
  const TempDir folder;
  check_case(case_of_2_0, ltx2_on("cuda", precision, write_ltx_2_0(folder.path())), 1);
  check_decoders("cuda", precision);
}

TEST_CASE("LTX-2 matches the reference on NCCL ranks that share a GPU", "[gpu]") {
  if (!have_kernels()) return;
  CHECK(on_rank_processes(GENERATE(2, 4), "one NCCL rank of LTX-2's golden cases") == 0);
}

TEST_CASE("one NCCL rank of LTX-2's golden cases", "[.]") {
  const Placement placement = inherited_placement();
  const std::string precision = GENERATE("float32", "bf16");
  const auto model = load_model(ltx2::Plan::of(ltx2_on("cuda", precision)), placement);
  for (const char* name : golden_cases) {
    CAPTURE(name, precision, placement.group_size());
    const Golden golden{name};
    const Stages stages = golden.run(*model);
    if (placement.rank == 0) golden.check(stages, precision);
    tensor::Marker{model->group.device()}.wait();
    model->group.mesh().poll(0);  // No rank leaves while its frames are still on their way.
  }
}

}  // namespace backlot::test
