#include "actors/runtime/turn_queue.hpp"

#include <random>

#include "tests/support/catch.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

struct SharedThreads {
  TurnQueue<int> queue{{.most = 16, .spare = 8}};
  TurnQueue<int>::Time now{1h};

  void add(const Party& party, int count) {
    for (int item = 0; item < count; ++item) queue.add(party, item, now);
  }
  /// The initials of the parties, in the order in which their items start.
  std::string start_all() {
    std::string started;
    while (const auto turn = queue.start(now)) started += turn->party.name.empty() ? '-' : turn->party.name.front();
    return started;
  }
};

TEST_CASE_METHOD(SharedThreads, "sharing: a lone tenant has all its threads, and the next ones still find some") {
  add({"a"}, 100);
  CHECK(start_all() == std::string(16, 'a'));
  add({"b"}, 100);
  CHECK(start_all() == std::string(7, 'b'));
  add({"c"}, 100);
  CHECK(start_all() == "c");

  queue.finish({"a"});
  queue.finish({"a"});
  CHECK(start_all() == "c");  // Which leaves one for a fourth.
}

TEST_CASE_METHOD(SharedThreads, "sharing: tenants take turns at one thread, and each keeps its own order") {
  queue = TurnQueue<int>{{.most = 1}};
  add({"a"}, 4);
  add({"b"}, 2);
  add({"c"}, 1);
  std::string order;
  while (const auto turn = queue.start(now)) {
    order += turn->party.name + std::to_string(turn->item);
    queue.finish(turn->party);
  }
  CHECK(order == "a0b0c0a1b1a2a3");
}

TEST_CASE_METHOD(SharedThreads, "sharing: a tenant gives way for a second after another's request") {
  queue = TurnQueue<int>{{.most = 16, .spare = 8, .in_company = 2}};
  add({"b"}, 1);
  CHECK(start_all() == "b");
  queue.finish({"b"});
  now += 999ms;
  add({"a"}, 100);
  CHECK(start_all() == "aa");
  now += 1ms;
  CHECK(start_all() == std::string(14, 'a'));
}

TEST_CASE_METHOD(SharedThreads, "sharing: a tenant gives way to one that uses only another of the node's pools") {
  const auto company = std::make_shared<Company>();
  queue = TurnQueue<int>{{.most = 4, .spare = 2, .in_company = 1}, company};
  TurnQueue<int>{{}, company}.add({"b"}, 0, now);
  add({"a"}, 100);
  CHECK(start_all() == "a");
}

TEST_CASE_METHOD(SharedThreads, "sharing: keyless callers give way to a tenant, but it does not to them") {
  queue = TurnQueue<int>{{.most = 4, .spare = 4, .in_company = 1}};
  add({"strangers", false}, 100);
  add({}, 1);
  add({"a"}, 100);
  CHECK(start_all() == "s-aaaa");
}

TEST_CASE_METHOD(SharedThreads, "sharing: what is overdue is blamed on its tenant only if a thread was free") {
  const int spare = GENERATE(0, 1);
  queue = TurnQueue<int>{{.most = 1, .spare = spare}};
  add({"a"}, 3);
  CHECK(start_all() == "a");
  now += 1s;
  add({"a"}, 1);
  const auto overdue = queue.take_added_by(now - 1s);
  REQUIRE(overdue.size() == 2);
  CHECK(overdue.front().item == 1);
  CHECK(overdue.front().crowded_out == (spare > 0));
  CHECK(queue.waiting() == 1);
}

TEST_CASE_METHOD(SharedThreads, "sharing: only a tenant with several items and company gives way") {
  add({"a"}, 3);
  CHECK_FALSE(queue.start(now).value().gives_way);
  add({"b"}, 1);
  CHECK_FALSE(queue.start(now).value().gives_way);
  CHECK(queue.start(now).value().gives_way);
}

TEST_CASE_METHOD(SharedThreads, "sharing: whatever two tenants do, a third starts at once, and no item is lost") {
  std::mt19937 random{7};
  std::vector<Party> running;
  std::size_t unfinished = 0;
  for (int step = 0; step < 5000; ++step, now += 1ms) {
    if (random() % 3 > 0) {
      add({random() % 2 == 0 ? "a" : "b"}, 1);
      ++unfinished;
    } else if (!running.empty()) {
      std::swap(running[random() % running.size()], running.back());
      queue.finish(running.back());
      running.pop_back();
      --unfinished;
    }
    unfinished -= queue.take_added_by(now - 200ms).size();
    while (const auto turn = queue.start(now)) running.push_back(turn->party);
    add({"c"}, 1);
    REQUIRE(start_all() == "c");
    queue.finish({"c"});
    REQUIRE(std::cmp_equal(unfinished, queue.running() + queue.waiting()));
  }
}

}  // namespace
}  // namespace backlot
