#include "workers/tensor/nvidia_sparse.hpp"

#include <ATen/Context.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/full.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randn.h>

#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/support/ranks/scoped_variable.hpp"
#include "tests/support/skip.hpp"
#include "workers/group/process.hpp"
#include "workers/tensor/device.hpp"
#include "workers/tensor/gpus.hpp"
#include "workers/tensor/nvidia_interface.hpp"

namespace backlot::test {
namespace {

using namespace tensor;

constexpr const char* nvidia_variable = "BACKLOT_NVIDIA_KERNELS";

/// tests/e2e/test_nvidia_kernels.py builds one, and runs these cases with it.
bool have_nvidia_library() {
  const bool found = !nvidia_library().empty();
  if (!found) note_skip("it needs the library that ops/build-nvidia-kernels makes");
  return found;
}

bool have_nvidia_kernel() { return have_hopper() && have_nvidia_library(); }

/// `count` sizes, among which is every one from 1 to 64.
std::vector<std::int32_t> uneven_sizes(int count) {
  std::vector<std::int32_t> sizes(count);
  for (int tile = 0; tile < count; ++tile) sizes[tile] = 1 + tile * 37 % 64;
  return sizes;
}

/// A prompt of 64 tokens and 414 rows of sound, and then 37 x 24 x 42 rows of video in cubes of 4.
std::vector<std::int32_t> sizes_at_1344x768() {
  std::vector<std::int32_t> sizes{64, 64, 64, 64, 64, 64, 64, 30};
  for (int frame = 0; frame < 37; frame += 4) {
    for (int row = 0; row < 24; row += 4) {
      for (int column = 0; column < 42; column += 4)
        sizes.push_back(std::min(4, 37 - frame) * 4 * std::min(4, 42 - column));
    }
  }
  return sizes;
}

/// Leaves both of the allocator's pools full of ones, which are NaN as values and -1 as entries.
void poison_fresh_memory(at::Device device) {
  trim_gpu_memory(device);
  const auto bytes = at::TensorOptions{at::kByte}.device(device);
  std::vector<Tensor> blocks{at::full({std::int64_t{4} << 30}, 0xff, bytes)};
  while (blocks.size() < 64) blocks.push_back(at::full({1 << 20}, 0xff, bytes));
}

/// Every tile of every head gets a list of its own.
Tensor random_choice(const Tiles& tiles, int heads, at::Device device) {
  Tensor chosen = at::empty({heads, tiles.video(), tiles.kept}, at::TensorOptions{at::kInt}.device(device));
  for (const Tensor& head : chosen.unbind()) {
    const Tensor best = std::get<1>(at::rand({tiles.video(), tiles.video()}, device).topk(tiles.kept));
    head.copy_(std::get<0>(best.sort()) + tiles.prefix);
  }
  return chosen;
}

/// Compares each row of each head by itself, since one wrong tile would vanish in the distance of a long clip.
void check_nvidia(const std::vector<std::int32_t>& sizes, std::int64_t prefix, double sparsity, int heads,
                  double spread = 1) {
  CAPTURE(sizes.size(), prefix, sparsity, heads, spread);
  const at::Device device = open_device(0, 1);
  at::manual_seed(1);
  const Tiles tiles{sizes, prefix, sparsity, device};
  const Tensor chosen = random_choice(tiles, heads, device);
  poison_fresh_memory(device);
  const auto narrow = at::TensorOptions{at::kBFloat16}.device(device);
  const Tensor qkv = at::randn({tiles.rows.back().end(), 3 * heads, 128}, narrow).mul_(spread);

  const Tensor got = attend_tiles_by_nvidia(qkv, tiles, chosen);

  REQUIRE(got.defined());
  const Tensor want = plain::attend_tiles(qkv, tiles, chosen);
  REQUIRE(got.sizes() == want.sizes());
  const auto norms = [](const Tensor& x) { return x.view({-1, 128}).norm(2, {1}, false, at::kFloat); };
  const Tensor distances = norms(got - want) / norms(want);
  CHECK(distances.mean().item<double>() < 4e-3);
  CHECK(distances.max().item<double>() < 1e-2);
  CHECK(attend_tiles_by_nvidia(qkv, tiles, chosen).equal(got));
}

Tensor attend_on_cpu() {
  const Tiles tiles{{3, 64}, 1, 0.5, at::kCPU};
  return attend_tiles_by_nvidia(at::full({67, 3, 128}, 1, at::kBFloat16), tiles, at::full({1, 1, 1}, 1, at::kInt));
}

}  // namespace

TEST_CASE("NVIDIA's library is looked for beside our own, wherever that is", "[nvidia]") {
  if (!built_with_cuda()) return note_skip("it needs a build with nvcc");
  const TempDir installation;
  std::filesystem::create_symlink(own_kernel_library(), installation / "libbacklot_cuda.so");
  const char* const others = std::getenv("LD_LIBRARY_PATH");
  const ScopedVariable search{"LD_LIBRARY_PATH", installation.path().string() + ":" + (others ? others : "/lib")};
  const ScopedVariable unnamed{nvidia_variable, ""};

  CHECK(on_rank_processes(1, "in an installation at the head of LD_LIBRARY_PATH") == 0);
}

TEST_CASE("in an installation at the head of LD_LIBRARY_PATH", "[.]") {
  inherited_placement();
  const std::string search = std::getenv("LD_LIBRARY_PATH");
  const std::filesystem::path file = search.substr(0, search.find(':')) + "/libbacklot_nvidia.so";
  CHECK(nvidia_library().empty());
  CHECK_FALSE(attend_on_cpu().defined());

  write_file(file, "");

  CHECK(nvidia_library() == file);
  CHECK_THAT(error_of(attend_on_cpu).message, ContainsSubstring("or remove it"));
}

TEST_CASE("a named library of NVIDIA's kernels that is missing is an error", "[nvidia]") {
  const TempDir folder;
  const std::filesystem::path file = GENERATE(true, false) ? folder / "absent.so" : folder.path();
  const ScopedVariable named{nvidia_variable, file};

  const Error error = error_of(nvidia_library);

  CHECK_THAT(error.message, ContainsSubstring(file.string()) && ContainsSubstring("ops/build-nvidia-kernels") &&
                                ContainsSubstring("unset BACKLOT_NVIDIA_KERNELS"));
  CHECK(error_of(attend_on_cpu) == error);
}

TEST_CASE("a file that is not this release's library of NVIDIA's kernels is refused on first use", "[nvidia]") {
  const TempDir folder;
  const auto check = [](const std::filesystem::path& file, const std::string& cause) {
    const ScopedVariable named{nvidia_variable, file};
    CHECK(nvidia_library() == file);
    CHECK_THAT(error_of(attend_on_cpu).message, ContainsSubstring(file.string()) && ContainsSubstring(cause) &&
                                                    ContainsSubstring("ops/build-nvidia-kernels"));
  };
  write_file(folder / "text.so", std::string(1000, 'a'));

  check(folder / "text.so", "ELF");
  check(program_folder() / "libold_nvidia_kernels.so", "has version 0");
  if (built_with_cuda()) check(own_kernel_library(), "some other library");
}

TEST_CASE("NVIDIA's library loads, declines a CPU, and then no longer needs its file", "[nvidia]") {
  if (!have_nvidia_library()) return;
  const TempDir folder;
  std::filesystem::copy_file(nvidia_library(), folder / "copy.so");
  const ScopedVariable named{nvidia_variable, folder / "copy.so"};

  CHECK_FALSE(attend_on_cpu().defined());
  std::filesystem::remove(folder / "copy.so");
  CHECK_FALSE(attend_on_cpu().defined());
}

TEST_CASE("NVIDIA's attention equals the plain form on tiles of every size", "[gpu][nvidia]") {
  if (!have_nvidia_kernel()) return;
  check_nvidia({1}, 0, 0.9, 1);
  check_nvidia({64, 64}, 1, 0.9, 2);
  for (const int heads : {7, 56}) check_nvidia(uneven_sizes(67), 3, 0.9, heads);
}

TEST_CASE("NVIDIA's attention follows lists of any length", "[gpu][nvidia]") {
  if (!have_nvidia_kernel()) return;
  const int kept = GENERATE(1, 2, 7, 8, 9, 33, 65, 300);
  check_nvidia(uneven_sizes(300), 0, 1 - (kept - 0.5) / 300, 3);
}

TEST_CASE("NVIDIA's attention takes logits in the thousands", "[gpu][nvidia]") {
  if (!have_nvidia_kernel()) return;
  check_nvidia(uneven_sizes(80), 5, 0.5, 7, GENERATE(3, 8, 30));
}

TEST_CASE("NVIDIA's attention equals the plain form at 1344x768 and 124 frames", "[gpu][nvidia]") {
  if (!have_nvidia_kernel()) return;
  check_nvidia(sizes_at_1344x768(), 8, 0.9, 7, 8);
  check_nvidia(sizes_at_1344x768(), 8, 0.9, 56);
}

TEST_CASE("NVIDIA's attention takes a long prefix", "[gpu][nvidia]") {
  if (!have_nvidia_kernel()) return;
  check_nvidia(uneven_sizes(1600), 1500, 0.9, 7);
}

TEST_CASE("NVIDIA's attention takes as many tiles as its strides allow, and declines the rest", "[gpu][nvidia]") {
  if (!have_nvidia_kernel()) return;
  constexpr int most = BacklotNvidiaAttention::max_tiles;
  // More than the longest clip's 786,432 rows, and more than 2^31 values.
  check_nvidia(std::vector(most, 50), 4, 0.999, 7);

  const at::Device device = open_device(0, 1);
  const auto declines = [&](int count, std::int64_t head_size, at::ScalarType type) {
    const Tiles tiles{std::vector(count, 1), count - 1, 0, device};
    const Tensor qkv = at::full({count, 3, head_size}, 1, at::TensorOptions{type}.device(device));
    return !attend_tiles_by_nvidia(qkv, tiles, random_choice(tiles, 1, device)).defined();
  };
  CHECK_FALSE(declines(2, 128, at::kBFloat16));
  CHECK(declines(most + 1, 128, at::kBFloat16));
  CHECK(declines(2, 64, at::kBFloat16));
  CHECK(declines(2, 128, at::kHalf));
}

}  // namespace backlot::test
