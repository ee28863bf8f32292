#include <array>
#include <cstdlib>
#include <latch>
#include <thread>

#include <sys/socket.h>

#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/support/ranks/scoped_variable.hpp"
#include "workers/engine/cuda/nccl.hpp"
#include "workers/engine/deadline.hpp"
#include "workers/engine/group.hpp"
#include "workers/engine/nccl_settings.hpp"

namespace backlot::test {
namespace {

using namespace std::chrono_literals;
using MeasuredFacts = std::map<std::string, std::string>;

/// How joining ends for a rank: with no message if all is well.
Error joining(const Placement& placement, std::chrono::duration<double> limit, at::Device device = at::kCPU) {
  try {
    const tensor::Group group{{placement.rank, placement.peers}, device, /*share_gpu=*/true, limit};
    return {};
  } catch (const Failure& failure) {
    return failure.error();
  }
}

/// Three ranks join, and what rank 2 sends to rank 1 meets `fault`, which gets each byte and its number, and says
/// whether to pass it on.
std::array<Error, 3> join_with(const std::function<bool(char&, long)>& fault, std::chrono::duration<double> limit) {
  const Sockets direct{3};
  Sockets detour{2};
  std::array placements{direct.placement(0), direct.placement(1), direct.placement(2)};
  const int toward_2 = std::exchange(placements[1].peers[2], detour.placement(0).peers[1]);
  const int toward_1 = detour.placement(1).peers[0];

  const auto relay = [](int from, int to, const std::function<bool(char&, long)>& passes) {
    std::array<char, 1 << 16> buffer{};
    for (long number = 0, count = 0; (count = ::recv(from, buffer.data(), buffer.size(), 0)) > 0;) {
      std::string kept;
      for (char& byte : std::span{buffer}.first(count)) {
        if (passes(byte, number++)) kept += byte;
      }
      ::send(to, kept.data(), kept.size(), MSG_NOSIGNAL);
    }
  };
  const std::jthread forth{relay, toward_2, toward_1, fault};
  const std::jthread back{relay, toward_1, toward_2, [](char&, long) { return true; }};

  std::array<Error, 3> errors;
  on_ranks(3, [&](const Placement& of) { errors[of.rank] = joining(placements[of.rank], limit); });
  detour.hang_up(1);
  ::shutdown(toward_2, SHUT_RDWR);
  return errors;
}

/// The last rank gets only as far as `last_rank` takes it. The others must give up, and say so with these words.
[[noreturn]] void expect_nccl_to_give_up(std::chrono::seconds limit, const std::string& words,
                                         const std::function<void(const tensor::Mesh&, at::Device)>& last_rank) {
  const Placement placement = inherited_placement();
  const at::Device device = tensor::open_device(0, 1);
  const tensor::Mesh mesh{placement.rank, placement.peers};
  mesh.poll(0);
  if (placement.rank + 1 == placement.group_size()) {
    last_rank(mesh, device);
  } else {
    const Error error = joining(placement, limit, device);
    REQUIRE_THAT(error.message, ContainsSubstring(words) && ContainsSubstring("NCCL_DEBUG=INFO"));
    REQUIRE(error.code == errc::rank_hung);
    REQUIRE(std::getenv("NCCL_NVLS_ENABLE") != nullptr);
  }
  // A rank that left early would be an error to NCCL, and no longer a hang.
  mesh.poll(0);
  std::_Exit(EXIT_SUCCESS);  // As a rank does, since a thread is still inside NCCL.
}

}  // namespace

TEST_CASE("ranks that have joined agree on their rate of exchange") {
  std::vector<MeasuredFacts> facts(4);
  on_ranks(4, [&](const Placement& placement) {
    facts[placement.rank] = tensor::Group{{placement.rank, placement.peers}, at::kCPU}.measured();
  });

  CHECK(facts == std::vector(4, facts[0]));
  CHECK(facts[0].size() == 1);
  CHECK_THAT(facts[0].at("exchange_rate"), ContainsSubstring(" GB/s"));
  CHECK(tensor::Group{{0, {-1}}, at::kCPU}.measured().empty());
  CHECK(tensor::Group{tensor::Mesh::alone(4), at::kCPU}.measured().empty());
}

TEST_CASE("a slow exchange is a warning only between separate GPUs") {
  using tensor::Link;
  const auto facts = [](Link link, double rate) { return tensor::ExchangeTrial{link, rate}.facts(); };
  CHECK(facts(Link::gpus, 300e9) == MeasuredFacts{{"exchange_rate", "300.00 GB/s"}});
  CHECK(facts(Link::one_gpu, 2e9) == MeasuredFacts{{"exchange_rate", "2.00 GB/s"}});
  CHECK_THAT(facts(Link::gpus, 20e9).at("exchange_warning"), ContainsSubstring("only 20.00 GB/s"));
}

TEST_CASE("one wrong bit in the first exchanges fails the joining on every rank") {
  // In the first message, in the last, and never.
  const long wrong = GENERATE(1000, 1'000'000, -1);
  const auto flip = [&](char& byte, long number) {
    if (number == wrong) byte ^= 4;
    return true;
  };
  for (const Error& error : join_with(flip, 2min)) {
    if (wrong < 0) {
      CHECK(error.message.empty());
    } else {
      CHECK_THAT(error.message, ContainsSubstring("rank 1 received other bytes than rank 2 sent"));
    }
  }
}

TEST_CASE("a first exchange that stalls fails the joining") {
  const auto errors = join_with([](char&, long number) { return number < 1000; }, 1s);
  for (const Error& error : errors) CHECK(error.code == errc::rank_hung);
  CHECK_THAT(errors[1].message, ContainsSubstring("rank 2 did not answer"));
}

TEST_CASE("a rank that is not joining is named when the time is up") {
  const Sockets sockets{2};
  const Error error = joining(sockets.placement(0), 50ms);
  CHECK(error.code == errc::rank_hung);
  CHECK_THAT(error.message, ContainsSubstring("the 2 ranks did not connect within 0.05 s: rank 1 did not answer; see"));
}

TEST_CASE("a call that passes its deadline is left behind with what it owns") {
  const auto now = tensor::Deadline::clock::now;
  CHECK(tensor::returns_by(now() + 1h, [] {}));
  CHECK_THROWS_WITH(tensor::returns_by(now() + 1h, [] { throw std::runtime_error{"its own"}; }), "its own");

  const auto gate = std::make_shared<std::latch>(1);
  CHECK_FALSE(tensor::returns_by(now() + 10ms, [gate] { gate->wait(); }));
  CHECK(gate.use_count() == 2);
  gate->count_down();
}

TEST_CASE("NCCL's defaults give way to the operator's variables and files") {
  const ScopedVariable nvls{"NCCL_NVLS_ENABLE", ""}, interface { "NCCL_SOCKET_IFNAME", "" };
  const ScopedVariable infiniband{"NCCL_IB_DISABLE", ""}, network{"NCCL_NET", ""};
  const TempDir folder;
  const ScopedVariable named{"NCCL_CONF_FILE", folder / "nccl.conf"};
  const auto defaults = [] { return tensor::nccl_defaults({tensor::nccl_files().front()}); };

  write_file(folder / "nccl.conf", "#NCCL_NVLS_ENABLE=1\nNCCL_NET_GDR_LEVEL=2\n");
  CHECK(defaults() == MeasuredFacts{{"NCCL_NVLS_ENABLE", "0"}, {"NCCL_SOCKET_IFNAME", "lo"}, {"NCCL_IB_DISABLE", "1"}});

  const ScopedVariable chosen{"NCCL_SOCKET_IFNAME", "eth1"};
  write_file(folder / "nccl.conf", "NCCL_DEBUG=WARN\nNCCL_NVLS_ENABLE=1");
  CHECK(defaults() == MeasuredFacts{{"NCCL_IB_DISABLE", "1"}});

  const ScopedVariable over_infiniband{"NCCL_NET", "IB"};
  CHECK(defaults().empty());
}

TEST_CASE("NCCL ranks give up on one that never joins", "[gpu]") {
  if (!have_kernels()) return;
  CHECK(on_rank_processes(4, "one NCCL rank of four of which one never joins") == 0);
}

TEST_CASE("one NCCL rank of four of which one never joins", "[.]") {
  expect_nccl_to_give_up(8s, "NCCL did not finish joining", [](const tensor::Mesh& mesh, at::Device) {
    mesh.poll(0);
    tensor::cuda::Nccl::Id id{};
    mesh.broadcast(id);
  });
}

TEST_CASE("NCCL ranks give up on one that joins and never exchanges", "[gpu]") {
  if (!have_kernels()) return;
  CHECK(on_rank_processes(4, "one NCCL rank of four of which one never exchanges") == 0);
}

TEST_CASE("one NCCL rank of four of which one never exchanges", "[.]") {
  std::unique_ptr<tensor::Transport> joined;
  expect_nccl_to_give_up(20s, "NCCL did not connect the GPUs", [&](const tensor::Mesh& mesh, at::Device device) {
    joined = tensor::connect_ranks(mesh, device, tensor::Link::one_gpu, tensor::Deadline::clock::now() + 20s);
    mesh.poll(0);  // The one that starts the trial's clock.
  });
}

}  // namespace backlot::test
