#include <future>
#include <semaphore>

#include "storage/objects/aws/keyring.hpp"
#include "tests/support/catch.hpp"

namespace backlot {
namespace {

/// Gives keys that are numbered, and last for an hour.
struct Issuer {
  std::time_t now = 10'000;
  int asked = 0;
  std::function<void()> before_answering = [] {};
  aws::Keyring keyring{{"the issuer", [this] {
                          ++asked;
                          before_answering();
                          return aws::Credentials{std::to_string(asked), "secret", "token", now + 3600};
                        }}};

  std::string key_after(std::time_t seconds) { return keyring.get(now += seconds).access_key; }
  void go_down() {
    before_answering = [] { throw Failure{Blame::dependency, errc::store_unavailable, "it is down"}; };
  }
};

TEST_CASE("credentials are renewed once half of their time is gone", "[aws]") {
  Issuer issuer;
  CHECK(!issuer.keyring.held());
  CHECK(issuer.key_after(0) == "1");
  CHECK(issuer.key_after(1799) == "1");
  CHECK(issuer.key_after(1) == "2");
  CHECK(issuer.key_after(100'000) == "3");
}

TEST_CASE("an outage of the source shows only once the credentials have expired", "[aws]") {
  Issuer issuer;
  issuer.key_after(0);
  issuer.go_down();
  CHECK(issuer.key_after(1800) == "1");
  CHECK(issuer.key_after(29) == "1");
  CHECK(issuer.asked == 2);
  CHECK(issuer.key_after(1770) == "1");
  const Error error = test::error_of([&] { issuer.key_after(1); });
  CHECK(error.code.name() == "store_unavailable");
  CHECK_THAT(error.message, ContainsSubstring("the issuer: it is down"));

  issuer.before_answering = [] {};
  CHECK(issuer.key_after(0) == "5");
}

TEST_CASE("a slow renewal holds up only the caller that makes it", "[aws]") {
  Issuer issuer;
  issuer.key_after(0);
  std::binary_semaphore began{0};
  std::binary_semaphore may_end{0};
  issuer.before_answering = [&] {
    began.release();
    may_end.acquire();
  };
  auto renewal = std::async(std::launch::async, [&] { return issuer.key_after(2000); });
  began.acquire();
  CHECK(issuer.keyring.get(issuer.now).access_key == "1");
  CHECK(issuer.keyring.held()->access_key == "1");
  auto too_late = std::async(std::launch::async, [&] { return issuer.keyring.get(issuer.now + 1700).access_key; });
  may_end.release();
  CHECK(renewal.get() == "2");
  CHECK(too_late.get() == "2");
  CHECK(issuer.asked == 2);
}

TEST_CASE("credentials that are turned down are replaced, at most once a second", "[aws]") {
  Issuer issuer;
  const aws::Credentials first = issuer.keyring.get(issuer.now);
  CHECK(!issuer.keyring.replace(first, issuer.now));
  CHECK(issuer.keyring.replace(first, issuer.now + 1));
  CHECK(issuer.keyring.replace(first, issuer.now + 2));
  CHECK(issuer.asked == 2);
}

}  // namespace
}  // namespace backlot
