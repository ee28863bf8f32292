#include <sys/inotify.h>

#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/support/ranks/recorder.hpp"
#include "tests/workers/models/h3/adapters.hpp"
#include "tests/workers/models/h3/edited_model.hpp"
#include "tests/workers/models/h3/golden.hpp"
#include "workers/models/h3/h3.hpp"
#include "workers/text/tokenizer.hpp"

namespace backlot::test {
namespace {

namespace fs = std::filesystem;

/// The original layout, with FL2VA's weights as Ref2VA's too.
struct BothPartitions : EditedModel {
  BothPartitions() : EditedModel{tiny_original()} {
    fs::copy(root() / "FL2VA", root() / "Ref2VA", fs::copy_options::recursive);
    replace("Ref2VA/model_index.json", R"("fl2va")", R"("ref2va")");
  }
};

/// A small clip with a video that has sound, and an image.
struct SmallRequest {
  ClipSpec spec{.prompt = "<Video 1> and <Picture 1>",
                .size = {64, 32},
                .frames = 22,
                .steps = 2,
                .inputs = {{InputRole::reference, MediaKind::video, {.sha256 = "v"}, {{32, 64}, 25, 900, {32, 64}}},
                           {InputRole::reference, MediaKind::image, {.sha256 = "i"}, {{64, 64}, 1, 0, {96, 96}}}}};
  std::vector<std::uint8_t> bytes;

  SmallRequest() {
    for (const Input& input : spec.inputs) bytes.resize(bytes.size() + input.shape.bytes(2));
    for (int index = 0; auto& value : bytes) value = index++ % 61;  // As floats they are finite and small.
  }

