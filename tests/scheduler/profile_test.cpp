#include "scheduler/models/profile.hpp"

#include "tests/support/catch.hpp"

namespace backlot::test {
namespace {

TEST_CASE("the general names of H3 go to the default profile, unless another has them") {
  const auto profiles = choose_profiles({"fast-h3", "mine", "fast-h3"}, {{.name = "mine", .aliases = {"sora-2-pro"}}});
  REQUIRE(profiles.size() == 2);
  CHECK(profiles[0].answers_to("MiniMaxAI/MiniMax-H3"));
  CHECK(!profiles[0].answers_to("sora-2-pro"));
  CHECK(profiles[0].parameters.flag("fast"));
  CHECK_THROWS_WITH(choose_profiles({"h3", "mine"}, {{.name = "mine", .aliases = {"h3"}}}),
                    ContainsSubstring("both answer to 'h3'"));
}

TEST_CASE("a family's names reach only its own profiles") {
  const auto profiles = choose_profiles({"testcard", "fast-h3", "h3"});
  CHECK(profiles[0].aliases.front() == "Testcard");
  CHECK(profiles[0].answers_to("sora-2"));
  CHECK(profiles[0].answers_to("default"));
  CHECK(!profiles[0].answers_to("MiniMax-H3"));
  CHECK(profiles[1].answers_to("MiniMax-H3"));
  CHECK(!profiles[2].answers_to("MiniMax-H3"));
}

}  // namespace
}  // namespace backlot::test
