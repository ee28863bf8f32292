#include "scheduler/base/content.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include <fcntl.h>
#include <sys/stat.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

[[noreturn]] void fail_to_spool(std::string_view doing) {
  throw_errno(Blame::dependency, errc::no_temporary_folder,
              std::string{doing} + " a temporary file (TMPDIR chooses the folder)");
}

void append(const Descriptor& file, std::string_view bytes) {
  if (!file.write_all(bytes.data(), bytes.size())) fail_to_spool("writing");
}

}  // namespace

Content::Content(std::string bytes)
    : memory_{std::make_shared<const std::string>(std::move(bytes))}, size_{std::ssize(*memory_)} {}

Content::Content(Descriptor file) : file_{std::make_shared<const Descriptor>(std::move(file))} {
  struct stat status {};
  if (::fstat(fd(), &status) != 0) fail_to_spool("measuring");
  size_ = status.st_size;
}

Content Content::of_file(const std::filesystem::path& path) {
  Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file) throw_errno(Blame::dependency, errc::unreadable_file, "opening " + path.filename().string());
  return Content{std::move(file)};
}

Content Content::part(std::int64_t first, std::int64_t count) const {
  Content part = *this;
  first = std::clamp<std::int64_t>(first, 0, size_);
  part.offset_ += first;
  part.size_ = std::clamp<std::int64_t>(count, 0, size_ - first);
  return part;
}

std::string Content::read(std::int64_t first, std::int64_t count) const {
  const Content wanted = part(first, count);
  if (memory_) return memory_->substr(wanted.offset_, wanted.size_);
  std::string bytes(wanted.size_, '\0');
  for (std::int64_t done = 0; done < wanted.size_;) {
    errno = ENODATA;  // For a file that has shrunk.
    const ssize_t got = TEMP_FAILURE_RETRY(::pread(fd(), &bytes[done], wanted.size_ - done, wanted.offset_ + done));
    if (got <= 0) throw_errno(Blame::dependency, errc::unreadable_file, "reading a file");
    done += got;
  }
  return bytes;
}

void Content::for_each_block(const std::function<void(std::string_view)>& take) const {
  for (std::int64_t first = 0; first < size_; first += Spool::block_bytes) take(read(first, Spool::block_bytes));
}

std::int64_t Content::find(std::string_view mark, std::int64_t from) const {
  // Blocks start small, so that a search takes time by how far it gets.
  for (std::int64_t step = 256; from < size_;
       from += step, step = std::min<std::int64_t>(2 * step, Spool::block_bytes)) {
    const std::string block = read(from, step + std::ssize(mark));
    // Unlike string::find, memmem takes linear time on any input.
    if (const void* found = memmem(block.data(), block.size(), mark.data(), mark.size())) {
      return from + (static_cast<const char*>(found) - block.data());
    }
  }
  return -1;
}

std::string Content::sha256() const {
  Sha256 hash;
  for_each_block([&](std::string_view block) { hash.add(block); });
  return hash.hex();
}

Content Content::in_file() const {
  if (file_) return *this;
  Descriptor file = unnamed_file();
  append(file, read());
  return Content{std::move(file)};
}

Descriptor unnamed_file() {
  std::error_code missing;
  std::string name = std::filesystem::temp_directory_path(missing) / "backlot-XXXXXX";
  errno = missing.value();
  Descriptor file{missing ? -1 : ::mkostemp(name.data(), O_CLOEXEC)};
  if (!file) fail_to_spool("making");
  ::unlink(name.c_str());
  return file;
}

void Spool::add(std::string_view bytes) {
  pending_ += bytes;
  size_ += std::ssize(bytes);
  if (pending_.size() >= block_bytes) flush();
}

void Spool::flush() {
  if (!file_) file_ = unnamed_file();
  append(file_, pending_);
  pending_.clear();
}

Content Spool::finish() && {
  if (!file_) return Content{std::move(pending_)};
  flush();
  return Content{std::move(file_)};
}

}  // namespace backlot
