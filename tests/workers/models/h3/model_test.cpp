#include <set>
#include <sstream>

#include <ATen/DeviceAccelerator.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>

#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/support/ranks/recorder.hpp"
#include "tests/workers/models/h3/edited_model.hpp"
#include "tests/workers/models/h3/golden.hpp"
#include "tests/workers/models/h3/tiny.hpp"
#include "workers/models/h3/clip.hpp"
#include "workers/models/h3/h3.hpp"

namespace backlot::test {
namespace {

namespace fs = std::filesystem;
using namespace h3;

tensor::Group group_of(const Placement& placement, at::Device device) {
  return {{placement.rank, placement.peers}, device};
}

/// One folder of the release's table of tensors. It hands out shapes without data, and strikes off what is read.
class ListedWeights final : public tensor::WeightSource {
public:
  ListedWeights(const fs::path& release, const fs::path& stem, std::set<std::string>& unread)
      : folder_{stem.parent_path().lexically_relative(release)}, unread_{&unread} {
    // The two layouts have the same text encoder and audio weights, which the table lists once.
    if (folder_.ends_with("text_encoder") || folder_.ends_with("audio_vae")) folder_ = stem.parent_path().filename();
    std::istringstream table{read_file(release / "tensors.tsv")};
    for (std::string folder, name, dtype, shape; table >> folder >> name >> dtype >> shape;) {
      if (folder != folder_) continue;
      Json::parse("[" + shape + "]").get_to(shapes_[name]);
      unread.insert(label(name));
    }
    if (const fs::path index = stem.string() + ".safetensors.index.json"; fs::exists(index)) {
      shards_ = tensor::read_json(index).at("weight_map");
    }
  }

  bool has(const std::string& name) override { return shapes_.contains(name); }

  Tensor read(const std::string& name, at::IntArrayRef shape, tensor::Home /*home*/) override {
    CAPTURE(folder_, name);
    REQUIRE(shapes_.contains(name));
    REQUIRE(shapes_.at(name) == shape.vec());
    REQUIRE((shards_.is_null() || shards_.contains(name)));
    unread_->erase(label(name));
    return at::empty(shape, at::kMeta);
  }

  std::string fingerprint() const override { return ""; }

private:
  std::string label(const std::string& name) const { return folder_ + " " + name; }

