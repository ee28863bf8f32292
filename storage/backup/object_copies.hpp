#pragma once

#include <filesystem>
#include <optional>

#include "storage/backup/manifest.hpp"

namespace backlot::backup {

/// The objects in a backup's folder. Each has a receipt, which is its line of the index, so that a later run can tell
/// what it has without holding a list. Any thread may use it.
class ObjectCopies {
public:
  /// With a `stamp`, each receipt that save() touches gets it, for prune().
  ObjectCopies(ObjectStore& store, std::filesystem::path folder, std::string stamp)
      : store_{store}, folder_{std::move(folder)}, stamp_{std::move(stamp)} {}

  struct Copy {
    SavedObject object;
    bool is_new = false;
  };

  /// Copies the object unless it is here already. Nothing if it has gone from the store.
  std::optional<Copy> save(const ListedObject& object) const;

  /// Removes the copies that were not saved under this stamp, and says how many.
  std::int64_t prune() const;

private:
  struct Receipt {
    SavedObject object;
    std::string stamp;
  };

  std::filesystem::path receipt_path(const std::string& key) const { return folder_ / "receipts" / key; }
  std::optional<Receipt> read_receipt(const std::string& key) const;
  void write_receipt(const SavedObject& object) const;
  std::optional<CheckedFile> download(const std::string& key, const std::string& name) const;

  ObjectStore& store_;
  std::filesystem::path folder_;
  std::string stamp_;
};

}  // namespace backlot::backup
