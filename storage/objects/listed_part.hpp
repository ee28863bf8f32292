#pragma once

#include "storage/objects/object_store.hpp"

namespace backlot {

struct ListedPart {
  std::vector<ListedObject> objects;
  std::string next;  ///< Where the next part starts. Empty after the last.
};

/// A store that can list some of its folders without looking into the others.
class ListsInParts {
public:
  virtual ~ListsInParts() = default;

  /// The objects in the next `count` folders under the prefix. `from` is empty, or an earlier part's `next`.
  virtual ListedPart list_part(const std::string& prefix, const std::string& from, std::size_t count) = 0;
};

/// Any other store has one part.
inline ListedPart list_part(ObjectStore& store, const std::string& prefix, const std::string& from, std::size_t count) {
  auto* const in_parts = dynamic_cast<ListsInParts*>(&store);
  return in_parts ? in_parts->list_part(prefix, from, count) : ListedPart{store.list(prefix)};
}

}  // namespace backlot
