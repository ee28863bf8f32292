#include "api/access/gate.hpp"

#include "api/videos/links.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/redis/test_redis.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

struct Keys {
  test::TestRedis redis;
  JobStore jobs = redis.store(10s);
  KeyStore store{jobs.scripts()};
};

TEST_CASE_METHOD(Keys, "a server stays shut when Redis loses its keys") {
  Gate gate{{}, store};
  ApiKey key{.tenant = "acme"};
  const http::Request keyed{.path = "/v1/videos", .headers = {{"authorization", "BEARER  " + mint_key(key)}}};
  store.create(key);
  CHECK(gate.admit(keyed, Access::client).tenant == "acme");

  redis.reset();
  gate.refresh();

  CHECK(!gate.still_valid(key));
  for (const Access access : {Access::client, Access::admin}) {
    const http::Request local{.path = "/v1/videos", .from_loopback = true};
    CHECK(test::error_of([&] { gate.admit(local, access); }).code.name() == "invalid_api_key");
  }
}

TEST_CASE_METHOD(Keys,
                 "a reader is sent only the keys that changed, unless the log does not lead back to its revision") {
  const auto create = [&] {
    ApiKey key;
    mint_key(key);
    return store.create(key).id;
  };
  const std::string first = create();
  const std::string oldest = store.list().revision;
  for (int i = 0; i < 300; ++i) create();
  const std::string known = store.list().revision;
  CHECK(store.list(known).keys.empty());

  store.revoke(first);
  const KeyList changes = store.list(known);
  CHECK(changes.only_changes);
  REQUIRE(changes.keys.size() == 1);
  CHECK(changes.keys.front().revoked_at > 0);

  const auto is_whole = [](const KeyList& list) { return !list.only_changes && list.keys.size() == 301; };
  CHECK(is_whole(store.list(oldest)));
  CHECK(is_whole(store.list("one that Redis has lost")));
  jobs.scripts().call({"SET", "{backlot}:keys_revision", "as the first release changes a key"});
  store.revoke(first);
  CHECK(is_whole(store.list(changes.revision)));
}

TEST_CASE_METHOD(Keys, "a node that has not heard of a rotation takes the new secret, and then not the old") {
  Gate gate{{}, store};
  ApiKey key;
  const auto showing = [](const std::string& text) {
    return http::Request{.path = "/v1/videos", .headers = {{"authorization", "Bearer " + text}}};
  };
  const http::Request before = showing(mint_key(key));
  store.create(key);
  const ApiKey admitted = gate.admit(before, Access::client);

  const http::Request after = showing(mint_key(key));
  store.rotate(key.id, key.hash, 0s);

  CHECK(gate.still_valid(gate.admit(after, Access::client)));
  CHECK(!gate.still_valid(admitted));
}

TEST_CASE_METHOD(Keys, "--no-auth lets another machine in as a client, whatever name it uses, but not as an operator") {
  Gate gate{{.no_auth = true}, store};
  const http::Request remote{.path = "/v1/videos", .headers = {{"host", "localhost"}}, .from_loopback = false};
  CHECK(!gate.admit(remote, Access::client).is_operator());
  CHECK(test::error_of([&] { gate.admit(remote, Access::admin); }).code.name() == "invalid_api_key");
}

TEST_CASE("a link works for seven days, and a bare token until its job was to end") {
  constexpr std::time_t week = 7 * 86400;
  Job job{.status = {.id = "j", .ended_at = 1000, .video = StoredObject{"key"}}, .download_token = "secret"};
  const std::string path = link_path(job, 5 * week);
  const std::string token = path.substr(path.find('=') + 1);
  CHECK(check_link(job, token, 6 * week - 1) == LinkState::valid);
  CHECK(check_link(job, token, 6 * week) == LinkState::expired);
  CHECK(check_link(job, "secret", 2 * week) == LinkState::expired);
  job.status.expires_at = 3 * week * 1000;
  CHECK(check_link(job, "secret", 2 * week) == LinkState::valid);
  job.download_token = "another job's";
  CHECK(check_link(job, token, 0) == LinkState::wrong);
}

TEST_CASE_METHOD(Keys, "a minute's requests may come at once, and are then earned back evenly") {
  Gate gate{{}, store};
  const ApiKey key{.requests_per_minute = 6};
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < 6; ++i) CHECK(!gate.throttle(key, start));
  CHECK(gate.throttle(key, start + 3s) == 7);
  CHECK(!gate.throttle(key, start + 10s));
  CHECK(gate.throttle(key, start + 10s) == 10);
}

}  // namespace
}  // namespace backlot
