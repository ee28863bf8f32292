#include "api/live/seats.hpp"

namespace backlot {

Seat Seats::take(const Party& party, bool alone) {
  {
    const std::lock_guard lock{state_->mutex};
    const auto found = state_->held.find(party);
    const int held = alone || found == state_->held.end() ? 0 : found->second;
    if (!is_within_share(held + 1, state_->free - 1)) return nullptr;
    ++state_->held[party];
    --state_->free;
  }
  return {state_.get(), [state = state_, party](const void*) {
            const std::lock_guard lock{state->mutex};
            ++state->free;
            if (--state->held[party] == 0) state->held.erase(party);
          }};
}

bool Seats::all_taken() const {
  const std::lock_guard lock{state_->mutex};
  return state_->free == 0;
}

}  // namespace backlot
