#include "api/live/seats.hpp"

#include "tests/support/catch.hpp"

namespace backlot {
namespace {

std::vector<Seat> take_all(Seats& seats, const Party& party, bool alone = false) {
  std::vector<Seat> taken;
  while (Seat seat = seats.take(party, alone)) taken.push_back(std::move(seat));
  return taken;
}

TEST_CASE("seats: each tenant leaves a tenth of what it found, unless it is the only one") {
  Seats seats{100};
  CHECK(take_all(seats, {"a"}, true).size() == 100);

  std::vector<Seat> first = take_all(seats, {"a"});
  const std::vector<Seat> second = take_all(seats, {"b"});
  CHECK(first.size() == 90);
  CHECK(second.size() == 9);
  CHECK(!seats.all_taken());
  const Seat last = seats.take({"c"}, false);
  CHECK(seats.all_taken());

  first.clear();
  CHECK(take_all(seats, {"c"}).size() == 81);
}

}  // namespace
}  // namespace backlot
