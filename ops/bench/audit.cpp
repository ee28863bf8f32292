// backlot-audit REDIS_URL [STORE]: prints what storage/jobs/invariants.hpp finds, and exits with 1 if that is anything.

#include <fmt/core.h>

#include "storage/jobs/invariants.hpp"

int main(int argc, char** argv) {
  using namespace backlot;
  try {
    if (argc != 2 && argc != 3) throw std::invalid_argument{"usage: backlot-audit REDIS_URL [STORE]"};
    JobStore store{RedisUrl::parse(argv[1]), {.timeout = std::chrono::minutes{1}}};
    const auto objects = argc == 3 ? open_object_store(argv[2]) : nullptr;
    const std::vector<std::string> findings = audit(store, objects.get());
    for (const std::string& finding : findings) fmt::print("{}\n", finding);
    return findings.empty() ? 0 : 1;
  } catch (...) {
    fmt::print(stderr, "backlot-audit: {}\n", current_error().message);
    return 2;
  }
}
