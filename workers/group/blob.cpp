#include "workers/group/blob.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

/// With pages for so many bytes, if they can be had.
Descriptor memory_file(std::size_t reserved) {
  Descriptor file{::memfd_create("backlot", MFD_CLOEXEC)};
  if (!file) throw_errno(Blame::group, errc::out_of_memory, "making shared memory");
  if (reserved > 0) ::fallocate(file.get(), 0, 0, static_cast<off_t>(reserved));
  return file;
}

Blob filled(Descriptor file, std::span<const std::byte> bytes) {
  if (!file.write_all(bytes.data(), bytes.size()) || ::ftruncate(file.get(), std::ssize(bytes)) != 0) {
    throw_errno(Blame::group, errc::out_of_memory, "filling shared memory");
  }
  return Blob::adopt(std::move(file));
}

}  // namespace

struct Blob::Memory {
  Descriptor file;
  void* start = nullptr;
  std::size_t size = 0;

  ~Memory() {
    if (start) ::munmap(start, size);
  }
};

Blob Blob::copy_of(std::span<const std::byte> bytes) { return filled(memory_file(0), bytes); }

Descriptor Blob::empty_file() { return memory_file(0); }

Blob Blob::adopt(Descriptor file) {
  auto memory = std::make_shared<Memory>();
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) throw_errno(Blame::group, errc::rank_protocol, "measuring shared memory");
  if (status.st_size > 0) {
    void* start = ::mmap(nullptr, status.st_size, PROT_READ, MAP_SHARED, file.get(), 0);
    if (start == MAP_FAILED) throw_errno(Blame::group, errc::out_of_memory, "mapping shared memory");
    memory->start = start;
    memory->size = status.st_size;
  }
  memory->file = std::move(file);
  Blob blob;
  blob.memory_ = std::move(memory);
  return blob;
}

int Blob::fd() const { return memory_->file.get(); }

std::span<const std::byte> Blob::bytes() const {
  if (!memory_) return {};
  return {static_cast<const std::byte*>(memory_->start), memory_->size};
}

Blob BlobSeries::copy_of(std::span<const std::byte> bytes) {
  // Two chunks of frames may come at once, and a clip's last may be a third longer than the others.
  constexpr std::size_t most_spares = 2;
  spares_.push_back(std::async(std::launch::async, memory_file, bytes.size() + bytes.size() / 3));
  if (spares_.size() <= most_spares) return Blob::copy_of(bytes);
  std::future<Descriptor> oldest = std::move(spares_.front());
  spares_.pop_front();
  return filled(oldest.get(), bytes);
}

}  // namespace backlot
