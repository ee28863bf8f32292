#include "ops/backlot/client/interrupt.hpp"

#include <atomic>

namespace backlot::client {
namespace {

std::atomic<bool> noted = false;

}  // namespace

InterruptGuard::InterruptGuard() {
  struct sigaction action {};
  action.sa_handler = [](int) { noted = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, &previous_);
}

InterruptGuard::~InterruptGuard() {
  sigaction(SIGINT, &previous_, nullptr);
  noted = false;
}

bool interrupted() { return noted; }

}  // namespace backlot::client
