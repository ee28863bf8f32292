#include <set>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randn.h>

#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/workers/models/h3/golden.hpp"
#include "tests/workers/models/h3/tiny.hpp"
#include "workers/models/h3/bench.hpp"
#include "workers/models/h3/model.hpp"

namespace backlot::test {
namespace {

EngineOptions in_eight_bits(EngineOptions options, std::initializer_list<const char*> parameters) {
  for (const char* name : parameters) options.parameters.set(name, "int8");
  return options;
}

Tensor velocity_at(const Placement& placement, const EngineOptions& options) {
  const auto model = h3::Model::load(h3::Plan::of(options), options, placement);
  const ClipSpec spec{.size = {160, 96}, .frames = 39};
  // In bf16 the small text encoder is off by several percent, and differently in each group, so it is left out.
  const Tensor text = at::randn({70, model->config.dit.width}, at::detail::createCPUGenerator(1));
  const auto conditioning =
      model->partition->dit.condition(h3::PackedSequence::of(spec, {std::vector<std::int32_t>(70)}),
                                      text.to(model->group.device(), model->precisions.type()), {},
                                      model->partition->ada_ln.table(h3::Schedule::shifted(1, 12, 3)));
  Tensor velocity = model->partition->dit.velocity(model->noise(spec), conditioning, 0).video.cpu();
  model->group.mesh().poll(0);  // No rank leaves while its rows are still on their way.
  return velocity;
}

/// Of the last rank.
Tensor first_velocity(const EngineOptions& options, int ranks = 1) {
  Tensor velocity;
  on_ranks(ranks, [&](const Placement& placement) {
    const Tensor mine = velocity_at(placement, options);
    if (placement.rank == ranks - 1) velocity = mine;
  });
  return velocity;
}

}  // namespace

TEST_CASE("INT8 products add far less to bf16's error than FP8's do, on one rank or two, dense or sparse") {
  EngineOptions options = on_cpu();
  options.parameters.set("fast", GENERATE(false, true));
  options.parameters.set("sparsity", 0.0);  // Rounding may tip the choice of a tile, and here there are few.
  const Tensor exact = first_velocity(options);
  const int ranks = GENERATE(1, 2);
  const auto in = [&](const char* precision) {
    options.parameters.set("precision", precision);
    return first_velocity(options, ranks);
  };
  const Tensor bf16 = in("bf16");

  const double of_fp8 = distance(in("fp8"), bf16);
  const double of_int8 = distance(in("int8"), bf16);

  CHECK(of_fp8 < 0.1);
  CHECK(of_int8 > 0);
  // All else is still rounded to bf16, but not to the same values any more.
  CHECK(of_int8 < std::hypot(of_fp8 / 3, distance(bf16, exact)));
}

TEST_CASE("8-bit attention is near to exact attention, and a group gives what one rank gives, dense or sparse") {
  EngineOptions exact = on_cpu();
  exact.parameters.set("fast", GENERATE(false, true));
  exact.parameters.set("sparsity", 0.5);
  const EngineOptions rounded = in_eight_bits(exact, {"attention_precision"});

  const Tensor alone = first_velocity(rounded);

  const double off = distance(alone, first_velocity(exact));
  CHECK(off > 1e-4);
  CHECK(off < 0.04);  // What e4m3's weights and values do to attention's own result.
  CHECK(distance(first_velocity(rounded, GENERATE(2, 4)), alone) < off / 10);
}

TEST_CASE("with everything in 8 bits, a group is as near to float32 as one rank is") {
  EngineOptions options = on_cpu();
  options.parameters.set("fast", GENERATE(false, true));
  options.parameters.set("sparsity", 0.0);
  const Tensor exact = first_velocity(options);
  options = in_eight_bits(options, {"precision", "attention_precision"});

  CHECK(distance(first_velocity(options, GENERATE(2, 4)), exact) < 1.2 * distance(first_velocity(options), exact));
}

TEST_CASE("on harsh weights, INT8 is far nearer to bf16 than FP8 is") {
  const auto off = [](const char* precision) {
    const h3::Trial trial{.options = on_cpu(tiny_model(), precision),
                          .workloads = {{"small", {96, 64}, 22}},
                          .harshness = {.sharp_attention = true, .loud_channels = true}};
    return h3::distances(trial).at(0).figures.at("video");
  };
  CHECK(off("int8") < off("fp8") / 2);
}

TEST_CASE("the INT8 decoder's pictures are within 45 dB of the exact one's, on one rank or two") {
  const auto pictures = [&](const EngineOptions& options, int ranks) {
    Tensor rgb;
    on_ranks(ranks, [&](const Placement& placement) {
      const auto model = h3::Model::load(h3::Plan::of(options), options, placement);
      const ClipSpec spec{.size = {64, 32}, .frames = 39};
      const Tensor mine =
          decode_to_rgb(model->video, model->group, video_of(model->noise(spec), LatentShape::of(spec)));
      if (placement.rank == 0) rgb = mine;
    });
    return rgb;
  };
  const Tensor rounded = pictures(in_eight_bits(on_cpu(), {"decoder_precision"}), GENERATE(1, 2));

  const auto psnr = -10 * (rounded - pictures(on_cpu(), 1)).square().mean().log10().item<double>();
  CHECK(psnr > 45);
  CHECK(psnr < 90);
}

TEST_CASE("latents of 8-bit attention or products are no other mode's") {
  std::set<std::string> fingerprints;
  for (const char* precision : {"bf16", "fp8", "int8"}) {
    const EngineOptions options = on_cpu(tiny_model(), precision);
    for (const EngineOptions& each : {options, in_eight_bits(options, {"attention_precision"})}) {
      fingerprints.insert(h3::Model::load(h3::Plan::of(each), each, {})->fingerprint);
    }
  }
  CHECK(fingerprints.size() == 6);
}

TEST_CASE("on a GPU, everything in 8 bits is as near to float32 as on a CPU, on one NCCL rank or several", "[gpu]") {
  if (have_hopper()) CHECK(on_rank_processes(GENERATE(1, 2, 4), "one NCCL rank in 8 bits") == 0);
}

TEST_CASE("one NCCL rank in 8 bits", "[.]") {
  const bool fast = GENERATE(false, true);
  const auto velocity = [&](EngineOptions options, std::initializer_list<const char*> rounded,
                            const Placement& placement = {}) {
    options.parameters.set("fast", fast);
    options.parameters.set("sparsity", 0.0);
    return velocity_at(placement, in_eight_bits(options, rounded));
  };
  const auto all = {"precision", "attention_precision", "decoder_precision"};
  const Tensor exact = velocity(on_cpu(), {});

  // The two round differently from the first tipped value on, so they are as far from each other as from float32.
  const double on_a_cpu = distance(velocity(on_cpu(), all), exact);
  CHECK(distance(velocity(on_gpu(), all, inherited_placement()), exact) < 1.2 * on_a_cpu);
}

}  // namespace backlot::test
