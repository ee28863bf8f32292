// The only address that is tried is a mock's own, under a name that the fence does not list.

#include <fmt/core.h>

#include "storage/objects/aws/http.hpp"
#include "storage/objects/s3/store.hpp"
#include "tests/storage/minio.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/mock_server.hpp"

namespace backlot {
namespace {

TEST_CASE("the fence lets no test ask a host that it does not list", "[fence]") {
  const char* const hosts = std::getenv("BACKLOT_AWS_HOSTS");
  REQUIRE(std::string{hosts ? hosts : ""} == "127.0.0.1,videos.localhost");
  const test::MockServer server{[](auto&, const test::MockPeer& peer) { peer.reply(200); }};
  const std::string unlisted = fmt::format("http://localhost:{}", server.port());

  CHECK_THAT(test::error_of([&] { aws::ask({.url = unlisted}); }).message, ContainsSubstring("BACKLOT_AWS_HOSTS"));
  CHECK_THAT(test::error_of([&] { S3Store{test::s3_settings(unlisted, "s3://videos")}.get("a"); }).message,
             ContainsSubstring("BACKLOT_AWS_HOSTS"));
  CHECK(server.connections() == 0);
  CHECK(aws::ask({.url = server.url()}).status == 200);
}

}  // namespace
}  // namespace backlot
