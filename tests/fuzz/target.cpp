#include "tests/fuzz/target.hpp"

#include "scheduler/base/error.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const backlot::Failure& failure) {
    backlot::invariant(!failure.error().code.name().empty() && !failure.error().message.empty(), "a refusal says why");
  }
  return 0;
}
