#pragma once

#include "storage/objects/listed_part.hpp"

namespace backlot {

/// Objects as files. Several hosts can share one through a network file system.
class FolderStore : public ObjectStore, public ListsInParts {
public:
  /// Creates the folder if need be.
  explicit FolderStore(const std::filesystem::path& root);

  StoredObject put(const std::string& key, std::string_view bytes) override;
  StoredObject put_content(const std::string& key, const Content& content) override;
  std::unique_ptr<ObjectReader> open(const std::string& key, std::int64_t offset) override;
  void walk(const std::string& prefix, const std::function<void(ListedObject)>& visit) override;
  ListedPart list_part(const std::string& prefix, const std::string& from, std::size_t count) override;
  void remove(const std::string& key) override;
  std::optional<std::filesystem::path> local_path(const std::string& key) const override { return root_ / key; }

private:
  void require_mounted() const;

  std::filesystem::path root_;
  std::uint64_t device_ = 0;
};

}  // namespace backlot
