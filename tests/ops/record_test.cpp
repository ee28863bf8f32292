#include "ops/backlot/client/record.hpp"

#include "scheduler/base/error.hpp"
#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"

namespace backlot::client {
namespace {

Json group_on(const std::string& gpu, const std::vector<int>& indexes) {
  Json ranks = Json::array();
  for (const int index : indexes) ranks.push_back({{"device", "cuda:" + std::to_string(index)}, {"gpu", gpu}});
  return {{"ranks", ranks}};
}

Check check(const std::string& expected, const std::vector<Json>& groups) {
  return check_gpus(GpuExpectation::parse(expected), groups);
}

TEST_CASE("the expected GPUs pass, however they are written") {
  const std::string expected = GENERATE("4xB200", "4 x b200", "4XNVIDIA B200");
  CHECK(check(expected, {group_on("NVIDIA B200", {4, 5, 6, 7})}).passed);
  CHECK(check("1xA100", {group_on("NVIDIA A100-SXM4-80GB", {0})}).passed);
}

TEST_CASE("other GPUs fail, and are named") {
  const Json right = group_on("NVIDIA B200", {0, 1, 2, 3});
  const auto [other, found] = GENERATE(table<Json, std::string>({
      {group_on("NVIDIA GB200", {0, 1, 2, 3}), "4 x NVIDIA GB200"},
      {group_on("NVIDIA B200", {0, 0, 0, 0}), "1 x NVIDIA B200"},
      {group_on("NVIDIA B200", {0, 1, 2, 3, 4, 5, 6, 7}), "8 x NVIDIA B200"},
  }));
  CHECK(check("4xB200", {other, other}).found == found);
  CHECK_FALSE(check("4xB200", {right, other}).passed);
}

TEST_CASE("an expectation needs a count and a model") {
  const std::string text = GENERATE("B200", "4", "4x", "4x ", "0xB200", "-4xB200", "4*B200", "99999999999xB200");
  CHECK_THROWS_WITH(GpuExpectation::parse(text), ContainsSubstring("4xB200, not"));
}

}  // namespace
}  // namespace backlot::client