  std::string folder_;
  std::set<std::string>* unread_;
  std::map<std::string, std::vector<std::int64_t>> shapes_;
  Json shards_;
};

/// Tensors that only training would use, and the text encoder's layers after the fiftieth.
bool is_spare(const std::string& name) {
  const std::string layers = "language_model.layers.";
  if (const std::size_t at = name.find(layers); at != std::string::npos)
    return std::stoi(name.substr(at + layers.size())) >= 50;
  const std::array parts{" lm_head.",   "language_model.norm.", ".zero_k_bias",
                         " logs_proj.", ".mask_token",          " rope.inv_freq"};
  return std::ranges::any_of(parts, [&](const char* part) { return name.find(part) != std::string::npos; });
}

/// No size here is the small checkpoint's. Eight ranks get three of the DiT's heads each, which makes unequal waves,
/// and must share the text encoder's key heads.
ModelConfig awkward_config() {
  return {.text = {.vocabulary = 50,
                   .width = 24,
                   .ffn_width = 44,
                   .heads = 8,
                   .key_heads = 2,
                   .head_size = 8,
                   .rope_sections = {2, 1, 1}},
          .vision = {.layers = 2, .width = 8, .ffn_width = 12, .heads = 1, .position_side = 5, .deepstack_layers = {0}},
          .dit = {.layers = 3,
                  .refiner_layers = 1,
                  .width = 40,
                  .ffn_width = 56,
                  .heads = 24,
                  .head_size = 16,
                  .text_width = 24,
                  .video_channels = 6,
                  .audio_channels = 10,
                  .time_features = 16,
                  .time_hidden_width = 20,
                  .time_width = 12,
                  .rope_frequencies = 2},
          .video = {.latents = LatentStatistics::standard(6),
                    .layers = 1,
                    .heads = 1,
                    .head_size = 16,
                    .registers = 2,
                    .encoder = {.widths = {4, 6, 6, 10}, .strides = {2, 2, 2, 2}, .blocks_per_level = 1, .groups = 2}},
          .audio = {.latents = LatentStatistics::standard(10),
                    .input_width = 12,
                    .width = 16,
                    .rates = {8, 10, 10},
                    .kernels = {16, 20, 20},
                    .branch_kernels = {5},
                    .branch_dilations = {{1, 2}}}};
}

std::unique_ptr<Model> awkward_model(const Placement& placement) {
  const at::Device cpu = tensor::open_device(std::nullopt, 1);
  return std::make_unique<Model>(awkward_config(), Sources::random(cpu), group_of(placement, cpu), Precisions{});
}

Stages render_awkwardly(const Placement& placement) {
  const auto model = awkward_model(placement);
  const ClipSpec spec = with_keyframes({.size = {288, 32}, .frames = 39, .seed = 1});
  const LatentShape shape = LatentShape::of(spec);
  const auto schedule = Schedule::shifted(2, 12, 3);
  const Size grid{vision_size(spec.size).width / 32, vision_size(spec.size).height / 32};
  const int image = grid.width * grid.height;
  PromptTokens tokenized{std::vector<std::int32_t>(2 * image + 9), {{{2, image}, grid}, {{image + 5, image}, grid}}};
  for (int index = 0; auto& token : tokenized.tokens) token = index++ % 50;
  std::vector<std::uint8_t> pixels(2 * rgb_bytes(spec.size));
  for (int index = 0; auto& value : pixels) value = index++ % 251;
  const std::vector<InputMedia> images = InputMedia::of(spec, pixels);

  const Dit::Conditioning conditioning = model->condition(spec, tokenized, pixels, schedule, model->denoiser());
  invariant(conditioning.sequence.rows() % 2 == 1, "the rows divide by no group size");
  Latents latents = model->noise(spec);
  for (const int step : {0, 1})
    latents = advance(latents, model->partition->dit.velocity(latents, conditioning, step), schedule, step);
  return {{"text", model->text(tokenized, {model->features_of(images[0]), model->features_of(images[1])})},
          {"keyframes", model->latents_of(images[1]).pictures},
          {"latents", latents.video},
          {"audio", model->audio(audio_of(latents))},
          {"video", decode_to_rgb(model->video, model->group, video_of(latents, shape))}};
}

void check_delivered_clip(const EngineOptions& options) {
  const Golden golden{"t2va_small"};
  Recorder recorder;
  h3::load(options, {})->render(golden.spec(), {}, {}, recorder);

  const auto rgb = (golden["frames"].to(at::kFloat) / 255).unbind(3);
  const Tensor luma = 0.2126 * rgb[0] + 0.7152 * rgb[1] + 0.0722 * rgb[2];
  const auto halved = [](const Tensor& plane) { return plane.view({-1, 32, 2, 48, 2}).mean({2, 4}); };
  const std::array want{16 + 219 * luma, 128 + 224 * halved(rgb[2] - luma) / 1.8556,
                        128 + 224 * halved(rgb[0] - luma) / 1.5748};
  const Tensor frames = at::tensor(recorder.pixels).view({124, -1}).index_select(0, golden["frame_indices"]);
  const auto got = frames.split_with_sizes({96 * 64, 48 * 32, 48 * 32}, 1);
  for (int plane = 0; plane < 3; ++plane) CHECK(byte_difference(got[plane], want[plane].flatten(1).round()) <= 1);
  CHECK(distance(at::tensor(recorder.sound).view({2, -1}), golden["audio"]) <= tolerance("float32", "audio"));
}

}  // namespace

TEST_CASE("the text encoder gives the same, however many of its layers stay on the host") {
  const Plan plan = Plan::of(on_cpu());
  const PromptTokens prompt{{5, 80, 300, 7}};
  const auto encode = [&](std::int64_t room) {
    std::pair<Tensor, std::int64_t> of_last_rank;
    on_ranks(2, [&](const Placement& placement) {
      const tensor::Group group = group_of(placement, at::kCPU);
      // The files are closed by the time that it runs.
      const TextEncoder encoder{{*Sources::stored(plan.checkpoint, plan.config).text, at::kCPU, at::kBFloat16},
                                plan.config.text,
                                group,
                                room};
      const Tensor rows = encoder(prompt);
      if (placement.rank == 1) of_last_rank = {rows, encoder.weight_bytes()};
    });
    return of_last_rank;
  };
  const auto [wanted, all_bytes] = encode(TextEncoder::no_limit);
  for (const auto& [room, layers] : {std::pair<std::int64_t, int>{all_bytes / 2 - 1, 24}, {-1, 0}}) {
    const auto [got, bytes] = encode(room);
    CHECK(got.equal(wanted));
    CHECK(bytes == all_bytes / TextConfig::layers * layers);
  }
}

TEST_CASE("the memory that is planned for any clip fits all the rows, and less fits fewer") {
  const int ranks = GENERATE(1, 4);
  const WorkingMemory working = WorkingMemory::of(ModelConfig{}, GENERATE(false, true), 2, ranks);
  CHECK(working.rows_that_fit(working.for_any_clip(ranks), ranks) == WorkingMemory::row_ceiling);
  CHECK(working.rows_that_fit(working.for_any_clip(ranks) - 1, ranks) == WorkingMemory::row_ceiling - ranks);
  CHECK(working.rows_that_fit(working.caches / 2, ranks) == 0);
}

TEST_CASE("the loader asks for just the tensors that the release has", "[release]") {
  const auto table = release_path("tensors.tsv");
  if (!table) return;
  const TempDir folder;
  const fs::path release = folder / "release";
  for (const auto& file : fs::recursive_directory_iterator{table->parent_path()}) {
    const fs::path link = release / file.path().lexically_relative(table->parent_path());
    fs::create_directories(link.parent_path());
    if (file.is_regular_file()) fs::create_symlink(fs::absolute(file), link);
  }
  // The layouts have the same text encoder, which a copy of the release may hold only once.
  if (!fs::exists(release / "FL2VA/text_encoder"))
    fs::create_directory_symlink("../text_encoder", release / "FL2VA/text_encoder");
  Checkpoint checkpoint =
      GENERATE(true, false) ? Checkpoint{release} : Checkpoint{release / "FL2VA", h3::Layout::original};
  // Ref2VA's transformer has the names and shapes of FL2VA's, and its encoders are all that it reads besides.
  checkpoint.reference_transformer = checkpoint.transformer();
  CHECK(read_reference_sizes(checkpoint).as_parameters() == ReferenceSizes{}.as_parameters());
  ModelConfig config = read_config(checkpoint);
  std::set<std::string> unread;
  const auto open = [&](const fs::path& stem) { return std::make_unique<ListedWeights>(release, stem, unread); };

  const Model model{config, Sources::stored(checkpoint, config, open), group_of({}, at::kMeta), {Precision::bf16}};

  CHECK(model.text.weight_bytes() / 100'000'000 == 487);
  std::erase_if(unread, is_spare);
  CAPTURE(unread);
  CHECK(unread.empty());

  // Synthetic weights have these very sizes.
  for (LatentStatistics* latents : {&config.video.latents, &config.audio.latents}) {
    *latents = LatentStatistics::standard(static_cast<int>(latents->channels()));
  }
  CHECK(to_text(config) == to_text(ModelConfig{}));
}

TEST_CASE("eight ranks give one rank's result on a synthetic model") {
  const Stages alone = render_awkwardly({});
  std::vector<Stages> together(GENERATE(2, 8));

  on_ranks(static_cast<int>(together.size()),
           [&](const Placement& placement) { together[placement.rank] = render_awkwardly(placement); });

  for (const auto& entry : alone) {
    CAPTURE(entry.first);
    CHECK(entry.second.std().item<double>() > 0.01);
    CHECK(distance(together.front().at(entry.first), entry.second) < 1e-5);
  }
}

TEST_CASE("each rank holds only its shard of the text encoder, and decodes its share of the tiles") {
  const EngineOptions options = on_cpu();
  const std::int64_t whole = Model::load(Plan::of(options), options, {})->text.weight_bytes();
  std::vector<std::int64_t> bytes(4);
  std::vector<std::int64_t> tiles(4);

  on_ranks(4, [&](const Placement& placement) {
    const auto model = Model::load(Plan::of(options), options, placement);
    const ClipSpec one_tile{.size = {32, 32}, .frames = 124};
    ClipDecoder clip{model->video, model->group, video_of(model->noise(one_tile), LatentShape::of(one_tile))};
    for (int chunk = 0; chunk < clip.chunks(); ++chunk) clip.next();
    bytes[placement.rank] = model->text.weight_bytes();
    tiles[placement.rank] = clip.tiles_decoded();
  });

  CHECK(bytes == std::vector(4, whole / 4));
  CHECK(tiles == std::vector<std::int64_t>{2, 2, 2, 1});
}

TEST_CASE("rank 0 decodes fewer tiles if it begins with the sound, and the frames are the same") {
  const EngineOptions options = on_cpu();
  const auto model = Model::load(Plan::of(options), options, {});
  const ClipSpec spec{.size = {32, 1408}, .frames = 124};  // Seven chunks of seven tiles.
  const Tensor latents = video_of(model->noise(spec), LatentShape::of(spec));
  const auto decode = [&](ClipDecoder::Rank0 rank_0) {
    std::vector<std::int64_t> tiles(2);
    std::vector<Tensor> frames;
    on_ranks(2, [&](const Placement& placement) {
      const tensor::Group group = group_of(placement, at::kCPU);
      ClipDecoder clip{model->video, group, latents, rank_0};
      for (int chunk = 0; chunk < 2; ++chunk) {
        for (const tensor::Blend& blend : clip.next()) frames.push_back(tensor::plain::blend_to_rgb(blend));
      }
      tiles[placement.rank] = clip.tiles_decoded();
    });
    return std::pair{tiles, at::cat(frames)};
  };

  const auto [even_tiles, even_frames] = decode(ClipDecoder::Rank0::is_free);
  const auto [tiles, frames] = decode(ClipDecoder::Rank0::begins_with_sound);

  CHECK(even_tiles == std::vector<std::int64_t>{8, 8});
  CHECK(tiles == std::vector<std::int64_t>{7, 9});  // The sound is worth two.
  CHECK(distance(frames, even_frames) < 1e-6);      // Some CPUs round a product by its number of rows.
}

TEST_CASE("the warm-up's clip has every rank decode a tile") {
  const EngineOptions options = on_cpu();
  const auto model = Model::load(Plan::of(options), options, {});
  std::vector<std::int64_t> tiles(GENERATE(1, 2, 4, 8));

  on_ranks(static_cast<int>(tiles.size()), [&](const Placement& placement) {
    const tensor::Group group = group_of(placement, at::kCPU);
    const ClipSpec spec = warm_up_clip(group, 1);
    ClipDecoder clip{model->video, group, video_of(model->noise(spec), LatentShape::of(spec)),
                     ClipDecoder::Rank0::begins_with_sound};
    while (!clip.finished()) clip.next();
    tiles[placement.rank] = clip.tiles_decoded();
  });

  CHECK(tiles == std::vector<std::int64_t>(tiles.size(), 1));
}

TEST_CASE("modulation tables are kept within a budget, least recently used out") {
  const tensor::Group alone = group_of({}, at::kCPU);
  const Sources sources = Sources::random(at::kCPU);
  const tensor::Weights weights{*sources.dit, at::kCPU, at::kFloat};
  const auto schedule = [](double shift, int steps = 4) { return Schedule::shifted(steps, shift, 3); };
  const std::int64_t one_table = AdaLn{weights, awkward_config().dit, alone}.table(schedule(1)).bytes();
  AdaLn ada_ln{weights, awkward_config().dit, alone, 2 * one_table};
  const auto blocks = [&](const Schedule& of) { return ada_ln.table(of).blocks; };

  const Tensor first = blocks(schedule(1));
  const Tensor second = blocks(schedule(2));
  CHECK(blocks(schedule(1)).is_same(first));
  blocks(schedule(3));
  CHECK(blocks(schedule(1)).is_same(first));
  CHECK_FALSE(blocks(schedule(2)).is_same(second));
  CHECK(blocks(schedule(2)).equal(second));

  const Tensor over_budget = blocks(schedule(1, 20));
  CHECK(blocks(schedule(1, 20)).is_same(over_budget));
}

TEST_CASE("a repeated prompt is not encoded again, unless its keyframes differ or a rank has lost it") {
  const PromptTokens prompt{{1, 2, 3}};
  const PromptTokens with_image{std::vector<std::int32_t>(68, 1), {{{2, 64}, {8, 8}}}};
  ClipSpec spec{.size = {32, 32}};
  spec.add_keyframe(InputRole::first_frame);
  std::vector<std::vector<bool>> reused(2);
  std::vector<int> equal(2);

  on_ranks(2, [&](const Placement& placement) {
    const auto model = awkward_model(placement);
    const auto text = [&](const PromptTokens& tokens) { return model->refined_text(tokens, {}, model->denoiser()); };
    const auto beside = [&](std::uint8_t grey) {
      const std::vector pixels(rgb_bytes(spec.size), grey);
      return model->refined_text(with_image, InputMedia::of(spec, pixels), model->denoiser());
    };
    const Tensor first = text(prompt);
    const Tensor dark = beside(10);
    reused[placement.rank] = {text(prompt).is_same(first), text({{1, 23}}).is_same(first), beside(10).is_same(dark),
                              beside(200).equal(dark)};
    if (placement.rank == 1) model->encoded = {};
    const Tensor again = text(prompt);
    reused[placement.rank].push_back(again.is_same(first));
    equal[placement.rank] = again.equal(first);
  });

  CHECK(reused == std::vector(2, std::vector{true, false, true, false, false}));
  CHECK(equal == std::vector{1, 1});
}

TEST_CASE("the backend delivers the reference's pictures as BT.709, and its sound") { check_delivered_clip(on_cpu()); }

TEST_CASE("the backend delivers the reference's sound for a clip with a keyframe") {
  const Golden golden{"fl2va_last"};
  Recorder recorder;
  recorder.stop_after = "audio";
  h3::load(on_cpu(), {})->render(golden.spec(), golden.inputs(), {}, recorder);
  const Tensor sound = golden.thinned("audio", at::tensor(recorder.sound).view({2, -1}));
  CHECK(distance(sound, golden["audio"]) <= tolerance("float32", "audio"));
}

TEST_CASE("on a GPU the backend delivers the reference's pictures and sound", "[gpu]") {
  if (have_gpu()) check_delivered_clip(on_gpu(tiny_model(), "float32"));
}

TEST_CASE("a load that fails gives the GPU's memory back", "[gpu]") {
  if (!have_gpu()) return;
  const EditedModel model;
  model.replace("audio_vae/diffusion_pytorch_model.safetensors", "conv_post.weight_v", "conv_post.xxxxxxxx");
  const at::Device gpu = tensor::open_device(0, 1);
  tensor::trim_gpu_memory(gpu);
  const auto reserved = [] { return at::accelerator::getDeviceStats(0).reserved_bytes[0].current; };
  const std::int64_t before = reserved();

  CHECK(error_of([&] { h3::load(on_gpu(model.root()), {}); }).code.name() == "bad_checkpoint");

  CHECK(reserved() == before);
}

TEST_CASE("a seed of 2^63 or more gives the noise that it gives in torch") {
  // After torch.manual_seed: the first of randn(24, 7, 2, 4), and then the last of randn(74, 32).
  const auto [seed, first, last] =
      GENERATE(table<std::uint64_t, double, double>({{9223372036854775808U, -1.1258398, -0.0909965},
                                                     {9223372036854788153U, -1.4798077, 0.6333517},
                                                     {18446744073709551615U, -2.6642976, -0.0169486}}));
  const auto model = Model::load(Plan::of(on_cpu()), on_cpu(), {});

  const auto noise = model->noise({.size = {64, 32}, .frames = 22, .seed = seed});

  CHECK(std::abs(noise.video[0][0].item<double>() - first) < 1e-5);
  CHECK(std::abs(noise.audio[73][31].item<double>() - last) < 1e-5);
}

}  // namespace backlot::test
