#include "tests/support/skip.hpp"

#include <fmt/core.h>

#include "tests/support/catch.hpp"

namespace backlot::test {

void note_skip(std::string_view reason) {
  fmt::print("SKIPPED: {}: {}\n", Catch::getResultCapture().getCurrentTestName(), reason);
}

}  // namespace backlot::test
