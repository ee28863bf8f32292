#pragma once

#include <algorithm>
#include <cstdint>
#include <list>

namespace backlot::tensor {

/// Values that are dear to compute, within a budget of bytes. The least recently used go first, and the latest stays
/// whatever its size.
template <class Key, class Value>
class LruCache {
public:
  explicit LruCache(std::int64_t budget_bytes) : budget_bytes_{budget_bytes} {}

  /// Null if it is not kept. The pointer holds until the next keep().
  const Value* find(const Key& key) {
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return &found->value;
  }

  void keep(Key key, Value value, std::int64_t bytes) {
    entries_.push_front({std::move(key), std::move(value), bytes});
    bytes_ += bytes;
    while (entries_.size() > 1 && (bytes_ > budget_bytes_ || entries_.size() > max_entries)) drop_oldest();
  }

  /// Until what is left takes no more than `bytes`.
  void shrink_to(std::int64_t bytes) {
    while (!entries_.empty() && bytes_ > bytes) drop_oldest();
  }

private:
  static constexpr std::size_t max_entries = 64;

  struct Entry {
    Key key;
    Value value;
    std::int64_t bytes;
  };

  void drop_oldest() {
    bytes_ -= entries_.back().bytes;
    entries_.pop_back();
  }

  std::int64_t budget_bytes_;
  std::int64_t bytes_ = 0;
  std::list<Entry> entries_;  ///< Latest first.
};

}  // namespace backlot::tensor
