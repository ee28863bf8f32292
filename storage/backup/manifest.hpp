#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "storage/backup/new_file.hpp"
#include "storage/objects/object_store.hpp"

/// What a backup's folder holds. docs/backups.md lists its files.
namespace backlot::backup {

/// Marks the folder as a backup, names its deployment, and is its lock.
inline constexpr const char* mark_name = "backlot-backup";
inline constexpr const char* manifest_name = "manifest.json";
/// There from the start of a run to its end.
inline constexpr const char* unfinished_name = "INCOMPLETE";

/// It is written last, and names only files that are whole.
struct Manifest {
  int version = 1;
  std::string made_by;
  Instant instant = 0;   ///< Of the records.
  std::string identity;  ///< Of the deployment, as in its store's `owner`.
  CheckedFile records;
  std::optional<CheckedFile> index;  ///< Of the objects, unless they were left out.
  std::int64_t objects = 0;
  std::int64_t object_bytes = 0;
};

/// Nothing if no backup has been finished there. One that is damaged, or of a later version, is a Failure.
std::optional<Manifest> read_manifest(const std::filesystem::path& folder);
void write_manifest(const std::filesystem::path& folder, const Manifest& manifest);

/// A line of the index.
struct SavedObject {
  std::string key;
  CheckedFile file;
  Instant modified = 0;  ///< In the store.

  std::string line() const;
  /// Nothing unless it names an object of backlot's, in its proper place.
  static std::optional<SavedObject> parse(const std::string& line);
};

/// Whether a backup needs the object: it is backlot's, whole, and not made again at each start.
bool is_worth_saving(const std::string& key);

/// The store's objects of which that is true.
void walk_own_objects(ObjectStore& store, const std::function<void(ListedObject)>& visit);

}  // namespace backlot::backup
