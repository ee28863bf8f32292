#include "workers/models/h3/adapter.hpp"

#include <set>

#include <ATen/ops/ones.h>
#include <fmt/core.h>

#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/support/ranks/recorder.hpp"
#include "tests/support/ranks/scoped_variable.hpp"
#include "tests/workers/models/h3/adapters.hpp"
#include "tests/workers/models/h3/edited_model.hpp"
#include "workers/engine/hub.hpp"
#include "workers/models/h3/h3.hpp"
#include "workers/models/h3/model.hpp"
#include "workers/models/h3/names.hpp"
#include "workers/models/h3/pins.hpp"
#include "workers/models/h3/recipe.hpp"

namespace backlot::test {
namespace {

namespace fs = std::filesystem;
using h3::gate_name;
using h3::Plan;

const std::vector<double> trained_ladder{0.999, 0.749, 0.5, 0.25};
const std::string first_gate = "transformer_blocks.0.attn.to_gate_compress.set_weight";

std::unique_ptr<tensor::WeightSource> dit_weights(const EngineOptions& options) {
  const Plan plan = Plan::of(options);
  return tensor::merged_weights(h3::Sources::stored(plan.checkpoint, plan.config).dit, plan.adapter, at::kCPU);
}

/// The small checkpoint as FastVideo would release it: the bundled adapter merged in, and a contract.
struct MergedModel : EditedModel {
  explicit MergedModel(std::string_view contract, std::int64_t gates = 2) {
    const auto weights = dit_weights(with({.fast = true}));
    TensorFile file;
    for (const auto& [name, shape] : h3::dit_parameters(Plan::of(on_cpu()).config.dit)) {
      file.tensors[name] = weights->read(name, shape, tensor::Home::device);
    }
    for (std::int64_t layer = gates; layer < 2; ++layer) file.tensors.erase(gate_name(layer));
    fs::remove(root() / "transformer/diffusion_pytorch_model.safetensors.index.json");
    file.write(root() / "transformer/diffusion_pytorch_model.safetensors");
    if (!contract.empty()) write_file(root() / "fastvideo_inference.json", contract);
  }
};

constexpr std::string_view contract = R"({"schema_version": "fasth3-inference-contract-v1", "guidance_scale": 1.0,
    "dmd_denoising_steps": [999, 749, 500, 250], "video_scheduler_shift": 10.0, "audio_scheduler_shift": 2.0,
    "attention_backend": "VIDEO_SPARSE_ATTN_H3", "vsa_sparsity": 0.25, "vsa_tile_size": 64})";

}  // namespace

TEST_CASE("every form of LoRA gives what diffusers gives, on both layouts") {
  const EngineOptions base = on_cpu(GENERATE(tiny_model(), tiny_original()));
  for (const char* form : {"diffusers", "peft", "comfyui", "diffsynth", "kohya"}) {
    check_against(form, final_latents(with({.adapter = fixture(form)}, base)));
  }
  check_against("peft_restated",
                final_latents(with({.adapter = fixture("peft"), .adapter_strength = 0.4, .adapter_alpha = 8}, base)));
}

TEST_CASE("FastH3's dense adapter gives what diffusers gives with the merged weights, on both layouts") {
  const fs::path model = GENERATE(tiny_model(), tiny_original());
  const TempDir folder;
  const fs::path dense = without_gates().write(folder / "dense.safetensors");
  const Recipe restated{
      .adapter = dense, .adapter_strength = 0.5, .ladder = trained_ladder, .flow_shift = 10, .audio_flow_shift = 2};

  check_against("dense", final_latents(with({.adapter = dense, .fast = true}, on_cpu(model))));
  check_against("dense", final_latents(with({.adapter = dense}, on_cpu(model, "bf16"))), "bfloat16");
  Tensor latents;
  on_ranks(2, [&](const Placement& placement) {
    const Tensor mine = final_latents(with(restated, on_cpu(model)), placement);
    if (placement.rank == 1) latents = mine;
  });
  check_against("dense_restated", latents);
}

