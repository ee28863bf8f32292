#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/tensor.h>

#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/workers/models/h3/golden.hpp"
#include "tests/workers/models/h3/tiny.hpp"
#include "workers/models/h3/names.hpp"
#include "workers/tensor/gpus.hpp"

namespace backlot::test {
namespace {

using namespace h3;

/// One layer of sparse attention as FastVideo's backend computes it, in packed order.
void check_layer(const std::string& name, at::Device device, at::ScalarType type) {
  CAPTURE(name, type);
  const tensor::SafetensorsFile file{golden_path(name + ".safetensors")};
  const auto golden = [&](const char* key) { return tensor::view_of(file.at(key), key); };
  const auto number = [&](const char* key, int index) { return golden(key)[index].item<int>(); };
  const TileOrder order =
      TileOrder::of({.text = {0, number("prefix_segments", 0)},
                     .inputs = {0, number("prefix_segments", 1)},
                     .audio = {0, number("prefix_segments", 2)},
                     .grid = {number("video_grid", 0), number("video_grid", 1), number("video_grid", 2)}});
  const auto prefix_rows = golden("prefix_segments").sum().item<std::int64_t>();
  const Tensor to_tiles = at::cat({at::arange(prefix_rows), at::tensor(order.video_rows) + prefix_rows});
  REQUIRE(at::tensor(order.sizes).equal(golden("tile_sizes")));
  REQUIRE(to_tiles.equal(golden("row_slot").argsort()));

  const tensor::Tiles tiles{order.sizes, order.prefix_tiles, golden("sparsity").item<double>(), device};
  const auto tiled = [&](const char* key) { return golden(key).index_select(0, to_tiles).to(device, type); };
  const Tensor qkv = at::cat({tiled("q"), tiled("k"), tiled("v")}, 1);

  const auto means = pool_tiles(qkv, tiles).chunk(3);
  const Tensor scores = means[0].bmm(means[1].transpose(1, 2)) / std::sqrt(qkv.size(2));
  CHECK(distance(scores, golden("tile_scores")) < 1e-5);
  const Tensor mask = golden("tile_mask").new_ones(scores.sizes());
  mask.slice(1, tiles.prefix).slice(2, tiles.prefix).zero_();
  mask.slice(1, tiles.prefix).scatter_(2, choose_tiles(scores, tiles).cpu().to(at::kLong), 1);
  CHECK(mask.equal(golden("tile_mask")));

  // One rounding to bf16 moves a tensor by 1.7e-3 of its size, and the output has been through up to four.
  const double limit = type == at::kFloat ? 1e-5 : 4e-3;
  const auto [fine, coarse] = sparse_attention(qkv, tiles);
  CHECK(distance(coarse, golden("coarse").transpose(0, 1).flatten(1)) < limit);
  const Tensor out =
      tensor::add_coarse({fine.unsqueeze(0), coarse.unsqueeze(0)}, tiled("gate").flatten(1), tiles.tile_of_row);
  CHECK(distance(out, golden("output").index_select(0, to_tiles).flatten(1)) < limit);
}

/// The small checkpoint's DiT, with gates.
class Gated final : public tensor::WeightSource {
public:
  explicit Gated(const Plan& plan, const at::Generator& generator)
      : base_{tensor::stored_weights(plan.checkpoint.dit_weights())} {
    const DitConfig& config = plan.config.dit;
    for (int layer = 0; layer < config.layers; ++layer) {
      gates_[gate_name(layer)] = at::randn({config.heads * config.head_size, config.width}, generator) / 8;
    }
  }

  bool has(const std::string& name) override { return gates_.contains(name) || base_->has(name); }
  Tensor read(const std::string& name, at::IntArrayRef shape, tensor::Home home) override {
    return gates_.contains(name) ? gates_.at(name) : base_->read(name, shape, home);
  }
  std::string fingerprint() const override { return ""; }

private:
  Sources::Source base_;
  std::map<std::string, Tensor> gates_;
};

/// A case of tests/fixtures/h3/make_vsa_dit.py.
struct DitCase {
  std::string name;
  bool keyframes = false;
  double sparsity;

  Latents velocity(const tensor::Group& group, at::ScalarType type,
                   Dit::Attention attention = Dit::Attention::as_trained) const {
    const at::Generator generator = at::detail::createCPUGenerator(5);
    const auto draw = [&](std::int64_t rows, std::int64_t width) {
      return at::randn({rows, width}, generator).to(group.device());
    };
    const Plan plan = Plan::of(on_cpu());
    DitConfig config = plan.config.dit;
    config.sparsity = sparsity;
    Gated source{plan, generator};
    const tensor::Weights weights{source, group.device(), type};
    const Dit dit{weights, config, group, {}};

    const ClipSpec plain{.size = {288, 160}, .frames = 56};
    const ClipSpec spec = keyframes ? with_keyframes(plain) : plain;
    const auto sequence = PackedSequence::of(spec, {std::vector<std::int32_t>(70)});
    const Tensor text = dit.refine(draw(sequence.text.count, config.text_width).to(type));
    const auto pictures = draw(sequence.inputs.count + sequence.video.count, config.video_row_width())
                              .split_with_sizes({sequence.inputs.count, sequence.video.count});
    const Latents latents{pictures[1], draw(sequence.audio.count, config.audio_channels)};
    const ModulationTable table = AdaLn{weights, config, group}.table(Schedule::shifted(4, 12, 3));
    const auto given = keyframes ? pictures[0].chunk(2) : std::vector<Tensor>{};
    return dit.velocity(latents, dit.condition(sequence, text, given, table, attention), 1);
  }

