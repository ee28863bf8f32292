#include <ATen/ops/randn.h>

#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "workers/models/h3/model.hpp"

namespace backlot::test {

// A sequence that repeats itself, with its rotation, gives each row what one period gives. So a short run says what
// the last rows of a long one must be. These rows take the widest arrays beyond 2³² values.
TEST_CASE("a full-size block is right at the end of a sequence whose indices pass 32 bits", "[gpu]") {
  if (!have_gpu()) return;
  constexpr std::int64_t period = 2048;
  constexpr std::int64_t repeats = 104;
  const at::Device gpu = tensor::open_device(0, 1);
  const auto rounding = GENERATE(tensor::Rounding::none, tensor::Rounding::float8, tensor::Rounding::int8);
  const bool with_lora = GENERATE(false, true);
  const bool int8 = rounding == tensor::Rounding::int8;
  const bool int8_attention = int8 && have_hopper();
  CAPTURE(rounding, with_lora);

  const h3::DitConfig dit;
  const at::ScalarType stream = int8 ? at::kFloat : at::kBFloat16;
  const h3::Sources sources = h3::Sources::random(gpu);
  const h3::BlockSizes sizes{.width = dit.width,
                             .ffn_width = dit.ffn_width,
                             .heads = dit.heads,
                             .head_size = dit.head_size,
                             .epsilon = 1e-5,
                             .qk_epsilon = 1e-5,
                             .rounding = rounding,
                             .int8_attention = int8_attention};
  h3::Block block = h3::Block::load({*sources.dit, gpu, at::kBFloat16}, sizes, stream);
  tensor::Adapter lora;
  for (const auto& [name, outputs] : {std::pair{"attn.to_v.weight", 7168}, {"ff.net.0.proj.weight", 28672}}) {
    lora.changes[name] = {at::randn({64, dit.width}) / 73, at::randn({outputs, 64}) / 8};
  }
  if (with_lora) block = block.plus({{lora}, "", {}, gpu});

  const Tensor rows = at::randn({period, dit.width}, gpu).to(stream);
  const Tensor angles = at::randn({period, 3 * dit.rope_frequencies}, gpu);
  const auto last_period = [&](std::int64_t count) {
    const std::int64_t length = count * period;
    const auto tiles = int8_attention ? std::optional{tensor::Tiles::dense(length, gpu)} : std::nullopt;
    tensor::Residual x{rows.repeat({count, 1}), at::kBFloat16};
    const Tensor attended =
        block.attention(x.operand(block.norm1, {}, rounding), tensor::Rotation::by(angles.repeat({count, 1})), length,
                        tiles ? &*tiles : nullptr);
    x.add(attended);
    const Tensor fed = block.feed_forward(x.operand(block.norm2, {}, rounding));
    return std::pair{attended.slice(0, -period).cpu(), fed.slice(0, -period).cpu()};
  };

  const auto [attended, fed] = last_period(repeats);
  const auto [wanted_attended, wanted_fed] = last_period(1);
  // In 8 bits a difference in the last digit tips some values by a whole step.
  const double limit = rounding == tensor::Rounding::none ? 0.01 : 0.06;
  CHECK(distance(attended, wanted_attended) < limit);
  CHECK(distance(fed, wanted_fed) < limit);
  tensor::trim_gpu_memory(gpu);
}

TEST_CASE("no group admits more rows than the attention kernels can number") {
  const h3::ModelConfig config{.dit = {.takes_references = true}};
  const std::int64_t most = h3::WorkingMemory::of(config, false, 2, 1).rows_that_fit(std::int64_t{1} << 48, 1);
  CHECK(most >= 746'700);
  CHECK(most * 3 * config.dit.heads * config.dit.head_size / 8 <= INT_MAX);
}

}  // namespace backlot::test
