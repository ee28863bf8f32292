#include "storage/backup/new_file.hpp"

#include <fcntl.h>

#include "scheduler/base/content.hpp"
#include "scheduler/base/error.hpp"

namespace backlot::backup {

namespace fs = std::filesystem;

bool CheckedFile::is_intact_in(const fs::path& folder) const {
  try {
    const Content content = Content::of_file(folder / name);
    return content.size() == bytes && content.sha256() == sha256;
  } catch (const Failure&) {
    return false;
  }
}

NewFile::NewFile(const fs::path& folder, std::string name)
    : file_{std::move(name)}, path_{folder / file_.name}, partial_{path_.string() + ".partial"} {
  std::error_code no_folder;
  fs::create_directories(path_.parent_path(), no_folder);
  descriptor_ = Descriptor{::open(partial_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600)};
  if (descriptor_) return;
  if (no_folder) errno = no_folder.value();
  throw_errno(Blame::dependency, errc::output_not_writable, "creating " + path_.string());
}

NewFile::~NewFile() { ::unlink(partial_.c_str()); }

void NewFile::add(std::string_view bytes) {
  hash_.add(bytes);
  file_.bytes += std::ssize(bytes);
  pending_ += bytes;
  if (pending_.size() >= Spool::block_bytes) flush();
}

void NewFile::flush() {
  if (!descriptor_.write_all(pending_.data(), pending_.size()))
    throw_errno(Blame::dependency, errc::output_not_writable, "writing " + path_.string());
  pending_.clear();
}

CheckedFile NewFile::commit() {
  flush();
  if (::fsync(descriptor_.get()) != 0 || ::rename(partial_.c_str(), path_.c_str()) != 0)
    throw_errno(Blame::dependency, errc::output_not_writable, "writing " + path_.string());
  file_.sha256 = hash_.hex();
  return file_;
}

}  // namespace backlot::backup
