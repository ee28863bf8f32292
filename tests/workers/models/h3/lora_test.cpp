#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randn.h>

#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/workers/models/h3/adapters.hpp"
#include "tests/workers/models/h3/golden.hpp"
#include "tests/workers/models/h3/lora_folder.hpp"
#include "workers/models/h3/adapter.hpp"
#include "workers/models/h3/h3.hpp"
#include "workers/models/h3/loras.hpp"

namespace backlot::test {
namespace {

namespace fs = std::filesystem;

/// How much of the change that it should make an update makes.
double share_kept(const Tensor& change, const Tensor& wanted) {
  return (change.dot(wanted) / wanted.dot(wanted)).item<double>();
}

void check_every_precision(const std::function<EngineOptions(const char*)>& options_for, int ranks) {
  const LoraFolder folder;
  const Lora lora = folder.add("all", changing("", 0.3, GENERATE(true, false)));
  const Tensor merged = final_latents(with({.adapter = path_of(lora, folder.path())}));
  const Tensor plain = final_latents(on_cpu());
  REQUIRE(distance(plain, merged) > 0.3);

  CHECK(distance(latents_with(options_for("float32"), folder, {lora}, ranks), merged) <=
        tolerance("float32", "video_latents"));
  CHECK(distance(latents_with(options_for("bf16"), folder, {lora}, ranks), merged) <=
        tolerance("bfloat16", "video_latents"));
  for (const char* precision : {"fp8", "int8"}) {
    CAPTURE(precision);
    const EngineOptions merging = with({.adapter = path_of(lora, folder.path())}, options_for(precision));
    const double of_merging = distance(latents_with(merging, folder, {}, ranks), merged);
    CHECK(distance(latents_with(options_for(precision), folder, {lora}, ranks), merged) <= 1.25 * of_merging);
  }
}

}  // namespace

TEST_CASE("every form of LoRA gives by request what diffusers gives") {
  const LoraFolder folder;
  const int ranks = GENERATE(1, 4);
  for (const char* form : {"diffusers", "peft", "comfyui", "diffsynth", "kohya"}) {
    check_against(form, latents_with(on_cpu(), folder, {folder.add(fixture(form))}, ranks));
  }
}

TEST_CASE("a LoRA on every parameter gives by request what merging it gives, in each precision and group size") {
  check_every_precision([](const char* precision) { return on_cpu(tiny_model(), precision); }, GENERATE(1, 2, 4));
}

TEST_CASE("on a GPU a LoRA gives by request what merging it gives", "[gpu]") {
  if (have_gpu()) check_every_precision([](const char* precision) { return on_gpu(tiny_model(), precision); }, 1);
}

TEST_CASE("LoRAs stack, each at its scale, on a profile's own adapter and on FastH3") {
  const LoraFolder folder;
  const EngineOptions base = GENERATE(on_cpu(), with({.fast = true}), with({.adapter = fixture("kohya")}));
  TensorFile replacing;
  replacing.tensors["transformer_blocks.1.attn.to_k.set_weight"] =
      at::randn({512, 64}, at::detail::createCPUGenerator(9)) / 8;
  const std::vector loras{folder.add(fixture("peft"), 0.5), folder.add("replacing", replacing, 0.9),
                          folder.add("whole", changing("attn.to_", 0.3, false), -0.7),
                          folder.add("all", changing("", 0.2), 1.5)};

  const h3::Plan plan = h3::Plan::of(base);
  h3::Sources sources = h3::Sources::of(plan, at::kCPU);
  for (const Lora& lora : loras) {
    const auto file = h3::AdapterFile::open(path_of(lora, folder.path()));
    tensor::AdapterScale scale{file, std::nullopt};
    const auto adapter =
        std::make_shared<tensor::Adapter>(read_adapter(file, scale, lora.scale, plan.config.dit, plan.sparse));
    sources.dit = tensor::merged_weights(std::move(sources.dit), adapter, at::kCPU);
  }
  h3::Model merged{plan.config, sources, {{0, Placement{}.peers}, at::kCPU}, plan.precisions};

  CHECK(distance(latents_with(base, folder, loras), final_latents(merged)) <= tolerance("float32", "video_latents"));
}

TEST_CASE("a LoRA leaves nothing behind, and its resume points are its own") {
  const LoraFolder folder;
  EngineOptions options = on_cpu(tiny_model(), GENERATE("float32", "bf16", "int8"));
  options.lora_folder = folder.path();
  const Lora first = folder.add("first", changing("", 0.3));
  const Lora second = folder.add("second", changing("", 0.3, true, 2));
  Lora weaker = first;
  weaker.scale = 0.5;
  const auto alone = [&](const std::vector<Lora>& loras) { return render_with(*h3::load(options, {}), loras); };

  const auto backend = h3::load(options, {});
  for (const std::vector<Lora>& loras : std::vector<std::vector<Lora>>{{first}, {}, {second}, {weaker}, {first}}) {
    CHECK(latents_in(render_with(*backend, loras)).equal(latents_in(alone(loras))));
  }
  const Recorder whole = alone({first});
  const auto& points = whole.resume_points;
  CHECK(latents_in(render_with(*backend, {first}, points.at(2))).equal(latents_in(whole)));
  for (const std::vector<Lora>& other : std::vector<std::vector<Lora>>{{}, {second}, {weaker}}) {
    CHECK(error_of([&] { render_with(*backend, other, points.at(2)); }).code.name() == "bad_resume");
  }
}

TEST_CASE("a faint update to AdaLN survives a table in bf16") {
  const LoraFolder folder;
  const Lora lora = folder.add("faint", changing("adaln_proj", 3e-4));
  const auto change_in = [&](const char* precision) {
    const EngineOptions options = on_cpu(tiny_model(), precision);
    const h3::Plan plan = h3::Plan::of(options);
    const auto model = h3::Model::load(plan, options, {});
    const auto schedule = h3::Schedule::shifted(20, 12, 3);
    const ClipSpec spec{.parameters = h3::family().request_defaults({}), .loras = {lora}};
    const h3::Denoiser adapted = h3::LoraCache{*model, plan, folder.path()}.denoiser_for(spec, schedule, 1 << 30);
    h3::AdaLn& ada_ln = model->partition->ada_ln;
    return (ada_ln.table(schedule, adapted.updates).blocks.to(at::kFloat) - ada_ln.table(schedule).blocks).flatten();
  };
  CHECK(std::abs(share_kept(change_in("bf16"), change_in("float32")) - 1) < 0.1);
}

TEST_CASE("the cache of LoRAs stays within the room that a clip leaves") {
  const LoraFolder folder;
  const h3::Plan plan = h3::Plan::of(on_cpu());
  const auto model = h3::Model::load(plan, on_cpu(), {});
  h3::LoraCache cache{*model, plan, folder.path()};
  const auto use = [&](const Lora& lora, std::int64_t room) {
    cache.denoiser_for({.parameters = h3::family().request_defaults({}), .loras = {lora}}, {}, room);
  };
  constexpr std::int64_t each = 4 * 512 * 64;
  const Lora first = folder.add("first", changing("transformer_blocks.0.attn.to_q", 0.3, false));
  const Lora second = folder.add("second", changing("transformer_blocks.1.attn.to_q", 0.3, false));

  CHECK_THAT(error_of([&] { use(first, each - 1); }).message,
             ContainsSubstring("ask for a smaller clip or fewer LoRAs"));
  use(first, 2 * each);
  use(second, 2 * each);
  fs::remove_all(folder.path());
  use(first, 2 * each);
  use(second, each);
  CHECK(error_of([&] { use(first, 2 * each); }).code.name() == "invalid_lora");
}

TEST_CASE("a LoRA that does not suit is the request's fault, and names no path") {
  const LoraFolder folder;
  const auto refusal = [&](EngineOptions options, const Lora& lora) {
    options.lora_folder = folder.path();
    const auto backend = h3::load(options, {});
    const Error error = error_of([&] { render_with(*backend, {lora}); });
    CHECK(error.blame == Blame::request);
    CHECK_THAT(error.message, ContainsSubstring("'" + lora.name + "'") && !ContainsSubstring(folder.path().string()));
    CHECK(render_with(*backend, {}).step == clip().steps);
    return error.message;
  };
  TensorFile shifted = changing("to_q", 0.1);
  shifted.metadata["flow_shift"] = "6";
  TensorFile laddered = changing("to_q", 0.1);
  laddered.metadata["base_schedule"] = "1, 0.3";

  CHECK_THAT(refusal(on_cpu(), folder.add("other", changing("to_q", 0.1).rename("to_q", "wq"))),
             ContainsSubstring("matches no parameter"));
  CHECK_THAT(refusal(on_cpu(), folder.add(bundled())), ContainsSubstring("gates"));
  CHECK_THAT(refusal(with({.fast = true}), folder.add("turbo_4step", changing("to_q", 0.1))),
             ContainsSubstring("is one already"));
  CHECK_THAT(refusal(on_cpu(), folder.add("shifted", shifted)), ContainsSubstring("set flow_shift to 6"));
  CHECK_THAT(refusal(on_cpu(), folder.add("laddered", laddered)), ContainsSubstring("noise levels 1, 0.3"));
}

}  // namespace backlot::test
