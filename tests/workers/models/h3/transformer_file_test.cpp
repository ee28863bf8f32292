#include "workers/models/h3/transformer_file.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros.h>
#include <fmt/core.h>

#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/support/ranks/scoped_variable.hpp"
#include "tests/workers/models/h3/adapters.hpp"
#include "tests/workers/models/h3/comfy_file.hpp"
#include "tests/workers/models/h3/edited_model.hpp"
#include "tests/workers/models/h3/golden.hpp"
#include "tests/workers/models/h3/lora_folder.hpp"
#include "workers/models/h3/diagnosis.hpp"
#include "workers/models/h3/h3.hpp"

namespace backlot::test {
namespace {

namespace fs = std::filesystem;

/// Of the thinned latents, from those of tests/fixtures/h3/comfyui/make.py.
double distance_from_peer(const std::string& form, const Tensor& latents) {
  const TensorFile golden = TensorFile::read(source_path("tests/fixtures/h3/comfyui/golden.safetensors"));
  const double off = distance(latents.slice(0, 0, {}, 4), golden.tensors.at(form));
  if (std::getenv("BACKLOT_SHOW_DISTANCES")) fmt::print("{} {:.1e}\n", form, off);
  return off;
}

/// So few points that the way of interpolating shows.
TensorFile coarsely_pruned() { return pruned(stacked_file(), 9); }

/// Takes out the weights of every transformer, or their folders.
void remove_transformers(const fs::path& root, bool whole_folders) {
  for (const char* folder : {"transformer", "transformer_ref", "FL2VA/transformer"}) {
    if (whole_folders) fs::remove_all(root / folder);
    if (!fs::exists(root / folder)) continue;
    for (const auto& file : fs::directory_iterator{root / folder}) {
      if (file.path().extension() == ".safetensors") fs::remove(file);
    }
  }
}

}  // namespace

TEST_CASE("each of ComfyUI's forms gives what diffusers or SGLang gives from the same file") {
  const TempDir temporary;
  const char* const kept = std::getenv("BACKLOT_KEEP_FILES");
  // SGLang has no rotation as short as the small model's AdaLN would need. The next test has that.
  TensorFile int8 = in_int8(without_keys(stacked_file(), "adaln_proj"));
  int8.tensors.merge(stacked_file().tensors);
  std::map<std::string, fs::path> paths;
  for (const auto& [form, file] : std::map<std::string, TensorFile>{{"bf16", stacked_file()},
                                                                    {"pruned", coarsely_pruned()},
                                                                    {"int8", int8},
                                                                    {"pruned_int8", in_int8(coarsely_pruned())}}) {
    paths[form] = file.write((kept ? fs::path{kept} : temporary.path()) / (form + ".safetensors"));
  }

  const auto off = [&](const std::string& form, const char* precision, const std::string& golden) {
    return distance_from_peer(golden, final_latents(with_file(paths.at(form), on_cpu(tiny_model(), precision))));
  };
  for (const auto& [form, path] : paths) {
    CAPTURE(form);
    CHECK(off(form, "float32", form) <= tolerance("float32", "video_latents"));
    CHECK(off(form, "bf16", form) <= tolerance("bfloat16", "video_latents"));
  }
  CHECK(off("pruned_int8", "int8", "pruned_int8_in_8_bits") <= tolerance("bfloat16", "video_latents"));
}

TEST_CASE("on a GPU a pruned INT8 file gives what SGLang gives", "[gpu]") {
  if (!have_gpu()) return;
  const ComfyFolder folder;
  const EngineOptions options = folder.add(in_int8(coarsely_pruned()), "h3_fl2va", on_gpu());
  for (const char* precision : {"bf16", "int8"}) {
    CHECK(distance_from_peer("pruned_int8", final_latents(in_precision(precision, options))) <=
          tolerance("bfloat16", "video_latents"));
  }
}

TEST_CASE("AdaLN layers in INT8, and rotations that are not the engine's, are widened") {
  const ComfyFolder folder;
  const TensorFile file = in_int8(stacked_file(), 127, 16);
  REQUIRE(file.tensors.at("blocks.0.adaln_proj.linear.weight").scalar_type() == at::kChar);
  const Tensor exact = final_latents(on_cpu());

  CHECK(distance(final_latents(folder.add(file)), exact) < 0.02);
  CHECK(distance(final_latents(in_precision("int8", folder.add(file))), exact) <
        tolerance("bfloat16", "video_latents"));
}

TEST_CASE("in INT8 a file's integers and scales are kept, in every size of group") {
  const ComfyFolder folder;
  // Rounded again, these would get other integers.
  const TensorFile file = in_int8(pruned(stacked_file()), 100);
  const h3::Sources sources = h3::Sources::of(h3::Plan::of(folder.add(file)), at::kCPU);
  const tensor::Weights weights = tensor::Weights{*sources.dit, at::kCPU, at::kFloat} / "transformer_blocks.1";
  constexpr auto int8 = tensor::Rounding::int8;
  const h3::BlockSizes sizes{64, 96, 4, 128, 1e-5, 1e-5, tensor::Bias::no, true, false, int8};

  const tensor::FeedForward feed_forward = h3::Block::load(weights, sizes, at::kFloat).feed_forward;
  CHECK(feed_forward.down.weight.equal(file.tensors.at("blocks.1.mlp.fc2.weight")));
  CHECK(feed_forward.down.scales.equal(file.tensors.at("blocks.1.mlp.fc2.weight_scale")));
  CHECK(feed_forward.up.weight.roll(96, 0).equal(file.tensors.at("blocks.1.mlp.fc1.weight")));

  // Attention keeps its weights to itself, so here is the same arithmetic on the file's.
  const auto product = [&](const std::string& layer, const Tensor& x) {
    const tensor::Operand stored{file.tensors.at(layer + ".weight"), file.tensors.at(layer + ".weight_scale")};
    return tensor::int8_product(tensor::to_int8(x), stored, {at::kFloat});
  };
  const Tensor x = at::randn({8, 64}, at::detail::createCPUGenerator(1));
  const auto qkv = product("blocks.1.attn.qkv_proj", x).view({8, 3, 4, 128}).unbind(1);
  const auto normed = [&](const Tensor& heads, const char* norm) {
    return heads * (heads.square().mean(-1, /*keepdim=*/true) + 1e-5).rsqrt() * file.tensors.at(norm);
  };
  const Tensor wanted =
      product("blocks.1.attn.out_proj", tensor::attention(normed(qkv[0], "blocks.1.attn.q_norm.weight"),
                                                          normed(qkv[1], "blocks.1.attn.k_norm.weight"), qkv[2]));

  const int ranks = GENERATE(1, 2, 4);
  std::vector<Tensor> shares(ranks);
  on_ranks(ranks, [&](const Placement& placement) {
    const tensor::Group group{{placement.rank, placement.peers}, at::kCPU};
    const h3::SelfAttention attention{weights / "attn", sizes, &group};
    shares[placement.rank] = attention(tensor::to_int8(x.chunk(ranks)[placement.rank]), {}, 8);
  });
  CHECK(distance(at::cat(shares), wanted) < 1e-3);  // A second rounding would give 5e-3.
}

TEST_CASE("waves of heads are cut between the runs of a stored rotation") {
  // Twelve heads on two ranks would go in waves of three, and a run is two heads.
  const ComfyFolder folder;
  TensorFile wide = pruned(stacked_file());
  for (auto& [name, weight] : wide.tensors) {
    if (name.ends_with("qkv_proj.weight")) weight = weight.view({3, -1, 64}).repeat({1, 3, 1}).flatten(0, 1);
    if (name.ends_with("out_proj.weight")) weight = at::cat({weight, weight.flip(0), weight.flip(1)}, 1) / 2;
  }
  const EditedModel model;
  remove_transformers(model.root(), /*whole_folders=*/true);
  const EngineOptions options = folder.add(in_int8(wide), "wide_fl2va", on_cpu(model.root()));
  const Tensor exact = final_latents(options);
  const double alone = distance(final_latents(in_precision("int8", options)), exact);

  CHECK(distance(latents_with(in_precision("int8", options), LoraFolder{}, {}, 2), exact) < 1.25 * alone);
}

TEST_CASE("a file needs no transformer in the checkpoint, in either layout and for either partition") {
  const ComfyFolder folder;
  const EditedModel model{GENERATE(tiny_model(), tiny_original())};
  remove_transformers(model.root(), GENERATE(false, true));
  TensorFile prefixed = stacked_file();
  const EngineOptions plain =
      folder.add(prefixed.rename("", "model.diffusion_model."), "h3_fl2va", on_cpu(model.root()));
  CHECK(final_latents(plain).equal(final_latents(on_cpu())));

  const EngineOptions references =
      folder.add(stacked_file(tiny_model() / "transformer_ref"), "h3_ref2va", for_references(on_cpu(model.root())));
  if (fs::exists(model.root() / "FL2VA")) {
    CHECK(h3::Plan::of(references).config.dit.takes_references);
    return;
  }
  const Golden golden{"ref2va_image"};
  golden.check(golden.run(*h3::Model::load(h3::Plan::of(references), references, {})), "float32");
}

TEST_CASE("a file's rotary frequencies are followed without a config, and must agree with one") {
  const ComfyFolder folder;
  const EditedModel model;
  TensorFile file = stacked_file();
  file.tensors.at("rope.inv_freq").sqrt_();
  const EngineOptions options = folder.add(file, "h3_fl2va", on_cpu(model.root()));

  CHECK_THAT(complaint(options), ContainsSubstring("has a base of 100, but the checkpoint's rope_theta is 10000"));
  remove_transformers(model.root(), /*whole_folders=*/true);
  CHECK(h3::Plan::of(options).config.dit.rope_theta == Approx(100));
}

TEST_CASE("a file's name, form and content show in the provenance and the diagnosis") {
  const ComfyFolder folder;
  const auto model_of = [](const EngineOptions& options) { return h3::load(options, {})->capabilities(); };
  TensorFile file = in_int8(pruned(stacked_file()));
  const Capabilities model = model_of(folder.add(file));

  CHECK(model.weights == "tiny with h3_fl2va.safetensors");
  CHECK(model.speedups == std::vector<std::string>{"pruned_transformer", "int8_transformer"});
  CHECK(model_of(folder.add(stacked_file(), "plain_fl2va")).speedups.empty());
  const Diagnosis found = h3::diagnose(folder.add(file));
  CHECK(found.facts.at("transformer") == folder.path().string() + " (pruned, rotated INT8)");
  CHECK(!found.fault);

  CHECK(fingerprint_of(folder.add(file, "moved_fl2va")) == model.fingerprint);
  std::set fingerprints{model.fingerprint};
  for (const char* tensor : {"blocks.1.mlp.fc2.weight", "blocks.1.mlp.fc2.weight_scale", "adaln_t_table"}) {
    file.tensors.at(tensor).neg_();
    CHECK(fingerprints.insert(fingerprint_of(folder.add(file))).second);
  }
}

TEST_CASE("a file is found in the hub's cache") {
  const TempDir cache;
  const ScopedVariable variable{"HF_HUB_CACHE", cache.path()};
  stacked_file().write(cache / "models--Test--Comfy/snapshots/main/dit/h3_fl2va.safetensors");

  CHECK(h3::Plan::of(with_file("Test/Comfy/dit/h3_fl2va.safetensors")).checkpoint.name() ==
        "tiny with Test/Comfy/dit/h3_fl2va.safetensors");
  CHECK_THAT(complaint(with_file("Test/Comfy/dit/other.safetensors")),
             ContainsSubstring("hf download Test/Comfy dit/other.safetensors"));
}

TEST_CASE("a file's rows are stacked unless its header or its profile says otherwise") {
  const ComfyFolder folder;
  TensorFile file = stacked_file();
  for (auto& [name, rows] : file.tensors) {
    if (name.ends_with("qkv_proj.weight")) rows = rows.unflatten(0, {3, 4, -1}).transpose(0, 1).flatten(0, 2);
  }
  const auto stating = [](EngineOptions options) {
    options.parameters.set("qkv_layout", "interleaved");
    return options;
  };
  const Tensor exact = final_latents(on_cpu());
  CHECK(final_latents(stating(folder.add(file))).equal(exact));
  CHECK(fingerprint_of(stating(folder.add(file))) != fingerprint_of(folder.add(file)));
  CHECK_THAT(complaint(stating(on_cpu())), ContainsSubstring("set transformer too"));

  file.metadata = {{"repo_id", "MiniMaxAI/MiniMax-H3"}, {"partition", "FL2VA"}};
  CHECK(final_latents(folder.add(file)).equal(exact));
  CHECK_THAT(complaint(folder.add(in_int8(file))), ContainsSubstring("set the profile's qkv-layout"));
}

TEST_CASE("the other partition's file is refused, and one that does not tell is doubted") {
  const ComfyFolder folder;
  TensorFile file = stacked_file();
  CHECK_THAT(complaint(folder.add(file, "minimax_h3_ref2va_bf16")), ContainsSubstring("pass --profile h3-ref"));
  CHECK_THAT(complaint(folder.add(file, "minimax_h3_fl2va_bf16", for_references(on_cpu()))),
             ContainsSubstring("give this profile the ref2va file"));
  CHECK(h3::machine_info(folder.add(file)).warnings.empty());
  CHECK_THAT(h3::machine_info(folder.add(file, "mine")).warnings.at(0), ContainsSubstring("taken for FL2VA's"));
  file.metadata["source"] = "transformer_ref";
  CHECK_THAT(complaint(folder.add(file, "mine")), ContainsSubstring("pass --profile h3-ref"));
}

TEST_CASE("every other form is refused by name") {
  const ComfyFolder folder;
  const TensorFile int8 = in_int8(pruned(stacked_file()));
  const auto with_tensor = [](TensorFile file, const std::string& name, const Tensor& value) {
    file.tensors[name] = value;
    return file;
  };
  const auto marked = [&](const std::string& json) {
    return with_tensor(int8, "blocks.1.mlp.fc1.comfy_quant", marker(json));
  };
  const auto holding = [&](const std::string& name) { return with_tensor({}, name, at::ones({2, 2})); };
  TensorFile listed = stacked_file();
  listed.metadata["_quantization_metadata"] = R"({"layers": {"blocks.0.mlp.fc1": {"format": "nvfp4"}}})";

  for (const auto& [file, cause] : std::vector<std::pair<TensorFile, std::string>>{
           {marked(R"({"format": "float8_e4m3fn"})"), "it is FP8 (fp8_scaled), which backlot does not read; use the"},
           {with_tensor(stacked_file(), "blocks.0.mlp.fc2.weight", at::zeros({64, 96}).to(at::kFloat8_e4m3fn)), "FP8"},
           {listed, "it is NVFP4"},
           {marked(R"({"format": "asym_w4a8_int8"})"), "it is W4A8"},
           {marked(R"({"format": "int3"})"), R"(it is quantised as "int3")"},
           {marked(R"({"format": "int8_tensorwise"})"), "it is INT8 without ConvRot's rotation"},
           {marked(R"({"format": "int8_tensorwise", "convrot": true, "convrot_groupsize": 32})"), "no power of 4"},
           {marked(std::string(72, '\0')), "'blocks.1.mlp.fc1.comfy_quant' is damaged; fetch the file again"},
           {without_keys(int8, "comfy_quant"), "is I8, and no comfy_quant marks it"},
           {without_keys(int8, "1.mlp.fc1.weight_scale"), "'blocks.1.mlp.fc1.weight_scale' is missing"},
           {without_keys(int8, "blocks.1."), "is missing; give a whole transformer"},
           {with_tensor(int8, "pdd_heads.0.weight", at::ones({2})), "'pdd_heads.0.weight' is no part of this model"},
           {with_tensor(int8, "blocks.0.norm1.weight", at::ones({5376})),
            "pass the checkpoint that the file belongs to"},
           {TensorFile::read(fixture("comfyui")), "it is a LoRA or another adapter; pass it as --adapter"},
           {holding("model.layers.0.self_attn.q_proj.weight"), "it is a text encoder"},
           {holding("decoder.conv_in.weight"), "it is a VAE"},
           {holding("token_refiner.refiner_blocks.0.attn.to_q.weight"), "in the diffusers layout"},
           {holding("transformer_blocks.0.audio_to_video_attn.to_q.weight"), "it is LTX-2's transformer"},
           {holding("double_blocks.0.img_attn.qkv.weight"), "it is another model than MiniMax-H3"}}) {
    CHECK_THAT(complaint(folder.add(file)), ContainsSubstring(folder.path().string()) && ContainsSubstring(cause));
  }

  const EngineOptions options = folder.add(int8);
  fs::resize_file(folder.path(), fs::file_size(folder.path()) - 1);
  CHECK_THAT(complaint(options), ContainsSubstring("truncated") && ContainsSubstring("fetch the file again"));
  write_file(folder.path(), "GGUF and the rest");
  CHECK_THAT(complaint(options), ContainsSubstring("it is GGUF"));
  CHECK_THAT(complaint(with_file(tiny_model())), ContainsSubstring("it is a folder"));
  CHECK_THAT(complaint(on_cpu(folder.path())), ContainsSubstring("pass it as --transformer"));
}

TEST_CASE("a file in a checkpoint's folder is sent to --transformer") {
  const auto [original, place] = GENERATE(std::pair{tiny_original(), "FL2VA/transformer/model.safetensors"},
                                          std::pair{tiny_model(), "transformer/diffusion_pytorch_model.safetensors"},
                                          std::pair{tiny_model(), "transformer/minimax_h3_fl2va.safetensors"});
  const EditedModel model{original};
  remove_transformers(model.root(), /*whole_folders=*/false);
  const fs::path path = model.root() / place;
  if (GENERATE(false, true)) fs::remove(path.string() + ".index.json");

  for (const TensorFile& file : {pruned(stacked_file()), in_int8(stacked_file())}) {
    file.write(path);
    CHECK_THAT(complaint(on_cpu(model.root())), ContainsSubstring(place) && ContainsSubstring("as --transformer"));
    CHECK(h3::Plan::of(with_file(path, on_cpu(model.root()))).checkpoint.file);
  }
}

}  // namespace backlot::test
