#include "tests/simulation/replica.hpp"

namespace backlot::test {

Replica::Replica(World& world, TestRedis& redis) : world_{world}, redis_{redis} {
  redis_.replica = [this] { return confirms(); };
}

Replica::~Replica() { redis_.replica = nullptr; }

void Replica::act() {
  if (promoted_at_ && (world_.tick >= *promoted_at_ || !world_.faulty())) {
    promoted_at_.reset();
    redis_.fail_over();
    ++world_.failovers;
  } else if (!promoted_at_ && world_.fault("failover", 50)) {
    promoted_at_ = world_.tick + 1 + world_.below(lease_ticks);
    redis_.replicate();
  }
}

bool Replica::confirms() {
  if (!promoted_at_) return true;
  const bool catches_up = world_.fault("replica caught up", 150);
  if (catches_up) redis_.replicate();
  return catches_up;
}

}  // namespace backlot::test
