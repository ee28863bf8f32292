#include <sstream>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv3d.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/replication_pad3d.h>
#include <fmt/ranges.h>

#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/workers/models/ltx2/layouts.hpp"
#include "tests/workers/models/ltx2/tiny.hpp"
#include "workers/engine/survey.hpp"
#include "workers/models/ltx2/ltx2.hpp"
#include "workers/models/ltx2/sampler.hpp"

namespace backlot::test {
namespace {

Tensor drawn(at::IntArrayRef shape) { return at::randn(shape, at::detail::createCPUGenerator(1)); }

/// Every tensor that a load of these sizes asks for, by its part's folder.
std::map<std::string, tensor::Tally> asked_for(const ltx2::ModelConfig& config) {
  const std::array folders{"text_encoder",     "connectors", "transformer", "vae",
                           "latent_upsampler", "audio_vae",  "vocoder"};
  std::map<std::string, tensor::Tally> tallies;
  ltx2::Sources sources;
  for (std::size_t part = 0; part < folders.size(); ++part)
    *sources.all()[part] = tallied_weights(nullptr, tallies[folders[part]]);
  const ltx2::Model dry{config, sources, {{0, {-1}}, at::kMeta}, {tensor::Precision::bf16}};
  return tallies;
}

const char* fewest_attention_bits() { return have_hopper() ? "int8" : "auto"; }

/// Two blocks and a VAE at the release's widths, which are what the tuned kernels take.
std::unique_ptr<ltx2::Model> wide_model(const std::string& precision, const std::string& attention,
                                        const Placement& placement = {}) {
  EngineOptions options = ltx2_on("cuda", precision);
  options.synthetic_weights = true;
  options.parameters.set("attention_precision", attention);
  ltx2::Plan plan = ltx2::Plan::of(options);
  plan.config.dit.layers = 2;
  plan.config.text.vocabulary = 16;
  plan.config.text.is_global = {false, true};
  plan.config.connectors.video.layers = plan.config.connectors.audio.layers = 1;
  return load_model(plan, placement);
}

/// The velocities of a clip with held rows at both stages' first steps, and the pictures of fixed latents.
std::map<std::string, Tensor> wide_results(const ltx2::Model& model) {
  ClipSpec spec{.size = {1024, 576}, .frames = 65, .steps = 1, .format = ltx2::media_format, .canvas_multiple = 64};
  spec.add_tail(9);
  ltx2::Sampler sampler{
      model,
      model.dit,
      spec,
      {{2, 5, 7}, {}, (drawn({9, 576, 1024, 3}) * 30 + 128).clamp(0, 255).to(at::kByte), drawn({51, 128})}};
  std::map<std::string, Tensor> results;
  for (int step = 0; step < 2; ++step) {
    sampler.begin(step);
    const auto [video, audio] = sampler.runs(step);
    results["video " + std::to_string(step)] = video.plain;
    results["audio " + std::to_string(step)] = audio.plain;
    sampler.step(step);
  }
  const Tensor pictures = decode_to_rgb(model, drawn({6, 5, 9, 128}).to(model.group.device()));
  if (pictures.defined()) results["pictures"] = pictures - 0.5;
  return results;
}

void check_wide(const std::map<std::string, Tensor>& got, const std::map<std::string, Tensor>& wanted,
                const std::string& precision) {
  for (const auto& entry : got) {
    const double error = distance(entry.second, wanted.at(entry.first));
    CAPTURE(entry.first, precision);
    CHECK(error < (precision == "fp8" ? 0.04 : 0.015));
  }
}

}  // namespace

TEST_CASE("a running convolution gives what one over the whole video does, however its frames come") {
  const ltx2::VoxelLayer layer{tensor::VoxelKernel::of(drawn({5, 4, 3, 3, 3})), drawn({5})};
  const Tensor video = drawn({7, 3, 4, 4});
  const bool causal = GENERATE(false, true);
  const auto runs =
      GENERATE(values<std::vector<std::int64_t>>({{7}, {1, 1, 1, 1, 1, 1, 1}, {0, 1, 0, 4, 2, 0}, {6, 1}}));

  ltx2::RunningConvolution running{layer, ltx2::RunningConvolution::Input::as_it_is, {.causal = causal}};
  std::vector<Tensor> results;
  for (const Tensor& run : video.split_with_sizes(runs))
    results.push_back(running.push({run}, results.size() + 1 == runs.size()).values);

  const Tensor padded = at::replication_pad3d(video.movedim(3, 0), {0, 0, 0, 0, causal ? 2 : 1, causal ? 0 : 1});
  CHECK(distance(at::cat(results), at::conv3d(padded, layer.kernel.weight, {}, 1, {0, 1, 1}).movedim(0, 3)) < 1e-6);
}

TEST_CASE("a convolution in bands is nearer to float32 than one in bf16, with weights of any size") {
  const ltx2::Surroundings surroundings{.mirrors = GENERATE(false, true)};
  const Tensor weight = (drawn({16, 16, 3, 3, 3}) * GENERATE(1e-7, 1e5)).to(at::kBFloat16);
  const Tensor video = drawn({3, 8, 5, 16}).to(at::kBFloat16);
  const auto result = [&](const tensor::VoxelKernel& for_bands, const Tensor& x) {
    const ltx2::VoxelLayer layer{tensor::VoxelKernel::of(weight), weight.new_zeros({16}, at::kFloat), for_bands};
    const tensor::VoxelSum sum =
        ltx2::RunningConvolution{layer, ltx2::RunningConvolution::Input::activated, surroundings}.push({x}, true);
    Tensor wide = video.to(at::kFloat);
    settle_voxels(sum, {}, {}, wide);
    return wide;
  };
  const Tensor wanted = result({}, video.to(at::kFloat));

  CHECK(distance(result(tensor::VoxelKernel::for_bands(weight), video), wanted) <
        distance(result({}, video), wanted) / 2);
}

TEST_CASE("a long clip is decoded in runs of frames, with no seam between them") {
  const TempDir folder;
  const auto model = load_model(
      ltx2::Plan::of(ltx2_on("cpu", "float32", GENERATE(false, true) ? write_ltx_2_0(folder.path()) : tiny_ltx2())));
  // A frame depends on few latents around it. These repeat every five, so away from the ends the frames do every 40.
  const Tensor latents = drawn({5, 2, 2, model->config.video.channels}).repeat({9, 1, 1, 1});

  const Tensor frames = decode_to_rgb(*model, latents);

  REQUIRE(frames.size(0) == 44 * 8 + 1);
  CHECK(distance(frames.slice(0, 96, 216), frames.slice(0, 136, 256)) < 1e-6);
  CHECK(distance(frames.slice(0, 96, 216), frames.slice(0, 104, 224)) > 1e-2);
  ltx2::ClipDecoder decoder{model->decoder, model->group, latents};
  while (!decoder.finished()) CHECK(decoder.next().at(0).source.frames.count <= 24);
}

TEST_CASE("Gemma gives the same with its layers on the host, and a local layer sees only its window") {
  const ltx2::Plan plan = ltx2::Plan::of(ltx2_on("cpu"));
  const ltx2::Sources sources = ltx2::Sources::of(plan, at::kCPU);
  const auto states = [&](const ltx2::GemmaConfig& config, const ltx2::Tokens& tokens,
                          std::int64_t room = ltx2::Gemma::no_limit) {
    return ltx2::Gemma{{*sources.text, at::kCPU, at::kFloat}, config, room}(tokens);
  };
  ltx2::GemmaConfig config = plan.config.text;
  CHECK(states(config, {2, 40, 50}, 0).equal(states(config, {2, 40, 50})));

  config.window = 2;
  const Tensor change = (states(config, {2, 40, 50}) - states(config, {3, 40, 50})).abs().amax(2);
  CHECK(change[1][1].item<float>() > 0);
  CHECK(change[2][1].item<float>() == 0);
}

TEST_CASE("LTX-2.0's sound is brought to 48 kHz with its samples kept") {
  const TempDir folder;
  const auto model = load_model(ltx2::Plan::of(ltx2_on("cpu", "float32", write_ltx_2_0(folder.path()))));
  const Tensor spectrogram = model->audio(drawn({5, 16}));
  const Tensor own = model->vocoder.at_own_rate(spectrogram);
  const Tensor doubled = model->vocoder(spectrogram);
  REQUIRE(doubled.size(1) == 480 * 17);
  CHECK(distance(doubled.slice(1, 0, {}, 2), own) < 0.02);
}

TEST_CASE("doctor's look at LTX-2 finds every tensor, and one that is missing") {
  const Diagnosis whole = ltx2::diagnose(ltx2_on("cpu"));
  REQUIRE(!whole.fault);
  int asked = 0;
  for (const auto& part : asked_for(ltx2::Plan::of(ltx2_on("cpu")).config)) asked += part.second.tensors();
  CHECK(whole.tensors == asked);
  CHECK((whole.rank_bytes > 0 && whole.movable_bytes > 0 && whole.facts.at("toy") == "random"));
  CHECK(whole.group_sizes == std::vector{1, 2, 4});

  const TempDir folder;
  std::filesystem::copy(tiny_ltx2(), folder / "model", std::filesystem::copy_options::recursive);
  std::filesystem::remove(folder / "model/transformer/diffusion_pytorch_model-00002-of-00002.safetensors");
  CHECK_THAT(ltx2::diagnose(ltx2_on("cpu", "float32", folder / "model")).fault.value().message,
             ContainsSubstring("00002-of-00002"));
}

TEST_CASE("LTX-2's loader asks for just the tensors that the release has", "[release]") {
  const auto root = ltx2_release();
  if (!root) return;
  auto asked = asked_for({});
  std::istringstream table{read_file(*root / "tensors.tsv")};
  std::string folder, name, dtype, shape, original;
  for (std::getline(table, folder); table >> folder >> name >> dtype >> shape >> original;) {
    const bool is_spare = folder == "text_encoder" ? !name.starts_with("language_model.")
                                                   : (folder == "audio_vae" && name.starts_with("encoder.")) ||
                                                         name.ends_with("inverse_basis");
    const auto found = asked.at(folder).shapes.extract(name);
    CAPTURE(folder, name);
    REQUIRE(found.empty() == is_spare);
    if (found) REQUIRE(fmt::format("{}", fmt::join(found.mapped(), ",")) == shape);
  }
  for (const auto& part : asked) CHECK(part.second.shapes.empty());
}

TEST_CASE("at the release's widths, LTX-2 stays near float32 in every precision", "[gpu]") {
  if (!have_kernels()) return;
  const auto wanted = wide_results(*wide_model("float32", "auto"));
  for (const auto& [precision, attention] :
       {std::pair{"bf16", "auto"}, {"fp8", "auto"}, {"int8", fewest_attention_bits()}}) {
    check_wide(wide_results(*wide_model(precision, attention)), wanted, precision);
  }
  tensor::trim_gpu_memory(tensor::device_of(0));  // Or five copies would not fit in 80 GB.
  CHECK(on_rank_processes(4, "one NCCL rank of LTX-2 at the release's widths") == 0);
}

TEST_CASE("one NCCL rank of LTX-2 at the release's widths", "[.]") {
  const auto wanted = wide_results(*wide_model("float32", "auto"));
  const std::string precision = GENERATE("bf16", "int8");
  const auto model =
      wide_model(precision, precision == "int8" ? fewest_attention_bits() : "auto", inherited_placement());
  check_wide(wide_results(*model), wanted, precision);
  model->group.mesh().poll(0);
}

}  // namespace backlot::test
