#include "workers/group/plan.hpp"

#include "tests/support/catch.hpp"

namespace backlot {
namespace {

GroupPlan plan(int gpus, GroupWishes wishes = {}, std::vector<int> sizes = {1, 2, 4, 8}) {
  wishes.profile_size = 4;
  return plan_groups({.gpus = std::vector<Gpu>(gpus), .group_sizes = std::move(sizes)}, wishes);
}

TEST_CASE("a machine is divided into groups of the profile's size, or the largest that fits") {
  CHECK(plan(0) == GroupPlan{1, 1});
  CHECK(plan(1) == GroupPlan{1, 1});
  CHECK(plan(3) == GroupPlan{1, 2});
  CHECK(plan(4) == GroupPlan{1, 4});
  CHECK(plan(8) == GroupPlan{2, 4});
  CHECK(plan(8, {}, {1, 2}) == GroupPlan{4, 2});
  CHECK(plan(4, {.groups = 2}) == GroupPlan{2, 2});
  CHECK(plan(8, {.size = 8}) == GroupPlan{1, 8});
  CHECK(plan(1, {.size = 4, .share_gpu = true}) == GroupPlan{1, 4});
}

TEST_CASE("a plan that cannot work is refused with one that would") {
  CHECK_THAT(test::error_of([] { plan(8, {.size = 8}, {1, 2, 4}); }).message, ContainsSubstring("1, 2, 4"));
  CHECK_THAT(test::error_of([] { plan(2, {.size = 4}); }).message, ContainsSubstring("CUDA_VISIBLE_DEVICES"));
  CHECK_THAT(test::error_of([] { plan(2, {.groups = 3}); }).message, ContainsSubstring("need 3 GPUs"));
}

}  // namespace
}  // namespace backlot
