#include "api/http/connection_table.hpp"

namespace backlot::http {

ConnectionTable::Seat::Seat(ConnectionTable& table, std::function<void()> close)
    : table_{table}, close_{std::move(close)} {
  ++table_.size_;
  become(Standing::waiting);
}

void ConnectionTable::Seat::become(Standing standing) {
  if (line_) line_->erase(place_);
  line_ = nullptr;
  if (!seated_ || standing == Standing::kept) return;
  line_ = standing == Standing::waiting ? &table_.waiting_ : &table_.keyless_;
  place_ = line_->insert(line_->end(), this);
}

void ConnectionTable::Seat::leave() {
  become(Standing::kept);
  if (seated_) --table_.size_;
  seated_ = false;
}

void ConnectionTable::close_one() {
  const std::list<Seat*>& line = keyless_.size() > waiting_.size() ? keyless_ : waiting_;
  if (line.empty()) return;
  Seat& oldest = *line.front();
  oldest.leave();
  oldest.close_();
}

}  // namespace backlot::http
