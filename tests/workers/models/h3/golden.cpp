#include "tests/workers/models/h3/golden.hpp"

#include <cstdlib>

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>
#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/workers/models/h3/tiny.hpp"
#include "workers/media/image/resize.hpp"
#include "workers/text/tokenizer.hpp"

namespace backlot::test {
namespace {

void add_layout(Stages& stages, const h3::PackedSequence& sequence, const h3::Schedule& schedule) {
  const auto indices = [](h3::Range rows) { return at::arange(rows.first, rows.end()); };
  stages["text_indices"] = indices(sequence.text);
  stages["audio_indices"] = indices(sequence.audio);
  stages["video_indices"] = at::cat({indices(sequence.keyframes), indices(sequence.video)});
  stages["position_ids"] = at::tensor(sequence.positions).view({-1, 3});
  stages["video_sigmas"] = at::tensor(schedule.video);
  stages["audio_sigmas"] = at::tensor(schedule.audio);

  std::vector<std::int32_t> tags;
  std::vector<float> timesteps;
  for (const std::int32_t index : sequence.classes) {
    tags.push_back(static_cast<std::int32_t>(h3::row_classes.at(index).tag));
    for (const int step : {0, 1}) timesteps.push_back(h3::row_classes.at(index).timestep(schedule, step));
  }
  stages["token_tags"] = at::tensor(tags);
  stages["row_timesteps"] = at::tensor(timesteps).view({-1, 2}).t();
}

h3::ImageFeatures add_keyframes(Stages& stages, const h3::Model& model, const ClipSpec& spec, InputBytes pixels,
                                const h3::PromptTokens& tokenized) {
  if (pixels.empty()) return {};
  const Tensor images = h3::images_of(pixels, spec.canvas());
  h3::ImageFeatures features = model.vision(images);
  const Size grid = tokenized.grid;
  stages["keyframes"] = images.permute({0, 2, 3, 1});
  stages["pixel_values"] = model.vision.patches(images).flatten(0, 1);
  stages["image_grid_thw"] = at::tensor({1, 2 * grid.height, 2 * grid.width}).expand({images.size(0), 3});
  stages["text_position_ids"] = at::tensor(tokenized.positions()).view({-1, 3}).t();
  stages["vision_embeds"] = features.embeddings.flatten(0, 1);
  stages["deepstack_embeds"] = at::stack(features.deepstack).flatten(1, 2);
  stages["keyframe_latents"] = model.keyframe_encoder(images);
  stages["initial_video_rows"] =
      at::cat({model.noisy_rows(stages["keyframe_latents"], spec), stages["initial_video_rows"]});
  return features;
}

}  // namespace

double tolerance(const std::string& table, const std::string& stage) {
  return tensor::read_json(golden_path("tolerances.json")).at(table).at(stage);
}

Tensor decode_to_rgb(const h3::VideoDecoder& decoder, const tensor::Group& group, const Tensor& latents) {
  h3::ClipDecoder clip{decoder, group, latents.to(group.device())};
  std::vector<Tensor> pieces;
  for (int chunk = 0; chunk < clip.chunks(); ++chunk) {
    for (const tensor::Blend& blend : clip.next()) pieces.push_back(tensor::plain::blend_to_rgb(blend).clamp_(0, 1));
  }
  return pieces.empty() ? Tensor{} : at::cat(pieces).permute({0, 2, 3, 1});
}

Golden::Golden(const std::string& name) : file_{golden_path(name + ".safetensors")} {
  const Json request = tensor::read_json(golden_path(name + ".json"));
  spec_ = {.prompt = request.at("prompt"),
           .size = {request.at("width"), request.at("height")},
           .frames = request.at("num_frames"),
           .steps = request.at("num_inference_steps").get<int>() - 1,  // The reference counts noise levels.
           .seed = request.at("seed")};
  for (const auto& [end, frame_index] : {std::pair{"first_frame", 0}, std::pair{"last_frame", -1}}) {
    if (!request.contains(end)) continue;
    const Image image = decode_image(read_file(golden_path(request.at(end))));
    const Image fitted = spec_.inputs.empty() ? stretch(image, spec_.size) : cover(image, spec_.size);
    keyframes_.insert(keyframes_.end(), fitted.rgb.begin(), fitted.rgb.end());
    spec_.add_keyframe(keyframe_role(frame_index));
  }
  for (const auto& [stage, entry] : request.at("tensors").items()) {
    entry.at("shape").get_to(shapes_[stage]);
    entry.at("step").get_to(steps_[stage]);
  }
}

Stages Golden::run(h3::Model& model) const {
  const LatentShape shape = LatentShape::of(spec_);
  const auto schedule = h3::Schedule::shifted(spec_.steps, model.config.flow_shift, model.config.audio_flow_shift);
  const auto tokenized = h3::PromptTokens::of(spec_, Tokenizer::load(tiny_model() / "tokenizer"));
  const h3::Dit::Conditioning conditioning = model.condition(spec_, tokenized, keyframes_, schedule);
  h3::Latents latents = model.noise(spec_);

  Stages stages{{"token_ids", at::tensor(tokenized.tokens)},
                {"initial_video_rows", latents.video},
                {"initial_audio_rows", latents.audio}};
  stages["text_embeds"] = model.text(tokenized, add_keyframes(stages, model, spec_, keyframes_, tokenized));
  stages["refined_text"] = model.dit.refine(stages["text_embeds"]);
  add_layout(stages, conditioning.sequence, schedule);

  for (int step = 0; step < schedule.steps(); ++step) {
    const h3::Latents velocity = model.dit.velocity(latents, conditioning, step);
    if (step == 0) stages.insert({{"video_velocity", velocity.video}, {"audio_velocity", velocity.audio}});
    latents = advance(latents, velocity, schedule, step);
  }
  stages["video_velocity"] =
      at::constant_pad_nd(stages["video_velocity"], {0, 0, conditioning.sequence.keyframes.count, 0});
  stages["video_latents"] = video_of(latents, shape);
  stages["video_latents_head"] = stages["video_latents"].narrow(1, 0, 12);
  stages["audio_latents"] = audio_of(latents);

  const Tensor video = decode_to_rgb(model.video, model.group, stages["video_latents"]);
  if (!video.defined()) return stages;
  const Tensor shown = (*this)["frame_indices"].to(video.device());
  stages.insert({{"audio", model.audio(stages["audio_latents"]).clamp(-1, 1)},
                 {"video", video},
                 {"frame_indices", shown},
                 {"frames", (video.index_select(0, shown) * 255).round()},
                 {"frame_19", (video[19] * 255).round()}});
  return stages;
}

Tensor Golden::thinned(const std::string& stage, Tensor whole) const {
  for (int axis = 0; const std::int64_t step : steps_.at(stage)) whole = whole.slice(axis++, 0, {}, step);
  return whole.cpu();
}

void Golden::check(const Stages& stages, const std::string& precision) const {
  for (const auto& entry : shapes_) {
    const std::string& stage = entry.first;
    CAPTURE(stage);
    REQUIRE(stages.at(stage).sizes().vec() == entry.second);
    // The reference computes velocities for the keyframes' rows too, and throws them away. Ours are only padding.
    const std::int64_t unused = stage == "video_velocity" ? entry.second[0] - LatentShape::of(spec_).video_rows() : 0;
    const std::int64_t first = (unused + steps_.at(stage)[0] - 1) / steps_.at(stage)[0];
    const Tensor got = thinned(stage, stages.at(stage)).slice(0, first);
    const Tensor want = (*this)[stage].slice(0, first);
    if (want.is_floating_point()) {
      CHECK(distance(got, want) <= tolerance(precision, stage));
      if (std::getenv("BACKLOT_SHOW_DISTANCES")) fmt::print("{} {} {:.1e}\n", precision, stage, distance(got, want));
    } else if (want.scalar_type() != at::kByte || stage == "keyframes") {
      CHECK(got.to(want.scalar_type()).equal(want));
    } else if (precision == "float32") {
      CHECK(byte_difference(got, want) <= 1);
    } else {
      CHECK(distance(got, want) <= tolerance(precision, "video"));
    }
  }
}

}  // namespace backlot::test
