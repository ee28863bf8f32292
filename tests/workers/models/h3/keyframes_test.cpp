#include <ATen/CPUGeneratorImpl.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/ops/randint.h>

#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "workers/models/h3/sources.hpp"
#include "workers/models/h3/video_encoder.hpp"
#include "workers/models/h3/vision_tower.hpp"

// The small checkpoint's heads and channels are too few to reach the GPU kernels that the release's sizes use.
namespace backlot::test {
namespace {

Tensor random_images(std::int64_t count, Size size) {
  return at::randint(256, {count, 3, size.height, size.width}, at::detail::createCPUGenerator(1), at::kByte);
}

}  // namespace

TEST_CASE("on a GPU a vision tower of the release's widths agrees in bf16 with float32", "[gpu]") {
  if (!have_gpu()) return;
  const at::Device gpu = tensor::open_device(0, 1);
  const h3::Sources sources = h3::Sources::random(gpu);
  const Size size = GENERATE(Size{256, 256}, Size{1344, 768});
  const Tensor images = random_images(25, size);
  const auto features = [&](at::ScalarType type) {
    const h3::VisionConfig shallow{.layers = 3, .deepstack_layers = {1}};
    return h3::VisionTower{{*sources.text, gpu, type}, shallow, h3::TextConfig{}.width}(images, size);
  };

  const h3::ImageFeatures got = features(at::kBFloat16);
  const h3::ImageFeatures want = features(at::kFloat);

  CHECK(distance(got.embeddings, want.embeddings) < 0.025);
  CHECK(distance(got.deepstack.at(0), want.deepstack.at(0)) < 0.025);
}

TEST_CASE("a vision tower moves to a GPU only if there is room, and sees the same from there", "[gpu]") {
  if (!have_gpu()) return;
  const at::Device gpu = tensor::open_device(0, 1);
  const h3::Sources sources = h3::Sources::random(gpu);
  h3::VisionTower tower{{*sources.text, gpu, at::kBFloat16}, {.layers = 2, .deepstack_layers = {0}}, 64};
  const Tensor images = random_images(1, {256, 256});
  const Tensor from_host = tower(images, {256, 256}).embeddings;
  const auto allocated = [&] { return at::accelerator::getDeviceStats(0).allocated_bytes[0].current; };
  const std::int64_t before = allocated();

  tower.settle_if_it_fits(100 << 20);
  CHECK(allocated() == before);
  tower.settle_if_it_fits(200 << 20);
  CHECK(allocated() > before + (100 << 20));
  CHECK(tower(images, {256, 256}).embeddings.equal(from_host));
}

TEST_CASE("on a GPU the full-size video encoder agrees with the CPU", "[gpu]") {
  if (!have_gpu()) return;
  const h3::Sources sources = h3::Sources::random(at::kCPU);
  const Tensor frames = GENERATE(true, false) ? random_images(1, {256, 256}) : random_images(22, {96, 64});
  const auto use = frames.size(0) == 1 ? h3::VideoEncoder::For::images : h3::VideoEncoder::For::videos;
  const auto latents = [&](at::Device device) {
    const tensor::Group alone{{0, Placement{}.peers}, device};
    return h3::VideoEncoder{{*sources.video, device, at::kFloat}, {}, alone, use}(frames);
  };
  CHECK(distance(latents(tensor::open_device(0, 1)), latents(at::kCPU)) < 5e-4);
}

}  // namespace backlot::test
