// Adapters, LoRAs and noise levels, where the transformer is one of ComfyUI's files.

#include <ATen/ops/eye.h>
#include <ATen/ops/ones.h>
#include <fmt/ranges.h>

#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/workers/models/h3/adapters.hpp"
#include "tests/workers/models/h3/comfy_file.hpp"
#include "tests/workers/models/h3/edited_model.hpp"
#include "tests/workers/models/h3/golden.hpp"
#include "tests/workers/models/h3/lora_folder.hpp"
#include "workers/models/h3/h3.hpp"

namespace backlot::test {
namespace {

TensorFile with_random_gates(TensorFile file) {
  const TensorFile adapter = TensorFile::read(bundled());
  for (const char* block : {"0", "1"}) {
    file.tensors[fmt::format("blocks.{}.attn.to_gate_compress.weight", block)] =
        adapter.tensors.at(fmt::format("transformer_blocks.{}.attn.to_gate_compress.set_weight", block));
  }
  return file;
}

}  // namespace

TEST_CASE("an adapter for the full model is converted for a pruned file that keeps its basis") {
  const ComfyFolder folder;
  const LoraFolder loras;
  const Lora lora = loras.add("all", without_keys(changing("", 0.3, GENERATE(true, false)), "time_embedder"), 0.7);
  const Recipe recipe{.adapter = path_of(lora, loras.path()), .adapter_strength = 0.7};
  const Tensor wanted = final_latents(with(recipe));
  const EngineOptions options = folder.add(pruned(stacked_file(), 1025, /*with_basis=*/true));
  const double of_pruning = distance(final_latents(options), final_latents(on_cpu()));
  REQUIRE(of_pruning < 1e-3);

  CHECK(distance(final_latents(with(recipe, options)), wanted) < 2 * of_pruning);
  CHECK(distance(latents_with(options, loras, {lora}), wanted) < 2 * of_pruning);
  CHECK(distance(final_latents(with(recipe, in_precision("bf16", options))), wanted) <
        tolerance("bfloat16", "video_latents"));
}

TEST_CASE("a pruned file takes adapters that were made for it, and refuses whole those that it cannot follow") {
  const ComfyFolder folder;
  const LoraFolder loras;
  TensorFile file = pruned(stacked_file());
  const EngineOptions options = folder.add(file);

  const Tensor down = at::ones({1, 8});
  const Tensor up = file.tensors.at("blocks.0.adaln_proj.linear.bias").to(at::kFloat).unsqueeze(1);
  const Lora own = loras.add("own", {{{"diffusion_model.blocks.1.adaln_proj.linear.lora_A.weight", down},
                                      {"diffusion_model.blocks.1.adaln_proj.linear.lora_B.weight", up}}});
  Tensor& weight = file.tensors.at("blocks.1.adaln_proj.linear.weight");
  weight = weight + up.mm(down);
  const Tensor wanted = final_latents(folder.add(file, "merged_fl2va"));
  REQUIRE(distance(final_latents(options), wanted) > 0.01);
  CHECK(distance(latents_with(options, loras, {own}), wanted) < tolerance("float32", "video_latents"));

  const Lora full = loras.add("full", changing("adaln_proj", 0.3));
  CHECK_THAT(complaint(with({.adapter = path_of(full, loras.path())}, options)),
             ContainsSubstring("needs adaln_basis and adaln_mean") && ContainsSubstring("that is not pruned"));
  CHECK(error_of([&] { latents_with(options, loras, {full}); }).code.name() == "invalid_lora");
  CHECK_THAT(complaint(with({.adapter = fixture("kohya")}, options)), ContainsSubstring("changes the time embedder"));
  CHECK_THAT(complaint(with({.fast = true}, options)), ContainsSubstring("FastH3's own merged file"));
}

TEST_CASE("adapters and LoRAs stack on a file in INT8, as on the weights that it widens to") {
  const ComfyFolder folder;
  const LoraFolder loras;
  TensorFile replacing;
  replacing.tensors["transformer_blocks.1.attn.to_k.set_weight"] =
      stacked_file().tensors.at("blocks.0.attn.qkv_proj.weight").chunk(3)[1];
  const auto [update, fast] = GENERATE_COPY(std::pair{changing("to_", 0.3), true},
                                            std::pair{changing("to_", 0.3, false), false}, std::pair{replacing, false});
  const Recipe recipe{.adapter = path_of(loras.add("style", update), loras.path()), .fast = fast};
  const std::vector chosen{loras.add("all", changing("", 0.2, true, 2))};
  const EngineOptions options = with(recipe, folder.add(in_int8(stacked_file())));

  const Tensor exact = latents_with(with(recipe), loras, chosen);
  const Tensor wanted = latents_with(options, loras, chosen);
  const double of_rounding = distance(latents_with(with(recipe, on_cpu(tiny_model(), "int8")), loras, chosen), exact);
  CHECK(distance(wanted, exact) < tolerance("bfloat16", "video_latents"));
  CHECK(distance(latents_with(in_precision("int8", options), loras, chosen, 2), wanted) < 1.25 * of_rounding);
}

TEST_CASE("a faint adapter survives on weights that lie on INT8's steps") {
  const ComfyFolder folder;
  const LoraFolder loras;
  const Lora faint = loras.add("faint", changing("ff.net.2", 1e-3));
  const EngineOptions options = with({.adapter = path_of(faint, loras.path())}, folder.add(in_int8(stacked_file())));
  const auto output_of = [](const EngineOptions& chosen, tensor::Rounding rounding) {
    const h3::Sources sources = h3::Sources::of(h3::Plan::of(chosen), at::kCPU);
    const tensor::Weights weights =
        tensor::Weights{*sources.dit, at::kCPU, at::kFloat} / "transformer_blocks.1.ff.net.2";
    tensor::Linear layer = tensor::Linear::load_for(rounding, weights, 96, 64, tensor::Bias::no);
    layer.round_to(rounding, at::kFloat);
    return layer(at::eye(96));
  };
  const auto change_in = [&](tensor::Rounding rounding) {
    return output_of(options, rounding) - output_of(with({}, options), rounding);
  };
  CHECK(distance(change_in(tensor::Rounding::int8), change_in(tensor::Rounding::none)) < 0.05);
}

TEST_CASE("FastH3's own file is run as its release says, and gets no adapter") {
  const ComfyFolder folder;
  const TensorFile gated = in_int8(pruned(with_random_gates(stacked_file())));
  const std::string released = "fastvideo_fasth3_8step_v2_pruned_int8_convrot";
  const Recipe eight{.fast = true, .eight_step = true};

  for (const EngineOptions& options : {with(eight, folder.add(gated, released)), folder.add(gated, released),
                                       with({.fast = true}, folder.add(gated, released))}) {
    const h3::Plan plan = h3::Plan::of(options);
    CHECK((plan.sparse && plan.distilled && !plan.adapter && plan.machine.warnings.empty()));
    CHECK((plan.usual_steps == 8 && plan.config.flow_shift == 10 && plan.config.dit.sparsity == 0.8));
  }
  const EngineOptions options = with({.fast = true}, folder.add(gated, "fasth3_4step"));
  CHECK(h3::Plan::of(options).usual_steps == 4);
  CHECK(distance(final_latents(in_precision("int8", options)), final_latents(options)) <
        tolerance("bfloat16", "video_latents"));

  CHECK_THAT(complaint(with(eight, options)), ContainsSubstring("it is not FastH3's 8-step release"));
  CHECK_THAT(complaint(with(eight, folder.add(stacked_file()))),
             ContainsSubstring("it is not FastH3's 8-step release"));
  CHECK_THAT(complaint(folder.add(gated, "fasth3_omniref_8step")), ContainsSubstring("(Omni), which is not supported"));
}

TEST_CASE("a distilled file never takes another number of steps unnoticed") {
  const ComfyFolder folder;
  const TensorFile gated = with_random_gates(stacked_file());
  const Recipe fast{.fast = true};
  const auto warnings = [](const EngineOptions& options) {
    return fmt::format("{}", fmt::join(h3::Plan::of(options).machine.warnings, "\n"));
  };

  SECTION("FastH3's four steps hold under any profile") {
    const EngineOptions options = folder.add(gated, "fasth3_4step");
    CHECK(h3::load(options, {})->capabilities().steps == 4);
    CHECK(final_latents(options).equal(final_latents(with(fast, options))));
    CHECK(warnings(options).empty());
  }
  SECTION("FastH3 with no count needs a profile that has one") {
    const EngineOptions options = folder.add(gated, GENERATE("renamed", "fasth3_step1300"));
    CHECK_THAT(complaint(options), ContainsSubstring("put 4step or 8step in its name"));
    CHECK_THAT(complaint(with({.fast = true, .eight_step = true}, options)), ContainsSubstring("8step in its name"));
    CHECK(h3::Plan::of(with(fast, options)).usual_steps == 4);
    CHECK(h3::Plan::of(with({.ladder = {1, 0.5}}, options)).usual_steps == 2);
  }
  SECTION("another distillation's name is a hint") {
    const EngineOptions eight = folder.add(stacked_file(), "h3_fl2va_turbo_8step_768p");
    CHECK_THAT(complaint(with(fast, eight)), ContainsSubstring("based on h3, with steps = 8"));
    CHECK_THAT(warnings(eight), ContainsSubstring("steps = 8"));
    CHECK(warnings(with({.ladder = {1, 0.5}}, eight)).empty());
    CHECK_THAT(warnings(with(fast, folder.add(stacked_file(), "h3_fl2va_turbo_4step"))),
               ContainsSubstring("FastH3's adapter is left out"));
    CHECK(warnings(with(fast, folder.add(stacked_file(), "h3_fl2va_epoch_10_step_3000"))).empty());
  }
}

TEST_CASE("the noise levels are the file's, and never those of a transformer that it replaces") {
  const ComfyFolder folder;
  TensorFile file = stacked_file();
  CHECK(final_latents(with({.fast = true}, folder.add(file))).equal(final_latents(with({.fast = true}))));
  CHECK_THAT(complaint(with({.fast = true}, folder.add(file, "h3_fl2va_turbo"))),
             ContainsSubstring("may be a distillation"));

  const EditedModel distilled;
  write_file(distilled.root() / "fastvideo_inference.json", "{}");
  CHECK_THAT(complaint(folder.add(file, "h3_fl2va", on_cpu(distilled.root()))),
             ContainsSubstring("pass the base model"));

  file.metadata["base_schedule"] = "1.0, 0.7, 0.4, 0.15, 0.0";
  const h3::Plan plan = h3::Plan::of(with({.fast = true}, folder.add(file)));
  CHECK(plan.config.ladder == std::vector{1.0, 0.7, 0.4, 0.15});
  CHECK(!plan.adapter);
}

}  // namespace backlot::test
