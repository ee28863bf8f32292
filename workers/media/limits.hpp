#pragma once

#include <chrono>
#include <cstddef>

#include <sys/resource.h>
#include <unistd.h>

namespace backlot {

/// For a process that decodes a client's file to call first.
inline void limit_decoder(std::size_t memory_bytes, std::chrono::seconds time) {
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  const rlimit memory{memory_bytes, memory_bytes};
  // A sanitizer has mapped terabytes already.
  if (!BACKLOT_SANITIZE) ::setrlimit(RLIMIT_DATA, &memory);
  // In case the server, which would end this process sooner, has died.
  ::alarm(2 * time.count());
}

}  // namespace backlot