TEST_CASE("adapters are merged on a GPU", "[gpu]") {
  if (!have_gpu()) return;
  const TempDir folder;
  const Recipe dense{.adapter = without_gates().write(folder / "dense.safetensors")};
  check_against("dense", final_latents(with(dense, on_gpu(tiny_model(), "float32"))));
  check_against("dense", final_latents(with(dense, on_gpu())), "bfloat16");
}

TEST_CASE("other spellings of a LoRA mean the same") {
  const TempDir folder;
  const fs::path file = folder / "adapter_model.safetensors";
  SECTION("original names with no prefix") {
    TensorFile::read(fixture("comfyui")).rename("diffusion_model.", "").write(file);
    check_against("comfyui", final_latents(with({.adapter = file})));
  }
  SECTION("a folder that PEFT saved") {
    TensorFile{TensorFile::read(fixture("diffusers")).rename("transformer.", "base_model.model.").tensors}.write(file);
    write_file(folder / "adapter_config.json",
               fmt::format(R"({{"lora_alpha": {}, "use_rslora": true, "alpha_pattern": {{}}}})", 1.5 * std::sqrt(2)));
    check_against("diffusers", final_latents(with({.adapter = folder.path()})));
  }
  SECTION("an alpha that overrides each module's own") {
    const Plan plan = Plan::of(with({.adapter = fixture("kohya"), .adapter_alpha = 8}));
    CHECK(plan.adapter->changes.at("transformer_blocks.1.attn.to_k.weight").scale == 4);
    CHECK(plan.adapter->changes.at("transformer_blocks.1.adaln_proj.linear.weight").scale == 8);
  }
}

TEST_CASE("a weight is merged in float32 and rounded once, and a gate is set") {
  const auto weights = dit_weights(with({.adapter_strength = 0.75, .fast = true}));
  const auto adapter = TensorFile::read(bundled()).tensors;
  const std::string module = "transformer_blocks.1.adaln_proj.linear";
  const h3::Shape shape{1152, 24};
  const auto stored = tensor::stored_weights(Plan::of(on_cpu()).checkpoint.dit_weights());
  const Tensor exact = stored->read(module + ".weight", shape, tensor::Home::host).to(at::kDouble) +
                       0.75 * adapter.at(module + ".lora_B.weight")
                                  .to(at::kDouble)
                                  .mm(adapter.at(module + ".lora_A.weight").to(at::kDouble));

  const tensor::Fetch fetch = weights->defer(module + ".weight", shape);

  CHECK(distance(fetch(at::kCPU, at::kFloat), exact) < 1e-7);
  CHECK(fetch(at::kCPU, at::kBFloat16).equal(fetch(at::kCPU, at::kFloat).to(at::kBFloat16)));
  CHECK(weights->has(gate_name(0)));
  CHECK_FALSE(stored->has(gate_name(0)));
  CHECK(
      weights->read(gate_name(0), {512, 64}, tensor::Home::device).equal(0.75 * adapter.at(first_gate).to(at::kFloat)));
}

TEST_CASE("an adapter may change just the parameters that a checkpoint has") {
  const auto parameters = h3::dit_parameters(Plan::of(on_cpu()).config.dit);
  std::map<std::string, h3::Shape> stored{{gate_name(0), {512, 64}}, {gate_name(1), {512, 64}}};
  for (const auto& file : fs::directory_iterator{tiny_model() / "transformer"}) {
    if (file.path().extension() != ".safetensors") continue;
    for (const auto& [name, value] : TensorFile::read(file).tensors) stored[name] = value.sizes().vec();
  }
  CHECK(parameters == stored);
}

