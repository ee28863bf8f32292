#pragma once

#include "tests/simulation/world.hpp"

namespace backlot::test {

/// Redis's replica. Now and then it falls behind, and is promoted without the writes that it lacks.
class Replica {
public:
  Replica(World& world, TestRedis& redis);
  ~Replica();

  void act();

private:
  bool confirms();

  World& world_;
  TestRedis& redis_;
  std::optional<int> promoted_at_;  ///< Only while it is behind.
};

}  // namespace backlot::test
