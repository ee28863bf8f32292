#pragma once

#include "scheduler/base/descriptor.hpp"
#include "storage/objects/object_store.hpp"

namespace backlot {

/// An object as a file, for FFmpeg, which needs to seek. It is in memory, or in TMPDIR if it is said to be large.
class LocalCopy {
public:
  explicit LocalCopy(ObjectReader& object, std::int64_t bytes = 0);

  std::filesystem::path path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }
  const std::string& sha256() const { return sha256_; }

private:
  Descriptor file_;
  std::string sha256_;
};

}  // namespace backlot