  double distance_of(const std::string& part, const Tensor& velocity) const {
    const tensor::SafetensorsFile file{golden_path("vsa_dit.safetensors")};
    return distance(velocity.slice(1, 0, {}, 7), tensor::view_of(file.at(name + "." + part), part));
  }

  void check(const Latents& velocity, at::ScalarType type) const {
    CAPTURE(name, type);
    const char* const limits = type == at::kFloat ? "float32" : "bfloat16";
    CHECK(distance_of("video", velocity.video) <= tolerance(limits, "video_velocity"));
    CHECK(distance_of("audio", velocity.audio) <= tolerance(limits, "audio_velocity"));
  }
};

const std::array<DitCase, 2> dit_cases{{{"prompt", false, 0.9}, {"keyframes", true, 0.75}}};

tensor::Group group_of(const Placement& placement, std::optional<int> gpu = std::nullopt) {
  return {{placement.rank, placement.peers}, tensor::open_device(gpu, 1), /*share_gpu=*/true};
}

void check_dit_on_gpu(const Placement& placement) {
  const tensor::Group group = group_of(placement, 0);
  for (const DitCase& each : dit_cases) {
    for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) each.check(each.velocity(group, type), type);
  }
  group.mesh().poll(0);  // No rank leaves while its rows are still on their way.
}

}  // namespace

TEST_CASE("a layer of sparse attention matches FastVideo's") {
  const at::ScalarType type = GENERATE(at::kFloat, at::kBFloat16);
  check_layer(GENERATE("vsa_ragged_d128", "vsa_keyframe_d16"), tensor::open_device(std::nullopt, 1), type);
}

TEST_CASE("on a GPU a layer of sparse attention matches FastVideo's", "[gpu]") {
  if (!have_gpu()) return;
  const at::ScalarType type = GENERATE(at::kFloat, at::kBFloat16);
  check_layer(GENERATE("vsa_ragged_d128", "vsa_keyframe_d16"), tensor::open_device(0, 1), type);
}

TEST_CASE("the workloads have the tiles that the manual gives") {
  const auto counts = [](Size size, int frames) {
    const auto order =
        TileOrder::of(PackedSequence::of({.size = size, .frames = frames}, {std::vector<std::int32_t>(64)}));
    const tensor::Tiles tiles{order.sizes, order.prefix_tiles, 0.9, at::kCPU};
    return std::vector{tiles.prefix, tiles.video(), tiles.kept};
  };
  CHECK(counts({448, 256}, 243) == std::vector<std::int64_t>{14, 144, 15});
  CHECK(counts({1344, 768}, 124) == std::vector<std::int64_t>{8, 660, 66});
}

TEST_CASE("the sparse DiT matches the reference in each precision and group size") {
  const DitCase& each = dit_cases.at(GENERATE(0, 1));
  const at::ScalarType type = GENERATE(at::kFloat, at::kBFloat16);
  std::vector<Latents> got(GENERATE(1, 2, 4));
  CAPTURE(got.size());

  on_ranks(static_cast<int>(got.size()),
           [&](const Placement& placement) { got[placement.rank] = each.velocity(group_of(placement), type); });

  each.check(got.front(), type);
  CHECK(got.back().video.equal(got.front().video));
}

TEST_CASE("dense attention on gated weights is far from that reference") {
  const DitCase& each = dit_cases.front();
  const Latents dense = each.velocity(group_of({}), at::kFloat, Dit::Attention::dense);
  CHECK(each.distance_of("video", dense.video) > 2 * tolerance("bfloat16", "video_velocity"));
}

TEST_CASE("the sparse DiT matches the reference on a GPU", "[gpu]") {
  if (have_gpu()) check_dit_on_gpu({});
}

TEST_CASE("the sparse DiT matches the reference on NCCL ranks that share a GPU", "[gpu]") {
  if (!have_kernels()) return;
  CHECK(on_rank_processes(GENERATE(2, 4), "one NCCL rank of the sparse DiT") == 0);
}

TEST_CASE("one NCCL rank of the sparse DiT", "[.]") { check_dit_on_gpu(inherited_placement()); }

}  // namespace backlot::test
