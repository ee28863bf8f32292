#include "workers/engine/group.hpp"

#include <ATen/ops/arange.h>

#include "tests/support/catch.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "workers/tensor/gpus.hpp"

namespace backlot::test {
namespace {

/// Whether each collective gave this rank what it should, for a number of rows that leaves the shares unequal.
std::vector<bool> try_collectives(const Placement& placement, std::optional<int> gpu) {
  const at::Device device = tensor::open_device(gpu, 1);
  const tensor::Group group{{placement.rank, placement.peers}, device, /*share_gpu=*/true};
  std::vector<bool> right;
  for (const std::int64_t rows : {1, 7, 1001}) {
    const Tensor all = at::arange(rows * 3, at::TensorOptions{at::kFloat}.device(device)).view({rows, 3});
    const Tensor mine = group.shares(all)[group.rank()];
    right.push_back(group.all_gather(mine, [&](int rank) { return group.share(rows, rank).count; }).equal(all));
    right.push_back(group.sum(all * (group.rank() + 1)).equal(all * (group.size() * (group.size() + 1) / 2)));

    // Each rank sends every rank that one's share, marked with the sender.
    const Tensor received = mine.new_empty({group.size(), mine.size(0), 3});
    group.exchange(group.shares(all + 10'000 * group.rank()), received.unbind()).finish();
    right.push_back(received.equal(mine + 10'000 * at::arange(group.size(), device).view({-1, 1, 1})));
  }
  right.push_back(group.measured().contains("exchange_rate") == (group.size() > 1));
  group.mesh().poll(0);
  return right;
}

const std::vector<bool> all_right(10, true);

}  // namespace

TEST_CASE("CPU ranks gather, sum and exchange unequal shares") {
  std::vector<std::vector<bool>> results(GENERATE(1, 2, 4, 8));
  on_ranks(static_cast<int>(results.size()),
           [&](const Placement& placement) { results[placement.rank] = try_collectives(placement, std::nullopt); });
  for (const auto& result : results) CHECK(result == all_right);
}

TEST_CASE("a rank that is alone keeps its own share, and gets noise for the others'") {
  const tensor::Group group{tensor::Mesh::alone(4), tensor::open_device(std::nullopt, 1)};
  const Tensor sent = at::arange(4000, at::kFloat);
  const Tensor received = sent.new_zeros({4, 1000});

  group.exchange(group.shares(sent), received.unbind()).finish();

  CHECK(received[0].equal(sent.narrow(0, 0, 1000)));
  CHECK(((received.slice(0, 1).std(1) - 1).abs() < 0.2).all().item<bool>());
  CHECK(group.mesh().poll(7) == std::vector<std::int64_t>(4, 7));
}

TEST_CASE("NCCL ranks gather, sum and exchange unequal shares", "[gpu]") {
  if (!have_kernels()) return;
  CHECK(on_rank_processes(4, "one NCCL rank of the collectives") == 0);
}

TEST_CASE("one NCCL rank of the collectives", "[.]") { CHECK(try_collectives(inherited_placement(), 0) == all_right); }

TEST_CASE("a tensor larger than the staging buffers goes to a GPU and back", "[gpu]") {
  if (!have_gpu()) return;
  const at::Device device = tensor::open_device(0, 0);
  const Tensor strided = at::arange(9001 * 3000, at::kInt).view({9001, 3000}).narrow(1, 100, 2800);

  const tensor::Download download{tensor::upload(strided, device, at::kLong)};

  CHECK(download.get().equal(strided.to(at::kLong)));
}

}  // namespace backlot::test
