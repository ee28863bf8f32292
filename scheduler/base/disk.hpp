#pragma once

#include <string_view>

#include "scheduler/base/error.hpp"

namespace backlot {

/// Begins the trouble of a group that takes no work for want of room, so that API nodes can tell it from others.
inline constexpr std::string_view full_disk_mark = "a disk is full: ";

/// Of Redis, the object store or TMPDIR. Unlike a worker's own, it is waited out.
inline bool is_full_shared_disk(const Error& error) {
  return error.code == errc::disk_full && error.blame == Blame::dependency;
}

}  // namespace backlot
