#include "ops/backlot/doctor/cores.hpp"
#include "tests/support/catch.hpp"

namespace backlot::test {

TEST_CASE("the doctor wants a core for each rank, and more to encode for each GPU") {
  using doctor::Health;
  const auto examine = [](Cores cores, const char* generation, GroupPlan plan = {1, 4}, bool share_gpu = false) {
    return doctor::examine_cores(cores, {.facts = {{"gpu_generation", generation}}, .gpus = {8, Gpu{}}}, plan,
                                 share_gpu);
  };
  CHECK(examine({16}, "9").health == Health::ok);
  CHECK(examine({15}, "9").health == Health::warning);
  CHECK(examine({16}, "9", {2, 4}).health == Health::warning);
  CHECK(examine({7}, "9", {1, 4}, /*share_gpu=*/true).health == Health::ok);
  CHECK(examine({32}, "10").health == Health::ok);
  CHECK_THAT(examine({16}, "10").remedy, ContainsSubstring("give the worker 32 cores"));

  const doctor::Finding rationed = examine({192, 7.5}, "9");
  CHECK_THAT(rationed.found, ContainsSubstring("a CPU quota allows 7.5 of 192 cores"));
  CHECK_THAT(rationed.remedy, ContainsSubstring("raise the quota"));

  CHECK(doctor::examine_cores({1}, {}, GroupPlan{}, false).health == Health::skipped);
}

}  // namespace backlot::test
