#include "storage/objects/local_copy.hpp"

#include <sys/mman.h>

#include "scheduler/base/crypto.hpp"

namespace backlot {

LocalCopy::LocalCopy(ObjectReader& object) : file_{::memfd_create("object", MFD_CLOEXEC)} {
  std::vector<char> room(1 << 18);
  Sha256 hash;
  while (const std::size_t count = object.read(room)) {
    if (!file_.write_all(room.data(), count)) throw_errno(Blame::group, errc::internal_error, "copying an object");
    hash.add({room.data(), count});
  }
  sha256_ = hash.hex();
}

}  // namespace backlot
