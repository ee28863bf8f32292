#include "workers/engine/mesh.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "workers/tensor/range.hpp"

namespace backlot::test {

using tensor::Mesh;
using tensor::Range;

TEST_CASE("shares cover a range in order, and differ by one at most") {
  for (int count = 0; count < 20; ++count) {
    for (int parts = 1; parts <= 8; ++parts) {
      const Range all{5, count};
      std::int64_t next = all.first;
      for (int index = 0; index < parts; ++index) {
        const Range share = all.share(index, parts);
        REQUIRE(share.first == next);
        REQUIRE((share.count == count / parts || share.count == count / parts + 1));
        next = share.end();
      }
      REQUIRE(next == all.end());
    }
  }
}

TEST_CASE("a range is cut to another, and counted from its start") {
  CHECK(Range{8, 4}.within({10, 5}) == Range{0, 2});
  CHECK(Range{12, 9}.within({10, 5}) == Range{2, 3});
  CHECK(Range{0, 4}.within({10, 5}) == Range{0, 0});
  CHECK(Range{20, 4}.within({10, 5}) == Range{5, 0});
}

TEST_CASE("ranks exchange far more than their sockets hold, all at once") {
  constexpr int ranks = 3;
  const auto message = [](int from, int to) {
    std::vector<int> numbers(300'000 * from + to);  // Nothing at all from rank 0 to itself, and little to the others.
    for (int next = from * ranks + to; int& number : numbers) number = next++;
    return numbers;
  };
  std::vector received(ranks, std::vector<std::vector<int>>(ranks));

  on_ranks(ranks, [&](const Placement& placement) {
    std::vector<std::vector<int>> sent(ranks);
    tensor::Outgoing outgoing;
    tensor::Incoming incoming;
    for (int peer = 0; peer < ranks; ++peer) {
      sent[peer] = message(placement.rank, peer);
      received[placement.rank][peer].resize(300'000 * peer + placement.rank);
      outgoing.push_back(std::as_bytes(std::span{sent[peer]}));
      incoming.push_back(std::as_writable_bytes(std::span{received[placement.rank][peer]}));
    }
    Mesh{placement.rank, placement.peers}.exchange(outgoing, incoming);
  });

  for (int to = 0; to < ranks; ++to) {
    for (int from = 0; from < ranks; ++from) CHECK((from == to || received[to][from] == message(from, to)));
  }
}

TEST_CASE("every rank learns every vote, and rank 0's broadcast") {
  std::vector<std::vector<std::int64_t>> votes(4);
  std::vector<int> words{7, 0, 0, 0};

  on_ranks(4, [&](const Placement& placement) {
    const Mesh mesh{placement.rank, placement.peers};
    mesh.broadcast(std::as_writable_bytes(std::span{&words[placement.rank], 1}));
    votes[placement.rank] = mesh.poll(10 * placement.rank);
  });

  CHECK(words == std::vector{7, 7, 7, 7});
  for (const auto& seen : votes) CHECK(seen == std::vector<std::int64_t>{0, 10, 20, 30});
}

TEST_CASE("a rank that waits for a dead peer fails and names it") {
  const Error error = error_of([] {
    on_ranks(2, [](const Placement& placement) {
      if (placement.rank == 0) Mesh{placement.rank, placement.peers}.poll(1);
    });
  });

  CHECK(error.code.name() == "peer_lost");
  CHECK_THAT(error.message, ContainsSubstring("rank 1"));
}

}  // namespace backlot::test
