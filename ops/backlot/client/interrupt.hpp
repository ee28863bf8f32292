#pragma once

#include <csignal>

namespace backlot::client {

inline constexpr int interrupted_status = 128 + SIGINT;

/// While one exists, SIGINT is only noted, so that the job can be cancelled before the command ends.
class InterruptGuard {
public:
  InterruptGuard();
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;
  ~InterruptGuard();

private:
  struct sigaction previous_ {};
};

/// Whether SIGINT has come since the guard was made.
bool interrupted();

}  // namespace backlot::client
