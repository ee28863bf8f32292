#include "workers/engine/preview.hpp"

#include <cmath>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>

#include "tests/support/catch.hpp"

namespace backlot::test {
namespace {

/// Its first three channels are the colour of a cell of 16x16 pixels and 4 frames.
tensor::PreviewedDecoder flat_cells(double gain) {
  const auto decode = [gain](const Tensor& latents) {
    return 0.5 + gain * latents.slice(3, 0, 3).movedim(3, 1).repeat_interleave(16, 2).repeat_interleave(16, 3);
  };
  return {5, 16, 4, 3, decode, [](int frame) { return frame / 4; }};
}

}  // namespace

TEST_CASE("a previewer learns its decoder's colours, and shows only what is delivered") {
  const Tensor random_state = at::detail::getDefaultCPUGenerator().get_state();
  const tensor::Previewer previewer{flat_cells(0.25), at::kCPU, /*random_weights=*/false};
  CHECK(at::detail::getDefaultCPUGenerator().get_state().equal(random_state));

  // Red in the first half of the time, and green in the rows that are cut off.
  const Tensor latents = at::zeros({2, 8, 8, 5});
  latents[0].select(2, 0).fill_(1);
  for (const int row : {0, 7}) latents.select(1, row).select(2, 1).fill_(2);
  const Tensor frames = previewer(latents, {.size = {128, 64}, .frames = 8, .canvas_multiple = 128});

  REQUIRE(frames.sizes() == at::IntArrayRef{2, 8, 16, 3});
  const Tensor wanted = at::full(frames.sizes(), 127.5);
  wanted[0].select(2, 0).fill_(191);
  CHECK((frames - wanted).abs().max().item<double>() < 6);
}

TEST_CASE("a preview is bounded however large the clip is, and survives what is not finite") {
  const tensor::Previewer previewer{flat_cells(NAN), at::kCPU, /*random_weights=*/true};
  const Tensor frames = previewer(at::full({100, 2, 4, 5}, INFINITY), {.size = {4096, 2048}, .frames = 400});
  CHECK(frames.sizes() == at::IntArrayRef{48, 128, 256, 3});
  CHECK(!frames.any().item<bool>());
}

}  // namespace backlot::test
