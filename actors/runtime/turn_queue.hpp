#pragma once

#include <algorithm>
#include <chrono>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "actors/runtime/company.hpp"

namespace backlot {

/// How a pool's threads are divided.
struct ThreadShares {
  int most = 1;           ///< For one party.
  int spare = 0;          ///< Beyond those, so that a thread is free for whoever comes next.
  int in_company = most;  ///< For one party while another tenant is about. Lower it if they compete for cores.

  int threads() const { return most + spare; }
};

/// Decides whose item gets a pool's next thread: that of the party with the fewest running, and among equals the one
/// that has waited longest for its turn. A party's own items keep their order. It has no clock and no lock.
template <class Item>
class TurnQueue {
public:
  using Time = std::chrono::steady_clock::time_point;

  struct Turn {
    Party party;
    Item item;
    bool gives_way = false;  ///< Its party has more under way, and another tenant is about.
  };
  struct Overdue {
    Item item;
    bool crowded_out = false;  ///< A thread was free, but its party had sent more at once than it can ever run.
  };

  explicit TurnQueue(ThreadShares shares, std::shared_ptr<Company> company = std::make_shared<Company>())
      : shares_{shares}, company_{std::move(company)} {}

  int running() const { return running_; }
  int waiting() const { return waiting_; }

  void add(const Party& party, Item item, Time now) {
    company_->note(party, now);
    const auto line = lines_.try_emplace(party).first;
    if (line->second.waiting.empty()) turns_.push_back(line);
    const bool is_excess = line->second.running + std::ssize(line->second.waiting) >= shares_.most;
    line->second.waiting.push_back({std::move(item), now, is_excess});
    ++waiting_;
  }

  /// The item to run now, if any may. Call finish() when it has run.
  std::optional<Turn> start(Time now) {
    if (running_ == shares_.threads()) return std::nullopt;
    auto next = turns_.end();
    for (auto turn = turns_.begin(); turn != turns_.end(); ++turn) {
      const auto& [party, line] = **turn;
      if (!may_start(party, line, now)) continue;
      if (next == turns_.end() || line.running < (*next)->second.running) next = turn;
      if (line.running == 0) break;
    }
    if (next == turns_.end()) return std::nullopt;

    auto& [party, line] = **next;
    const bool has_more = line.running + line.waiting.size() > 1;
    Turn turn{party, take_first(line), has_more && !party.name.empty() && company_->has_other_than(party, now)};
    ++line.running;
    ++running_;
    if (!line.waiting.empty()) turns_.push_back(*next);
    turns_.erase(next);
    return turn;
  }

  void finish(const Party& party) {
    const auto line = lines_.find(party);
    --line->second.running;
    --running_;
    forget_if_idle(line);
  }

  /// Removes the items that were added at `time` or before.
  std::vector<Overdue> take_added_by(Time time) {
    std::vector<Overdue> overdue;
    for (auto turn = turns_.begin(); turn != turns_.end();) {
      const Place place = *turn;
      Line& line = place->second;
      const bool has_its_share = line.running > 0 && running_ < shares_.threads();
      while (!line.waiting.empty() && line.waiting.front().since <= time) {
        const bool crowded_out = has_its_share && line.waiting.front().is_excess;
        overdue.push_back({take_first(line), crowded_out});
      }
      turn = line.waiting.empty() ? turns_.erase(turn) : std::next(turn);
      forget_if_idle(place);
    }
    return overdue;
  }

private:
  struct Waiting {
    Item item;
    Time since;
    bool is_excess = false;
  };
  struct Line {
    std::deque<Waiting> waiting;
    int running = 0;
  };
  using Place = typename std::map<Party, Line>::iterator;

  bool may_start(const Party& party, const Line& line, Time now) const {
    if (party.name.empty()) return line.running < shares_.most;
    return line.running < (company_->has_other_than(party, now) ? shares_.in_company : shares_.most) &&
           is_within_share(line.running + 1, shares_.threads() - running_ - 1);
  }

  Item take_first(Line& line) {
    Item item = std::move(line.waiting.front().item);
    line.waiting.pop_front();
    --waiting_;
    return item;
  }

  void forget_if_idle(Place line) {
    if (line->second.running == 0 && line->second.waiting.empty()) lines_.erase(line);
  }

  ThreadShares shares_;
  std::shared_ptr<Company> company_;
  std::map<Party, Line> lines_;
  std::list<Place> turns_;  ///< The lines in which something waits.
  int running_ = 0;
  int waiting_ = 0;
};

}  // namespace backlot
