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
#include "workers/media/recording/recording.hpp"
#include "workers/text/tokenizer.hpp"

namespace backlot::test {
namespace {

void add_layout(Stages& stages, const h3::PackedSequence& sequence, const h3::Schedule& schedule) {
  const auto indices = [](h3::Range rows) { return at::arange(rows.first, rows.end()); };
  stages["text_indices"] = indices(sequence.text);
  std::vector<Tensor> of_sound;
  std::vector<Tensor> of_pictures;
  for (const auto& [rows, is_sound] : sequence.input_parts)
    (is_sound ? of_sound : of_pictures).push_back(indices(rows));
  of_sound.push_back(indices(sequence.audio));
  of_pictures.push_back(indices(sequence.video));
  stages["audio_indices"] = at::cat(of_sound);
  stages["video_indices"] = at::cat(of_pictures);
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

/// Returns what the text encoder is shown.
std::vector<h3::ImageFeatures> add_inputs(Stages& stages, h3::Model& model, const ClipSpec& spec, InputBytes bytes,
                                          const h3::PackedSequence& sequence) {
  const std::vector<h3::InputMedia> inputs = h3::InputMedia::of(spec, bytes);
  std::vector<h3::ImageFeatures> shown;
  std::map<std::string, std::vector<Tensor>> joined;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const auto& [frames, sound, seen, digest] = inputs[index];
    const h3::InputLatents latents = model.latents_of(inputs[index]);
    const auto own = [&](const char* stage) -> Tensor& { return stages[fmt::format("reference_{}.{}", stage, index)]; };
    own("waveform") = sound;
    own("audio_rows") = latents.sound;
    if (!frames.defined()) continue;
    joined["keyframes"].push_back(own("pixels") = frames.permute({0, 2, 3, 1}));
    joined["keyframe_latents"].push_back((own("latents") = latents.pictures).transpose(0, 1));

    const Tensor patches = model.vision.patches(frames, seen);
    const bool is_video = frames.size(0) > 1;
    joined[is_video ? "pixel_values_videos" : "pixel_values"].push_back(patches.flatten(0, 1));
    joined[is_video ? "video_grid_thw" : "image_grid_thw"].push_back(
        at::tensor({static_cast<int>(patches.size(0)), seen.height / 16, seen.width / 16}).unsqueeze(0));
    const h3::ImageFeatures& features = shown.emplace_back(model.features_of(inputs[index]));
    joined["vision_embeds"].push_back(features.embeddings);
    joined["deepstack_embeds"].push_back(at::stack(features.deepstack, 1));
  }
  if (spec.has_references())
    std::erase_if(joined, [](const auto& entry) { return entry.first.starts_with("keyframe"); });
  for (std::size_t part = 0; const Tensor& rows : model.input_rows(spec, inputs)) {
    joined[sequence.input_parts.at(part++).is_sound ? "initial_audio_rows" : "initial_video_rows"].push_back(rows);
  }
  for (auto& [stage, parts] : joined) {
    if (stages.contains(stage)) parts.push_back(stages.at(stage));
    stages[stage] = stage == "deepstack_embeds" ? at::cat(parts).transpose(0, 1) : at::cat(parts);
  }
  return shown;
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

Golden::Golden(const std::string& name)
    : stem_{name.starts_with("ref2va") ? reference_golden_path(name) : golden_path(name)},
      file_{stem_.string() + ".safetensors"} {
  const Json request = tensor::read_json(stem_.string() + ".json");
  spec_ = {.prompt = request.at("prompt"),
           .size = {request.at("width"), request.at("height")},
           .frames = request.at("num_frames"),
           .steps = request.at("num_inference_steps").get<int>() - 1,  // The reference counts noise levels.
           .seed = request.at("seed")};
  for (const auto& [end, frame_index] : {std::pair{"first_frame", 0}, std::pair{"last_frame", -1}}) {
    if (!request.contains(end)) continue;
    const Image image = decode_image(read_file(golden_path(request.at(end))));
    const Image fitted = spec_.inputs.empty() ? stretch(image, spec_.size) : cover(image, spec_.size);
    inputs_.insert(inputs_.end(), fitted.rgb.begin(), fitted.rgb.end());
    spec_.add_keyframe(keyframe_role(frame_index));
  }
  for (const Json& reference : request.value("references", Json{}))
    add_reference(stem_.parent_path() / reference.at("file"));
  for (const auto& [stage, entry] : request.at("tensors").items()) {
    entry.at("shape").get_to(shapes_[stage]);
    entry.at("step").get_to(steps_[stage]);
  }
}

void Golden::add_reference(const std::filesystem::path& file) {
  static const Parameters sizes = h3::Plan::of(for_references(on_cpu())).machine.input_sizes;
  const auto add = [&](MediaKind kind, const MediaShape& source) {
    const MediaShape shape = h3::family().references.shape(kind, source, spec_, sizes);
    return spec_.inputs.emplace_back(Input{InputRole::reference, kind, {.sha256 = file.filename()}, shape}).shape;
  };
  if (file.extension() == ".png") {
    const Image image = decode_image(read_file(file));
    std::ranges::copy(stretch(image, add(MediaKind::image, {image.size}).size).rgb, std::back_inserter(inputs_));
    return;
  }
  const Excerpt excerpt{spec_.format, spec_.frames};
  const Recording found = measure_recording(Content::of_file(file), excerpt);
  Descriptor decoded = unnamed_file();
  decode_recording(Content::of_file(file), excerpt, add(found.kind, found.shape), decoded);
  std::ranges::copy(Content{std::move(decoded)}.read(), std::back_inserter(inputs_));
}

double Golden::limit(const std::string& precision, const std::string& stage) const {
  return tensor::read_json(stem_.parent_path() / "tolerances.json").at(precision).at(stage.substr(0, stage.find('.')));
}

Stages Golden::run(h3::Model& model) const {
  const LatentShape shape = LatentShape::of(spec_);
  const auto schedule = h3::Schedule::shifted(spec_.steps, model.config.flow_shift, model.config.audio_flow_shift);
  const auto tokenized = h3::PromptTokens::of(spec_, Tokenizer::load(tiny_model() / "tokenizer"));
  const h3::Dit::Conditioning conditioning = model.condition(spec_, tokenized, inputs_, schedule, model.denoiser());
  const h3::Dit& dit = model.partition->dit;
  h3::Latents latents = model.noise(spec_);

  Stages stages{{"token_ids", at::tensor(tokenized.tokens)},
                {"initial_video_rows", latents.video},
                {"initial_audio_rows", latents.audio}};
  stages["text_embeds"] = model.text(tokenized, add_inputs(stages, model, spec_, inputs_, conditioning.sequence));
  stages["text_position_ids"] = at::tensor(tokenized.positions()).view({-1, 3}).t();
  stages["refined_text"] = dit.refine(stages["text_embeds"]);
  add_layout(stages, conditioning.sequence, schedule);

  for (int step = 0; step < schedule.steps(); ++step) {
    const h3::Latents velocity = dit.velocity(latents, conditioning, step);
    if (step == 0) stages.insert({{"video_velocity", velocity.video}, {"audio_velocity", velocity.audio}});
    latents = advance(latents, velocity, schedule, step);
  }
  const std::int64_t unused = shapes_.at("video_velocity").front() - shape.video_rows();
  stages["video_velocity"] = at::constant_pad_nd(stages["video_velocity"], {0, 0, unused, 0});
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
      CHECK(distance(got, want) <= limit(precision, stage));
      if (std::getenv("BACKLOT_SHOW_DISTANCES")) fmt::print("{} {} {:.1e}\n", precision, stage, distance(got, want));
    } else if (want.scalar_type() != at::kByte || stage == "keyframes" || stage.starts_with("reference_pixels")) {
      CHECK(got.to(want.scalar_type()).equal(want));
    } else if (precision == "float32") {
      CHECK(byte_difference(got, want) <= 1);
    } else {
      CHECK(distance(got, want) <= limit(precision, "video"));
    }
  }
}

}  // namespace backlot::test