TEST_CASE("an adapter that does not fit is refused by the look at the machine, with its file and its key") {
  const TempDir folder;
  const auto refusal = [&](const std::function<void(TensorFile&)>& damage) {
    TensorFile file = TensorFile::read(bundled());
    damage(file);
    std::string message = complaint(with({.adapter = file.write(folder / "bad.safetensors")}));
    CHECK_THAT(message, ContainsSubstring(folder / "bad.safetensors"));
    return message;
  };
  const auto setting = [&](const std::string& key, const Tensor& value) {
    return refusal([&](TensorFile& file) { file.tensors[key] = value; });
  };
  const auto lacking = [&](const std::string& key) {
    return refusal([&](TensorFile& file) { file.tensors.erase(key); });
  };
  const auto stating = [&](const std::string& key, const std::string& value) {
    return refusal([&](TensorFile& file) { file.metadata[key] = value; });
  };
  const std::string q = "transformer_blocks.1.attn.to_q";

  for (const std::string key : {"transformer_blocks.2.attn.to_q.lora_A.weight", "transformer_blocks.0.attn.to_q.diff_b",
                                "text_encoder.layers.0.q_proj.lora_A.weight", "blocks.0.attn.to_gate_compress.diff"}) {
    CHECK_THAT(setting(key, at::ones({2, 64})), ContainsSubstring("'" + key + "' matches no parameter"));
  }
  CHECK_THAT(setting(q + ".dora_scale", at::ones({512})), ContainsSubstring("dora_scale' is no LoRA factor"));
  CHECK_THAT(setting("transformer_ref." + q + ".diff", at::ones({512, 64})), ContainsSubstring("Ref2VA"));
  CHECK_THAT(lacking(q + ".lora_A.weight"), ContainsSubstring(q + ".lora_B.weight' is a LoRA factor without"));
  CHECK_THAT(lacking(q + ".lora_B.weight"), ContainsSubstring(q + ".lora_A.weight' is a LoRA factor without"));
  CHECK_THAT(setting(q + ".lora_A.weight", at::ones({2, 65})), ContainsSubstring("[2, 65], which does not fit"));
  CHECK_THAT(setting(q + ".lora_B.weight", at::ones({512})), ContainsSubstring("[512], which does not fit"));
  CHECK_THAT(setting(q + ".lora_B.weight", at::ones({512, 3})),
             ContainsSubstring("rank 3, but its partner has rank 2"));
  CHECK_THAT(setting("proj_in.diff_b", at::ones({1})), ContainsSubstring("a parameter of [64]"));
  CHECK_THAT(setting("proj_in.diff_b", at::ones({64}, at::kChar)), ContainsSubstring("is I8"));
  CHECK_THAT(setting("video_patch_proj.diff_b", at::ones({64})), ContainsSubstring("under two names"));
  CHECK_THAT(setting("proj_in.set_weight", at::ones({64, 96})), ContainsSubstring("replaces what 'proj_in.diff'"));
  CHECK_THAT(setting("proj_in.alpha", at::ones({})), ContainsSubstring("alpha without a pair"));
  CHECK_THAT(setting(q + ".alpha", at::ones({}) / 0), ContainsSubstring("one finite number"));
  CHECK_THAT(lacking("proj_in.diff"), ContainsSubstring("gives diff_tensors as"));
  CHECK_THAT(lacking(first_gate), ContainsSubstring("gives set_weight_tensors as 2, but it holds 1"));
  CHECK_THAT(stating("low_rank_tensors", "724"), ContainsSubstring("gives low_rank_tensors as 724"));
  CHECK_THAT(stating("format", "fastvideo-lora-v3"), ContainsSubstring("only fastvideo-lora-v2"));
  CHECK_THAT(stating("alpha", "eight"), ContainsSubstring("not a number"));
  CHECK_THAT(stating("lora_adapter_metadata", R"({"transformer.alpha_pattern": {"to_(q": 1}})"),
             ContainsSubstring("'to_(q' of 'transformer.alpha_pattern'"));
  CHECK_THAT(refusal([](TensorFile& file) { file.tensors.clear(); }), ContainsSubstring("no tensors"));
  const auto one_gate = [](TensorFile& file) {
    file.metadata.clear();
    file.tensors.erase(first_gate);
  };
  CHECK_THAT(refusal(one_gate), ContainsSubstring("block 1 has a gate") && ContainsSubstring("block 0 has none"));

  const std::string whole = read_file(bundled());
  write_file(folder / "cut.safetensors", whole.substr(0, whole.size() - 1));
  CHECK_THAT(complaint(with({.adapter = folder / "cut.safetensors"})), ContainsSubstring("cut.safetensors: truncated"));
  CHECK_THAT(complaint(with({.adapter = folder.path()})), ContainsSubstring("holds 2 safetensors files"));
  CHECK_THAT(complaint(with({.adapter = folder / "none"})), ContainsSubstring("none' is neither a file"));
}

TEST_CASE("a recipe that makes no sense is refused") {
  for (const std::vector<double>& ladder : {std::vector{1.0, 0.5, 0.0}, {0.5, 0.5}, {0.25, 1.0}, {999.0, 500.0}}) {
    CHECK_THAT(complaint(with({.ladder = ladder})), ContainsSubstring("a ladder must fall"));
  }
  CHECK_THAT(complaint(with({.sparsity = 1})), ContainsSubstring("sparsity"));
  CHECK_THAT(complaint(with({.audio_flow_shift = 0})), ContainsSubstring("shift"));
  CHECK_THAT(complaint(with({.adapter_alpha = -1})), ContainsSubstring("alpha"));
}

TEST_CASE("FastH3 with no adapter named takes the checkpoint's own, or the released one") {
  const TempDir cache;
  const ScopedVariable variable{"HF_HUB_CACHE", cache.path()};
  const EngineOptions bare = with({.fast = true}, on_cpu(tiny_original()));
  CHECK(Plan::of(with({.fast = true})).sparse);
  CHECK_FALSE(Plan::of(on_cpu()).adapter);
  CHECK_THAT(complaint(bare), ContainsSubstring("ops/pull-model --adapter FastVideo/"));

  const fs::path dense = cache / "models--FastVideo--FastVideo-FastH3-Dense/snapshots/main";
  fs::create_directories(dense);
  for (const auto& entry : fs::directory_iterator{tiny_model()})
    fs::create_symlink(entry, dense / entry.path().filename());
  CHECK_FALSE(Plan::of(with({.fast = true}, on_cpu("FastVideo/FastVideo-FastH3-Dense"))).adapter);
}

TEST_CASE("FastH3's adapter must be the pinned file, unless another revision is named") {
  const TempDir cache;
  const ScopedVariable variable{"HF_HUB_CACHE", cache.path()};
  const tensor::Pin& pin = h3::adapter_pins.front();
  const std::string name{pin.name};
  const std::string commit = GENERATE_COPY(std::string{pin.commit}, std::string{"abc"});
  const fs::path repository = cache / "models--FastVideo--FastVideo-FastH3-4-step-Preview-v1-LoRA";
  const fs::path file = repository / "snapshots" / commit / "vsa-datafree/adapter_model.safetensors";
  TensorFile::read(bundled()).write(file);
  fs::create_directory(repository / "refs");
  write_file(repository / "refs/main", "abc");
  const auto named = [](const std::string& adapter) {
    return with({.adapter = adapter, .fast = true}, on_cpu(tiny_original()));
  };
  const std::string digest = tensor::digest(read_file(file));

  for (const std::string& adapter : {std::string{}, name, fs::path{name}.parent_path().string()}) {
    CHECK_THAT(error_of([&] { fingerprint_of(named(adapter)); }).message,
               ContainsSubstring(digest) && ContainsSubstring(std::string{pin.sha256}) &&
                   ContainsSubstring(name + "@REVISION"));
  }
  if (commit != pin.commit) {
    CHECK(final_latents(named(name + "@main")).equal(final_latents(with({.fast = true}))));
    CHECK(Plan::of(named(name + "@abc")).adapter->sha256.get() == digest);
  }
  CHECK_THAT(complaint(named(name + "@v2")), ContainsSubstring("--adapter " + name + " --revision v2"));

  const std::array true_pins{tensor::Pin{name, pin.commit, digest}};
  const auto [path, true_pin] = tensor::find_adapter(name, true_pins);
  REQUIRE(path == file);
  tensor::Adapter adapter = *Plan::of(named(path)).adapter;
  hold_to(*true_pin, adapter);
  CHECK(adapter.sha256.get() == digest);
}

TEST_CASE("a style goes on top of FastH3") {
  const MergedModel merged{""};
  const Recipe style{.adapter = fixture("diffusers"), .adapter_strength = 0.5, .adapter_alpha = 4, .fast = true};

  const Tensor both = final_latents(with(style));

  CHECK(distance(both, final_latents(with(style, on_cpu(merged.root())))) < 1e-6);
  CHECK(distance(both, final_latents(with({.fast = true}))) > 0.1);
  CHECK(h3::machine_info(with(style)).warnings.empty());
  const TempDir cache;
  const ScopedVariable variable{"HF_HUB_CACHE", cache.path()};
  CHECK_THAT(complaint(with(style, on_cpu(tiny_original()))), ContainsSubstring("ops/pull-model --adapter FastVideo/"));
}

TEST_CASE("only another distillation takes the place of FastH3, and the operator is told") {
  const TempDir folder;
  const auto plan_for = [&](const std::string& name, const std::map<std::string, std::string>& header = {}) {
    TensorFile file = TensorFile::read(fixture("kohya"));
    file.metadata = header;
    return Plan::of(with({.adapter = file.write(folder / (name + ".safetensors")), .fast = true}));
  };
  for (const Plan& plan : {plan_for("minimax_h3_turbo_4step"), plan_for("pdmd_4step_768p"),
                           plan_for("a", {{"sampler_steps", "4"}}), plan_for("b", {{"base_schedule", "1,0.5,0"}})}) {
    CAPTURE(plan.adapter->name);
    CHECK(plan.adapters().size() == 1);
    CHECK_FALSE(plan.sparse);
    CHECK_THAT(plan.machine.warnings.at(0), ContainsSubstring("takes the place of FastH3"));
  }
  for (const Plan& plan : {plan_for("ink_epoch_10_step_3000"), plan_for("ink_1500steps"), plan_for("ink_for_fasth3"),
                           plan_for("c", {{"format", "fastvideo-lora-v2"}, {"finetuned_model", "me/ink"}})}) {
    CAPTURE(plan.adapter->name);
    CHECK(plan.adapters().size() == 2);
    CHECK(plan.sparse);
  }
  const Plan own = Plan::of(with({.adapter = without_gates().write(folder / "dense.safetensors"), .fast = true}));
  CHECK(own.adapters().size() == 1);
  CHECK(own.machine.warnings.empty());
}

TEST_CASE("an adapter whose name leaves open whether it is a style is refused beside FastH3, and nowhere else") {
  const TempDir folder;
  const std::string name = GENERATE("lightning_storm.safetensors", "minimax_h3_turbo_v4.safetensors");
  const fs::path file = TensorFile::read(fixture("kohya")).write(folder / name);

  CHECK_THAT(complaint(with({.adapter = file, .fast = true})), ContainsSubstring("a profile that is based on h3"));
  CHECK(Plan::of(with({.adapter = file})).adapters().size() == 1);
}

TEST_CASE("synthetic weights have gates for FastH3 only") {
  const bool fast = GENERATE(false, true);
  Plan plan{.checkpoint = {tiny_model()}, .synthetic = true};
  follow_recipe({.fast = fast}, plan);
  CHECK_FALSE(plan.adapter);
  CHECK(h3::Sources::random(at::kCPU, plan.sparse).dit->has(gate_name(0)) == fast);
}

TEST_CASE("FastH3's 8-step release runs by its own contract, and random weights stand in for it") {
  const Recipe eight{.fast = true, .eight_step = true};
  const MergedModel release{R"({"dmd_denoising_steps": [999, 874, 749, 624, 500, 375, 250, 125],
                                "video_scheduler_shift": 10.0, "audio_scheduler_shift": 3.0, "vsa_sparsity": 0.8})"};
  const EngineOptions merged = with(eight, on_cpu(release.root()));
  ClipSpec spec = clip();
  spec.steps = 8;

  CHECK(Plan::of(merged).adapters().empty());
  CHECK(Plan::of(with(eight)).config.dit.sparsity == 0.8);
  CHECK(final_latents(merged, {}, spec).equal(final_latents(with(eight), {}, spec)));
}

