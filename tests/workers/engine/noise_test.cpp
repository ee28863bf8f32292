#include "workers/tensor/noise.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randn.h>

#include "tests/support/catch.hpp"

namespace backlot::test {

TEST_CASE("noise that threads share is ATen's own, and so is what follows it") {
  // Below ATen's sixteen, either side of the first cut, ragged, and a whole clip at 1344x768.
  const std::int64_t count = GENERATE(3, 786'431, 786'432, 1'500'007, 24 * 37 * 48 * 84);
  const at::Generator ours = at::detail::createCPUGenerator(count);
  const at::Generator theirs = ours.clone();
  for (const std::int64_t values : {std::int64_t{21}, count, std::int64_t{21}}) {
    CAPTURE(count, values);
    CHECK(tensor::draw_normal({1, values}, ours).equal(at::randn({1, values}, theirs)));
  }
}

}  // namespace backlot::test
