#include "storage/redis/url.hpp"
#include "tests/support/catch.hpp"

namespace backlot {
namespace {

TEST_CASE("a Redis URL names a server, a socket or Sentinels") {
  const RedisUrl url = RedisUrl::parse("rediss://me:p@ss%2F?@[::1]:6380/2?replicas=2&ssl_certfile=/a%40b.pem");
  CHECK(std::tie(url.user, url.password, url.database, url.replicas) == std::tuple{"me", "p@ss/?", 2, 2});
  CHECK(url.where() == "[::1]:6380");
  CHECK(url.tls.value().certificate == "/a@b.pem");
  CHECK(RedisUrl::parse("redis://secret@queue").password == "secret");

  const RedisUrl local = RedisUrl::parse("unix:///run/redis.sock?db=1");
  CHECK(std::tie(local.socket, local.database) == std::tuple{"/run/redis.sock", 1});

  const RedisUrl watched = RedisUrl::parse("redis+sentinel://:a@one,two:5,[::1],one/main/3?sentinel_password=b%26");
  CHECK(watched.where() == "one:26379,two:5,[::1]:26379/main");
  CHECK(std::tie(watched.password, watched.database, watched.sentinels.value().password) == std::tuple{"a", 3, "b&"});
  CHECK(!watched.tls);
  CHECK(RedisUrl::parse("rediss+sentinel://one/main").tls);
}

TEST_CASE("a wrong Redis URL is explained, without its password") {
  const auto [url, explanation] = GENERATE(table<std::string, std::string>({
      {"redis://:secret@host:port", "must be redis://"},
      {"redis://:secret@host:70000", "must be redis://"},
      {"redis://:secret@one,two", "redis+sentinel://"},
      {"redis+sentinel://:secret@one,two", "/name"},
      {"redis+sentinel://:secret@one,,two/main", "/name"},
      {"redis+sentinel://one/main?sentinel_password=a&secret", "percent-encode"},
      {"redis://host?sentinel_password=secret", "needs redis+sentinel://"},
      {"redis://:secret@host?ssl_certfile=a", "needs TLS"},
      {"rediss://:secret@host?ssl_keyfile=a", "without ssl_certfile"},
      {"redis://:secret@host?replicas=-1", "whole number"},
  }));
  CHECK_THAT(test::error_of([&text = url] { RedisUrl::parse(text); }).message,
             ContainsSubstring(explanation) && !ContainsSubstring("secret"));
}

}  // namespace
}  // namespace backlot