TEST_CASE("no other checkpoint is run as FastH3's 8-step release") {
  const Recipe eight{.fast = true, .eight_step = true};
  const MergedModel four_steps{contract};
  for (const fs::path& model : {four_steps.root(), tiny_original()}) {
    CHECK_THAT(complaint(with(eight, on_cpu(model))),
               ContainsSubstring("pull-model FastVideo/FastVideo-FastH3-8-Step-V2"));
  }
  CHECK_THAT(complaint(with({.adapter = bundled(), .fast = true, .eight_step = true})),
             ContainsSubstring("is one already"));
}

TEST_CASE("a merged checkpoint renders as its adapter does, by its contract") {
  const MergedModel model{contract};
  const EngineOptions merged = with({.fast = GENERATE(false, true)}, on_cpu(model.root()));
  const Recipe same{.fast = true, .ladder = trained_ladder, .flow_shift = 10, .audio_flow_shift = 2, .sparsity = 0.25};
  const auto backend = h3::load(merged, {});

  CHECK(backend->capabilities().steps == 4);
  CHECK(backend->capabilities().parameters.number("flow_shift") == 10);
  CHECK(backend->capabilities().parameters.number("audio_flow_shift") == 2);
  CHECK(Plan::of(merged).config.dit.sparsity == 0.25);
  CHECK(final_latents(merged).equal(final_latents(with(same))));
  ClipSpec longer = clip();
  longer.steps = 5;
  Recorder recorder;
  const Error error = error_of([&] { backend->render(longer, {}, {}, recorder); });
  CHECK(error.blame == Blame::request);
  CHECK_THAT(error.message, ContainsSubstring("exactly 4 steps, not 5"));
}

