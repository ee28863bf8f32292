#include <ATen/ops/arange.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include "tests/support/catch.hpp"
#include "tests/support/ranks/pauses.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/workers/models/h3/tiny.hpp"
#include "workers/models/h3/h3.hpp"
#include "workers/tensor/gpus.hpp"

namespace backlot::test {
namespace {

const ClipSpec cropped_clip{.prompt = "a red ball", .size = {64, 40}, .frames = 22, .steps = 4, .seed = 7};

/// [frame, 2]: the middle of what is bright in each picture [frame, y, x], as shares of its height and width.
Tensor bright_spots(const Tensor& pictures) {
  const Tensor values = pictures.to(at::kFloat);
  const Tensor bright = values > (values.amax({1, 2}, true) + values.mean({1, 2}, true)) / 2;
  const auto along = [&](int axis) {
    const Tensor counts = bright.sum(3 - axis);
    return (counts * (at::arange(counts.size(1)) + 0.5)).sum(1) / counts.sum(1) / counts.size(1);
  };
  return at::stack({along(1), along(2)}, 1);
}

void check_demo_previews(const EngineOptions& options) {
  const ClipSpec spec{.prompt = "a green ball bounces", .size = {448, 256}, .frames = 124, .steps = 8, .seed = 2};
  Recorder seen;
  seen.watches = true;
  h3::load(options, {})->render(spec, {}, {}, seen);
  REQUIRE(seen.preview_size == Size{56, 32});

  const Tensor luma = at::tensor(seen.pixels).view({spec.frames, -1, 448}).slice(1, 0, 256);
  const Tensor wanted = bright_spots(luma.slice(0, 2, std::nullopt, 4));
  REQUIRE(wanted.std(0).min().item<double>() > 0.1);
  for (const int step : {1, 4, 8}) {
    CAPTURE(step);
    const Tensor frames = at::tensor(seen.previews.at(step)).view({31, 32, 56, 3});
    const Tensor apart = (bright_spots(frames.select(3, 1)) - wanted).abs();
    if (step > 1) CHECK(apart.mean().item<double>() < 0.07);  // At first the model itself has not chosen a path.
    const Tensor peaks = frames.amax({1, 2}).to(at::kFloat).mean(0);
    CHECK((peaks[1] - peaks[0].maximum(peaks[2])).item<double>() > 60);
  }
}

}  // namespace

TEST_CASE("neither previews nor a pause at any step change the clip") {
  const auto [ranks, sampler] = GENERATE(table<int, std::string>({{1, "euler"}, {2, "res_multistep"}, {4, "euler"}}));
  ClipSpec spec = cropped_clip;
  spec.parameters.set("sampler", sampler);
  std::vector<Pauses> seen(ranks);
  on_ranks(ranks, [&](const Placement& placement) {
    seen[placement.rank] = Pauses::run(*h3::load(on_cpu(), placement), placement, spec);
  });
  for (int rank = 0; rank < ranks; ++rank) seen[rank].check(rank, {8, 5}, 6);
}

TEST_CASE("the demo model's previews have the ball's colour at once, and its path by half way", "[long]") {
  check_demo_previews(on_cpu(source_path("ops/models/demo")));
}

TEST_CASE("on a GPU previews show the ball, and neither they nor a pause change the clip", "[gpu]") {
  if (!have_gpu()) return;
  check_demo_previews(on_gpu(source_path("ops/models/demo")));
  Pauses::run(*h3::load(on_gpu(), {}), {}, cropped_clip).check(0, {8, 5}, 6);
  if (tensor::built_with_cuda()) CHECK(on_rank_processes(4, "one NCCL rank of the pauses") == 0);
}

TEST_CASE("one NCCL rank of the pauses", "[.]") {
  const Placement placement = inherited_placement();
  Pauses::run(*h3::load(on_gpu(), placement), placement, cropped_clip).check(placement.rank, {8, 5}, 6);
}

}  // namespace backlot::test
