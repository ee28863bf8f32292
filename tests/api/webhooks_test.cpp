#include "api/webhooks/standard.hpp"
#include "tests/support/catch.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a known signature") {
  const std::vector<std::string> secrets{"whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="};
  const char* body =
      R"({"id":"evt_1","object":"event","created_at":1,"type":"video.completed","data":{"id":"video_1"}})";
  CHECK(sign_webhook(secrets, "evt_1", 1700000000, body) == "v1,HfyuYpzFGCUVwVEOqnRluK37qH4gjQ0hRlFRkmoN+uU=");
}

TEST_CASE("a secret that is short, lacks its prefix or is not base64 is refused without being repeated") {
  check_webhook_secret(new_webhook_secret());
  check_webhook_secret("whsec_" + std::string(32, 'A'));
  const std::string secret = GENERATE("whsec_hunter2!", "hunter2", "whsec_====", "whsec_hunter2hunter2hunter2hunter2",
                                      "hunter2hunter2hunter2hunter2hunter2hunter2AA");
  CHECK_THAT(test::error_of([&] { check_webhook_secret(secret); }).message, !ContainsSubstring("hunter2"));
}

TEST_CASE("retries back off with jitter for over two days, and then give up") {
  std::chrono::milliseconds total{};
  int tries = 1;
  for (std::chrono::milliseconds last{}; after_delivery(tries, 500, "", 0).state == WebhookState::pending; ++tries) {
    const auto shortest = after_delivery(tries, 500, "", 0).delay;
    CHECK(shortest > std::exchange(last, shortest));
    CHECK(after_delivery(tries, 500, "", 0.99).delay > shortest);
    total += shortest;
  }
  CHECK(total > 48h);
  CHECK(after_delivery(tries, 500, "", 0).state == WebhookState::failed);
  CHECK(after_delivery(tries, 204, "", 0).state == WebhookState::delivered);
}

TEST_CASE("Retry-After lengthens a wait, up to a cap") {
  CHECK(after_delivery(1, 429, "120", 0.5).delay == 120s);
  CHECK(after_delivery(1, 503, "99999999", 0.5).delay == 6h);
  CHECK(after_delivery(1, 503, "Fri, 01 Jan 2100 00:00:00 GMT", 0.5).delay == 6h);
  CHECK(after_delivery(1, 429, GENERATE("0", "-5", "soon"), 0.5).delay == 1s);
}

}  // namespace
}  // namespace backlot
