#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "actors/runtime/share.hpp"

namespace backlot {

/// It is free again when its last copy is destroyed.
using Seat = std::shared_ptr<const void>;

/// A server's places for live sessions, shared among the tenants. Any thread may use it, and seats may
/// outlive it.
class Seats {
public:
  explicit Seats(int count) : state_{std::make_shared<State>(count)} {}

  /// Null if none is free, or if the party has its share. One that is `alone` on the server may have them all.
  Seat take(const Party& party, bool alone);
  bool all_taken() const;

private:
  struct State {
    explicit State(int count) : free{count} {}

    std::mutex mutex;
    int free;
    std::map<Party, int> held;
  };
  std::shared_ptr<State> state_;
};

}  // namespace backlot
