#include "storage/backup/object_copies.hpp"

#include <fstream>
#include <regex>
#include <utility>

#include <fcntl.h>
#include <fmt/core.h>

#include "storage/objects/folder_store.hpp"

namespace backlot::backup {

namespace fs = std::filesystem;

namespace {

/// A preview is the one object that is written again under its key.
bool may_change(const std::string& key) { return key.ends_with("-preview.webp"); }

}  // namespace

std::optional<ObjectCopies::Receipt> ObjectCopies::read_receipt(const std::string& key) const {
  std::ifstream file{receipt_path(key)};
  std::string line;
  std::string stamp;
  if (!std::getline(file, line) || file.eof()) return std::nullopt;  // It may have been cut short.
  file >> stamp;
  const std::optional<SavedObject> object = SavedObject::parse(line);
  return object && object->key == key ? std::optional{Receipt{*object, stamp}} : std::nullopt;
}

/// It is not synced, since one that is lost only costs another copy.
void ObjectCopies::write_receipt(const SavedObject& object) const {
  const fs::path path = receipt_path(object.key);
  fs::create_directories(path.parent_path());
  const Descriptor file{::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600)};
  const std::string text = object.line() + stamp_;
  if (!file || !file.write_all(text.data(), text.size()))
    throw_errno(Blame::dependency, errc::output_not_writable, "writing " + path.string());
}

std::optional<CheckedFile> ObjectCopies::download(const std::string& key, const std::string& name) const {
  try {
    const std::unique_ptr<ObjectReader> reader = store_.open(key, 0);
    NewFile file{folder_, name};
    std::vector<char> room(Spool::block_bytes);
    while (const std::size_t count = reader->read(room)) file.add({room.data(), count});
    return file.commit();
  } catch (const Failure& failure) {
    if (failure.error().code != errc::object_missing) throw;
    return std::nullopt;
  }
}

std::optional<ObjectCopies::Copy> ObjectCopies::save(const ListedObject& object) const {
  if (const std::optional<Receipt> receipt = read_receipt(object.key)) {
    const SavedObject& saved = receipt->object;
    std::error_code missing;
    const bool is_here = std::cmp_equal(fs::file_size(folder_ / saved.file.name, missing), saved.file.bytes);
    if (is_here && (!may_change(object.key) || saved.modified == object.modified)) {
      if (!stamp_.empty()) write_receipt(saved);
      return Copy{saved};
    }
  }
  // Each version has a name of its own, since the backup before this one may need the last.
  const std::string version = may_change(object.key) ? fmt::format(".{}", object.modified) : "";
  const std::optional<CheckedFile> file = download(object.key, "objects/" + object.key + version);
  if (!file) return std::nullopt;
  const SavedObject saved{object.key, *file, object.modified};
  write_receipt(saved);
  return Copy{saved, true};
}

std::int64_t ObjectCopies::prune() const {
  static const std::regex suffix{R"((?:\.\d+)?(?:\.partial)?$)"};
  std::int64_t count = 0;
  FolderStore objects{folder_ / "objects"};
  FolderStore receipts{folder_ / "receipts"};
  objects.walk("", [&](const ListedObject& file) {
    const std::string key = std::regex_replace(file.key, suffix, "");
    if (!is_worth_saving(key)) return;
    const std::optional<Receipt> receipt = read_receipt(key);
    const bool is_current = receipt && receipt->stamp == stamp_;
    if (is_current && receipt->object.file.name == "objects/" + file.key) return;
    if (!is_current) receipts.remove(key);
    objects.remove(file.key);
    ++count;
  });
  return count;
}

}  // namespace backlot::backup