  Recorder render(GenerationBackend& backend, std::span<const std::byte> resume = {}) const {
    Recorder recorder;
    recorder.resume_point_every = 1;
    backend.render(spec, bytes, resume, recorder);
    return recorder;
  }
};

}  // namespace

TEST_CASE("the audio encoder's projection averages as the reference's does") {
  const fs::path stem = reference_golden_path("audio_pre_block");
  const tensor::SafetensorsFile file{stem.string() + ".safetensors"};
  const auto source = tensor::stored_weights(stem);
  const tensor::Weights weights{*source, at::kCPU, at::kFloat};
  const h3::AudioProjection projection{weights / "pre_block", 128, 32, 2};
  const Tensor output = projection(tensor::view_of(file.at("input"), "input").unsqueeze(0))[0];
  CHECK(distance(output, tensor::view_of(file.at("output"), "output")) <= 1e-5);
}

TEST_CASE("the original layout gives what the diffusers one gives, from whichever folder is named") {
  const EditedModel diffusers;
  fs::remove_all(diffusers.root() / "transformer_ref");
  fs::rename(diffusers.root() / "transformer", diffusers.root() / "transformer_ref");
  const SmallRequest request;
  const Recorder wanted = request.render(*h3::load(for_references(on_cpu(diffusers.root())), {}));

  const BothPartitions original;
  const std::string folder = GENERATE("", "Ref2VA", "FL2VA");
  if (folder == "Ref2VA") fs::remove_all(original.root() / "FL2VA");
  for (const char* shared : {"text_encoder", "video_vae", "audio_vae", "tokenizer"}) {
    if (folder == "FL2VA") fs::remove_all(original.root() / "Ref2VA" / shared);
  }
  CHECK(request.render(*h3::load(for_references(on_cpu(original.root() / folder)), {})).pixels == wanted.pixels);
}

TEST_CASE("a model for references opens nothing of FL2VA's, and says what a checkpoint lacks") {
  const BothPartitions model;
  const int watcher = inotify_init1(IN_NONBLOCK);
  for (const char* part : {"transformer", "text_encoder", "audio_vae"}) {
    REQUIRE(inotify_add_watch(watcher, (model.root() / "FL2VA" / part).c_str(), IN_OPEN) >= 0);
  }
  h3::load(for_references(on_cpu(model.root())), {});
  std::array<char, 4096> events{};
  CHECK(read(watcher, events.data(), events.size()) < 0);
  close(watcher);

  CHECK_THAT(complaint(for_references(on_cpu(tiny_original()))), ContainsSubstring("ops/pull-model --profile h3-ref"));
  fs::copy(model.root() / "FL2VA/model_index.json", model.root() / "Ref2VA", fs::copy_options::overwrite_existing);
  CHECK_THAT(complaint(for_references(on_cpu(model.root()))), ContainsSubstring("must be \"ref2va\""));
}

TEST_CASE("each transformer refuses the other's clips") {
  const SmallRequest request;
  CHECK(error_of([&] { request.render(*h3::load(on_cpu(), {})); }).code.name() == "unsupported_task");
  Recorder recorder;
  const auto backend = h3::load(for_references(on_cpu()), {});
  CHECK(error_of([&] { backend->render(clip(), {}, {}, recorder); }).code.name() == "unsupported_task");
}

TEST_CASE("a backend that turns to the other partition is what a load would give") {
  const BothPartitions original;
  const bool differs = GENERATE(false, true);
  if (differs) original.overwrite("Ref2VA/audio_vae/model", "dec_in_proj.bias", 0, 8, 0);
  const EngineOptions plain = on_cpu(differs || GENERATE(true, false) ? original.root() : tiny_model());
  const SmallRequest request;
  const auto fresh = h3::load(for_references(plain), {});
  const auto turning = h3::load(plain, {});
  const std::string fingerprint = turning->capabilities().fingerprint;
  Recorder before;
  turning->render(clip(), {}, {}, before);

  CHECK(h3::Model::load(h3::Plan::of(plain), plain, {})
            ->can_turn(h3::Plan::of(plain), h3::Plan::of(for_references(plain))) == !differs);
  turning->turn_to(for_references(plain));
  CHECK(to_text(turning->capabilities()) == to_text(fresh->capabilities()));
  CHECK(turning->capabilities().fingerprint != fingerprint);
  CHECK(request.render(*turning).sound == request.render(*fresh).sound);

  turning->turn_to(plain);
  Recorder after;
  turning->render(clip(), {}, {}, after);
  CHECK(turning->capabilities().fingerprint == fingerprint);
  CHECK(after.pixels == before.pixels);
}

TEST_CASE("turning reads none of the shared parts again") {
  const EditedModel model;
  const auto backend = h3::load(on_cpu(model.root()), {});
  for (const auto& file : fs::directory_iterator{model.root() / "text_encoder"}) {
    if (file.path().extension() == ".safetensors") fs::remove(file);
  }
  backend->turn_to(for_references(on_cpu(model.root())));
  CHECK(SmallRequest{}.render(*backend).pixels ==
        SmallRequest{}.render(*h3::load(for_references(on_cpu()), {})).pixels);
}

TEST_CASE("references are encoded once, whatever the prompt and the seed") {
  const EngineOptions options = for_references(on_cpu());
  const auto model = h3::Model::load(h3::Plan::of(options), options, {});
  SmallRequest request;
  const auto video = [&] { return h3::InputMedia::of(request.spec, request.bytes).front(); };
  const Tensor latents = model->latents_of(video()).pictures;
  const Tensor features = model->features_of(video()).embeddings;

  request.spec.prompt = "another";
  request.spec.seed = 5;
  CHECK(model->latents_of(video()).pictures.is_same(latents));
  CHECK(model->features_of(video()).embeddings.is_same(features));

  request.bytes.front() = 255;
  CHECK_FALSE(model->latents_of(video()).pictures.equal(latents));
  CHECK_FALSE(model->features_of(video()).embeddings.equal(features));
}

TEST_CASE("a render with references resumes exactly, and only with the same references") {
  const auto backend = h3::load(for_references(on_cpu()), {});
  SmallRequest request;
  const Recorder whole = request.render(*backend);
  CHECK(request.render(*h3::load(for_references(on_cpu()), {}), whole.resume_points.at(1)).pixels == whole.pixels);

  request.spec.inputs.front().start_seconds = 1;
  CHECK(error_of([&] { request.render(*backend, whole.resume_points.at(1)); }).code.name() == "bad_resume");
}

TEST_CASE("the rows that the API counts for references are those of the sequence") {
  const Golden golden{GENERATE("ref2va_images", "ref2va_mix")};
  const Tokenizer tokenizer = Tokenizer::load(tiny_model() / "tokenizer");
  std::int64_t rows = h3::family().work(golden.spec()).rows;
  for (const std::string& text : h3::family().texts(golden.spec())) rows += std::ssize(tokenizer.encode(text));
  CHECK(rows == golden["token_tags"].size(0));
}

TEST_CASE("references are presented in the release's tokens as the reference presents them", "[release]") {
  const auto folder = release_path("tokenizer");
  if (!folder) return;
  const Tokenizer tokenizer = Tokenizer::load(*folder);
  std::istringstream lines{read_file(reference_golden_path("geometry.jsonl"))};
  for (std::string line; std::getline(lines, line);) {
    const Json row = Json::parse(line);
    if (row["kind"] != "presentation") continue;
    ClipSpec spec{.prompt = row["prompt"]};
    for (const char letter : row["references"].get<std::string>()) {
      const MediaKind kind = letter == 'i' ? MediaKind::image : letter == 'a' ? MediaKind::audio : MediaKind::video;
      const Size seen{32 * row[letter == 'i' ? "image_tokens" : "block_tokens"].get<int>(), 32};
      spec.inputs.push_back({InputRole::reference,
                             kind,
                             {},
                             {.frames = row["frames_at_24"], .samples = letter == 'a' || letter == 's', .seen = seen}});
    }
    CAPTURE(line);
    CHECK(Json(h3::PromptTokens::of(spec, tokenizer).tokens) == row["expect"]["token_ids"]);
  }
}

}  // namespace backlot::test
