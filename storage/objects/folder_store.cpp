#include "storage/objects/folder_store.hpp"

#include <cerrno>
#include <set>

#include <fcntl.h>
#include <sys/stat.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/descriptor.hpp"

namespace backlot {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view doing, const fs::path& path, ErrorCode code = errc::store_unavailable) {
  throw_errno(Blame::dependency, code, std::string{doing} + " " + path.string());
}

void create_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  errno = error.value();
  if (error) fail("creating", folder);
}

/// The file system that has the path, or would have it.
std::uint64_t device_of(fs::path path) {
  struct stat status {};
  while (::stat(path.c_str(), &status) != 0 && path.has_relative_path()) path = path.parent_path();
  return status.st_dev;
}

class FileReader : public ObjectReader {
public:
  FileReader(fs::path path, std::int64_t offset)
      : path_{std::move(path)}, file_{::open(path_.c_str(), O_RDONLY | O_CLOEXEC)}, offset_{offset} {
    if (!file_) fail("opening", path_, errno == ENOENT ? errc::object_missing : errc::store_unavailable);
  }

  std::size_t read(std::span<char> buffer) override {
    const ssize_t count = ::pread(file_.get(), buffer.data(), buffer.size(), offset_);
    if (count < 0) fail("reading", path_);
    offset_ += count;
    return count;
  }

private:
  fs::path path_;
  Descriptor file_;
  std::int64_t offset_;
};

/// A file that gets its name only when it is whole and on disk.
class Upload {
public:
  Upload(const fs::path& root, const std::string& key)
      : root_{root}, object_{.key = key}, partial_{root / (key + "." + random_hex(8) + ".partial")} {
    create_folder(partial_.parent_path());
    file_ = Descriptor{::open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
    if (!file_) fail("creating", partial_);
  }
  ~Upload() { ::unlink(partial_.c_str()); }

  void append(std::string_view bytes) {
    if (!file_.write_all(bytes.data(), bytes.size())) fail("writing", partial_);
    hash_.add(bytes);
    object_.bytes += static_cast<std::int64_t>(bytes.size());
  }

  StoredObject commit() {
    const fs::path path = root_ / object_.key;
    if (::fsync(file_.get()) != 0 || ::rename(partial_.c_str(), path.c_str()) != 0) fail("writing", path);
    // Any of the folders on the way may be new.
    for (fs::path key = object_.key; !key.empty();) {
      key = key.parent_path();
      const Descriptor folder{::open((root_ / key).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
      if (!folder || ::fsync(folder.get()) != 0) fail("syncing", root_ / key);
    }
    object_.sha256 = hash_.hex();
    return object_;
  }

private:
  const fs::path& root_;
  StoredObject object_;
  fs::path partial_;
  Descriptor file_;
  Sha256 hash_;
};

/// Not a recursive iterator, which ends for good at a folder that has just been removed.
void walk_folder(const fs::path& root, const fs::path& folder, bool is_top,
                 const std::function<void(ListedObject)>& visit) {
  std::error_code error;
  for (fs::directory_iterator entry{folder, error}, end; !error && entry != end; entry.increment(error)) {
    struct stat status {};
    if (::lstat(entry->path().c_str(), &status) != 0) continue;
    if (S_ISDIR(status.st_mode)) walk_folder(root, entry->path(), false, visit);
    if (S_ISREG(status.st_mode)) visit({entry->path().lexically_relative(root), 1000 * status.st_mtime});
  }
  errno = error.value();
  const bool someone_elses = errno == EACCES && !is_top;
  if (error && errno != ENOENT && !someone_elses) fail("listing", folder);
}

}  // namespace

FolderStore::FolderStore(const fs::path& root) : root_{fs::absolute(root).lexically_normal()} {
  create_folder(root_);
  if (::access(root_.c_str(), R_OK | W_OK | X_OK) != 0) fail("using", root_);
  device_ = device_of(root_);
}

/// The folder under a share's mount point takes files too, but no other host would see them.
void FolderStore::require_mounted() const {
  if (std::error_code ignored; device_of(root_) == device_ || fs::exists(root_ / owner_key, ignored)) return;
  throw Failure{Blame::dependency, errc::store_unavailable,
                root_.string() + " is no longer on the file system that it was on; mount that again"};
}

StoredObject FolderStore::put(const std::string& key, std::string_view bytes) {
  require_mounted();
  Upload upload{root_, key};
  upload.append(bytes);
  return upload.commit();
}

StoredObject FolderStore::put_content(const std::string& key, const Content& content) {
  require_mounted();
  Upload upload{root_, key};
  content.for_each_block([&](std::string_view block) { upload.append(block); });
  return upload.commit();
}

std::unique_ptr<ObjectReader> FolderStore::open(const std::string& key, std::int64_t offset) {
  // If the whole folder has gone, as a share does when it is unmounted, that says nothing of the object.
  require_mounted();
  if (::access(root_.c_str(), X_OK) != 0) fail("using", root_);
  return std::make_unique<FileReader>(root_ / key, offset);
}

void FolderStore::walk(const std::string& prefix, const std::function<void(ListedObject)>& visit) {
  require_mounted();
  walk_folder(root_, root_ / prefix, true, visit);
}

ListedPart FolderStore::list_part(const std::string& prefix, const std::string& from, std::size_t count) {
  require_mounted();
  // A folder's names come in no order, so all are read. Only those that are kept are looked into.
  std::set<std::string> names;
  ListedPart part;
  std::error_code error;
  for (fs::directory_iterator entry{root_ / prefix, error}, end; !error && entry != end; entry.increment(error)) {
    std::error_code gone;
    if (std::string name = entry->path().filename();
        name > from && entry->is_directory(gone) && !entry->is_symlink(gone))
      names.insert(std::move(name));
    if (names.size() <= count) continue;
    names.erase(std::prev(names.end()));
    part.next = *names.rbegin();
  }
  errno = error.value();
  if (error && errno != ENOENT) fail("listing", root_ / prefix);
  const auto keep = [&](ListedObject object) { part.objects.push_back(std::move(object)); };
  for (const std::string& name : names) walk_folder(root_, root_ / prefix / name, false, keep);
  return part;
}

void FolderStore::remove(const std::string& key) {
  const fs::path path = root_ / key;
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) fail("removing", path);
  if (fs::path{key}.has_parent_path()) ::rmdir(path.parent_path().c_str());  // Succeeds only for the last file.
}

}  // namespace backlot
