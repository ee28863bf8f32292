#include "storage/objects/local_copy.hpp"

#include <sys/mman.h>

#include "scheduler/base/crypto.hpp"

namespace backlot {

constexpr std::int64_t most_in_memory = 64 << 20;

LocalCopy::LocalCopy(ObjectReader& object, std::int64_t bytes)
    : file_{bytes > most_in_memory ? unnamed_file() : Descriptor{::memfd_create("object", MFD_CLOEXEC)}} {
  std::vector<char> room(1 << 18);
  Sha256 hash;
  while (const std::size_t count = object.read(room)) {
    if (!file_.write_all(room.data(), count))
      throw_errno(Blame::group, errno == ENOSPC ? errc::disk_full : errc::internal_error, "copying an object");
    hash.add({room.data(), count});
  }
  sha256_ = hash.hex();
}

}  // namespace backlot
