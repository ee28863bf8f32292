#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "storage/backup/manifest.hpp"

namespace backlot::backup {

/// The objects that could not be read back as they were saved.
struct Damage {
  std::int64_t count = 0;
  std::vector<std::string> keys;  ///< The first few.

  void add(const std::string& key);
};

/// A finished backup, open for reading. Its records and its index have been checked, and its objects have not.
class Archive {
public:
  /// Throws a Failure that says what is wrong with the folder.
  explicit Archive(std::filesystem::path folder);

  /// For a copy of a store in the folder's objects/, which has no checksums, and `records` from a dump of its Redis.
  Archive(std::filesystem::path folder, const std::filesystem::path& records, std::string identity);

  const std::filesystem::path& folder() const { return folder_; }
  const Manifest& manifest() const { return manifest_; }
  std::filesystem::path records() const { return folder_ / manifest_.records.name; }
  bool has_objects() const;

  void for_each_object(const std::function<void(SavedObject)>& visit) const;
  /// It reads all of the object's file.
  bool is_intact(const SavedObject& object) const;
  Damage check_objects() const;

private:
  std::filesystem::path folder_;
  Descriptor lock_;  ///< None for a copy of a store.
  Manifest manifest_;
};

}  // namespace backlot::backup