TEST_CASE("a recipe overrides the contract") {
  const MergedModel model{contract};
  const EngineOptions options = with({.ladder = {1, 0.5}, .flow_shift = 7, .sparsity = 0}, on_cpu(model.root()));
  const Capabilities capabilities = h3::load(options, {})->capabilities();
  CHECK(capabilities.steps == 2);
  CHECK(capabilities.parameters.number("flow_shift") == 7);
  CHECK(capabilities.parameters.number("audio_flow_shift") == 2);
  CHECK(Plan::of(options).config.dit.sparsity == 0);
}

TEST_CASE("a merged checkpoint that cannot be run as it says is refused") {
  const auto refusal = [](std::string_view text, std::int64_t gates = 2, const Recipe& recipe = {}) {
    const MergedModel model{text, gates};
    return complaint(with(recipe, on_cpu(model.root())));
  };
  CHECK_THAT(refusal(R"({"vsa_tile_size": 128})"),
             ContainsSubstring("fastvideo_inference.json: 'vsa_tile_size' must be 64"));
  CHECK_THAT(refusal(R"({"schema_version": "v2"})"), ContainsSubstring("'schema_version' must be"));
  CHECK_THAT(refusal(R"({"dmd_denoising_steps": [500, 999]})"), ContainsSubstring("'dmd_denoising_steps' must fall"));
  CHECK_THAT(refusal(R"({"vsa_sparsity": 90})"), ContainsSubstring("'vsa_sparsity' must be"));
  CHECK_THAT(refusal(R"({"pdd_steps": 32})"), ContainsSubstring("not supported"));
  CHECK_THAT(refusal(contract, 0), ContainsSubstring("have no gates"));
  CHECK_THAT(refusal("", 1), ContainsSubstring("block 1 has none"));
  CHECK_THAT(refusal("", 2, {.adapter = bundled()}), ContainsSubstring("already merged"));
}

TEST_CASE("the fingerprint follows the recipe and every byte of the adapter, but not its path") {
  const TempDir folder;
  std::string bytes = read_file(bundled());
  write_file(folder / "copy.safetensors", bytes);
  bytes[bytes.size() - 2] ^= 1;
  write_file(folder / "changed.safetensors", bytes);
  const std::vector<Recipe> recipes{{},
                                    {.ladder = trained_ladder},
                                    {.flow_shift = 6},
                                    {.fast = true},
                                    {.adapter = folder / "changed.safetensors"},
                                    {.adapter_strength = 0.5, .fast = true},
                                    {.adapter_alpha = 1, .fast = true},
                                    {.fast = true, .sparsity = 0.8}};
  std::set<std::string> fingerprints;
  for (const Recipe& recipe : recipes) fingerprints.insert(fingerprint_of(with(recipe)));

  CHECK(fingerprints.size() == recipes.size());
  CHECK(fingerprints.contains(fingerprint_of(with({.adapter = folder / "copy.safetensors"}))));
}

}  // namespace backlot::test
