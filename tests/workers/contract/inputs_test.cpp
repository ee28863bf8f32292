#include "workers/contract/inputs.hpp"

#include "tests/support/catch.hpp"

namespace backlot::test {
namespace {

TEST_CASE("a tail is its family's count of pictures, and then any state") {
  const ModelFamily& family = family_named("ltx-2");
  ClipSpec spec{.size = {64, 64}, .frames = 17};
  spec.add_tail(9);
  const std::vector<std::uint8_t> tail(9 * rgb_bytes(spec.size) + 100);
  const InputBytes pictures = InputBytes{tail}.first(tail.size() - 100);
  CHECK_NOTHROW(check_inputs(family, spec, tail));
  CHECK_NOTHROW(check_inputs(family, spec, pictures));
  CHECK_THROWS_WITH(check_inputs(family, spec, pictures.subspan(1)), ContainsSubstring("begin with 9 pictures"));
  CHECK_THROWS_WITH(check_inputs(family_named("h3"), spec, tail), ContainsSubstring("does not take"));

  spec.inputs.front().shape.frames = 1;
  CHECK_THROWS_WITH(check_inputs(family, spec, tail), ContainsSubstring("begin with 9 pictures"));
  spec.add_keyframe(InputRole::first_frame);
  CHECK_THROWS_WITH(check_inputs(family, spec, tail), ContainsSubstring("does not take"));
}

}  // namespace
}  // namespace backlot::test
