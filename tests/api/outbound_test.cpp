// send() is only ever aimed at these tests' own loopback servers. Other addresses go to checks that open no socket.

#include "api/outbound/outbound.hpp"

#include <cstdlib>
#include <future>

#include <fmt/core.h>

#include "tests/support/catch.hpp"
#include "tests/support/mock_server.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;
using test::error_of;
using test::MockPeer;
using test::MockRequest;
using test::MockServer;

Resolver always(const std::vector<std::string>& addresses) {
  return [addresses](const std::string&) { return addresses; };
}

const UrlPolicy lenient{.allow_private = true, .resolve = always({"127.0.0.1"})};
const UrlPolicy strict{.resolve = always({"127.0.0.1"})};

void answer_ok(const MockRequest&, const MockPeer& peer) { peer.reply(200, "ok"); }

TEST_CASE("only the public internet's addresses are public") {
  for (const char* address : {"0.0.0.0",
                              "10.1.2.3",
                              "100.64.0.0",
                              "100.127.255.255",
                              "127.0.0.1",
                              "127.255.0.9",
                              "169.254.1.1",
                              "172.16.0.0",
                              "172.31.255.255",
                              "192.0.0.8",
                              "192.168.1.1",
                              "198.19.0.1",
                              "203.0.113.7",
                              "224.0.0.1",
                              "255.255.255.255",
                              "::",
                              "::1",
                              "::10.0.0.1",
                              "::ffff:127.0.0.1",
                              "::ffff:a00:1",
                              "64:ff9b::192.168.0.1",
                              "64:ff9b:1::1",
                              "2001::1",
                              "2001:db8::1",
                              "2002:7f00:1::",
                              "fc00::1",
                              "fd12::1",
                              "fe80::1",
                              "fec0::1",
                              "ff02::1",
                              "not an address",
                              ""}) {
    CAPTURE(address);
    CHECK_FALSE(is_public_address(address));
  }
  for (const char* address : {"9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0", "172.15.255.255",
                              "172.32.0.0", "223.255.255.255", "2600::1", "::ffff:11.0.0.0", "64:ff9b::11.0.0.0"}) {
    CAPTURE(address);
    CHECK(is_public_address(address));
  }
}

TEST_CASE("a URL is refused if any of its addresses is not public, however it is written") {
  CHECK_NOTHROW(check_url("https://hooks.test/a b?c=d", {.resolve = always({"11.0.0.0", "2600::1"})}));
  CHECK_NOTHROW(check_url("https://not-yet.test/", {.resolve = always({})}));
  CHECK(error_of([] {
          check_url("https://hooks.test/", {.resolve = always({"11.0.0.0", "127.0.0.1"})});
        }).code.name() == "url_not_allowed");
  for (const char* url : {"http://127.0.0.1/", "http://[::1]:80/", "HTTP://2130706433/", "http://0x7f.1/",
                          "http://hooks.test@127.0.0.1/", "http://[::ffff:7f00:1]/"}) {
    CAPTURE(url);
    CHECK(error_of([&] { check_url(url, {.resolve = always({"11.0.0.0"})}); }).code.name() == "url_not_allowed");
    CHECK_NOTHROW(check_url(url, lenient));
  }
  CHECK(error_of([] { check_url("http://localhost/", {}); }).code.name() == "url_not_allowed");
}

TEST_CASE("anything but an http or https URL is invalid, and is not quoted") {
  for (const std::string& url :
       {std::string{}, std::string{"hooks.test/secret"}, std::string{"ftp://hooks.test/secret"},
        std::string{"file:///secret"}, std::string{"http://hooks.test/secret\r\nX: y"}, std::string{"http://"},
        std::string{"http://hooks.test:99999/secret"}, "http://hooks.test/" + std::string(max_url_bytes, 'a')}) {
    CAPTURE(url);
    const Error error = error_of([&] { check_url(url, lenient); });
    CHECK(error.code.name() == "invalid_value");
    CHECK_THAT(error.message, !ContainsSubstring("secret"));
  }
}

TEST_CASE("a refused URL sees no connection") {
  const MockServer server{answer_ok};
  for (const std::string& url : {server.url(), fmt::format("http://hooks.test:{}/", server.port())}) {
    CHECK(error_of([&] { send({.url = url}, strict); }).code.name() == "url_not_allowed");
  }
  CHECK(server.connections() == 0);
}

TEST_CASE("a request goes to the address that was checked, under its own name and past any proxy") {
  const MockServer proxy{answer_ok};
  const MockServer server{[](auto&, const MockPeer& peer) {
    peer.write("HTTP/1.1 103 Early Hints\r\nLink: a\r\n\r\n");
    peer.reply(429, "later", "Retry-After:  7 \r\n");
  }};
  const auto lookups = std::make_shared<std::atomic<int>>();
  const Resolver once = [lookups](auto&) { return std::vector<std::string>((*lookups)++ == 0, "127.0.0.1"); };
  const std::string host = fmt::format("hooks.test:{}", server.port());
  const std::string body{"a\0b", 3};

  ::setenv("http_proxy", proxy.url().c_str(), 1);
  const OutboundReply reply =
      send({.method = "POST", .url = "http://" + host + "/a b", .headers = {{"webhook-id", "1"}}, .body = body},
           {.allow_private = true, .resolve = once});
  ::unsetenv("http_proxy");

  CHECK(reply.status == 429);
  CHECK(reply.body == "later");
  CHECK(reply.headers.at("retry-after") == "7");
  CHECK_FALSE(reply.headers.contains("link"));
  const MockRequest seen = server.requests().at(0);
  CHECK(seen.method + " " + seen.target == "POST /a%20b");
  CHECK(seen.headers.at("host") == host);
  CHECK(seen.headers.at("webhook-id") == "1");
  CHECK(seen.body == body);
  CHECK(*lookups == 1);
  CHECK(proxy.connections() == 0);
}

TEST_CASE("redirects are followed only on request, and each is checked") {
  const MockServer last{answer_ok};
  const MockServer first{[&](const MockRequest& request, const MockPeer& peer) {
    const std::map<std::string, std::string> to{{"/on", fmt::format("http://second.test:{}/", last.port())},
                                                {"/ftp", fmt::format("ftp://127.0.0.1:{}/", last.port())},
                                                {"/loop", "/loop"}};
    peer.reply(302, "", "Location: " + to.at(request.target) + "\r\n");
  }};
  CHECK(send({.url = first.url("/on")}, lenient).status == 302);
  CHECK(error_of([&] { send({.url = first.url("/ftp"), .redirects = 1}, lenient); }).code.name() == "invalid_value");
  CHECK(error_of([&] { send({.url = first.url("/loop"), .redirects = 3}, lenient); }).code.name() ==
        "too_many_redirects");
  CHECK_THAT(error_of([&] {
               send({.url = first.url("/on"), .redirects = 1}, {true, always({})});
             }).message,
             ContainsSubstring("second.test does not resolve"));
  CHECK(last.connections() == 0);

  CHECK(send({.url = first.url("/on"), .headers = {{"Authorization", "x"}}, .redirects = 1}, lenient).body == "ok");
  CHECK_FALSE(last.requests().at(0).headers.contains("authorization"));
}

TEST_CASE("a body that is endless, slow or cut off is an error, unless it is optional") {
  const MockServer server{[](const MockRequest& request, const MockPeer& peer) {
    peer.write("HTTP/1.1 200 OK\r\nContent-Length: 999999999999\r\n\r\n");
    while (request.target == "/endless" && peer.write(std::string(4096, 'x'))) continue;
    while (request.target == "/drip" && peer.write("x")) std::this_thread::sleep_for(20ms);
  }};
  const auto [path, code] = GENERATE(table<std::string, std::string>(
      {{"/endless", "reply_too_large"}, {"/drip", "timed_out"}, {"/cut", "unreachable"}}));
  OutboundRequest request{.url = server.url(path), .timeout = path == "/drip" ? 500ms : 30s, .max_bytes = 1000};
  CHECK(error_of([&] { send(request, lenient); }).code.name() == code);

  request.body_optional = true;
  const OutboundReply reply = send(request, lenient);
  CHECK(reply.status == 200);
  CHECK(reply.body.size() <= 1000);
}

TEST_CASE("a reply whose headers never end is an error even if its body is optional") {
  const MockServer server{[](const MockRequest& request, const MockPeer& peer) {
    if (request.target == "/reset") return peer.reset();
    peer.write("HTTP/1.1 200 OK\r\n");
    while (request.target == "/endless" && peer.write("X-More: headers\r\n")) continue;
    peer.stall();
  }};
  const auto code_of = [&](const char* path, std::chrono::milliseconds timeout) {
    return error_of([&] { send({.url = server.url(path), .timeout = timeout, .body_optional = true}, lenient); })
        .code.name();
  };
  CHECK(code_of("/endless", 30s) == "reply_too_large");
  CHECK(code_of("/stall", 100ms) == "timed_out");
  CHECK(code_of("/reset", 30s) == "unreachable");
}

TEST_CASE("neither a silent server nor a silent resolver outlasts a stop or the deadline") {
  std::stop_source stopper;
  const MockServer server{[&](auto&, const MockPeer& peer) {
    stopper.request_stop();
    peer.stall();
  }};
  CHECK(error_of([&] {
          send({.url = server.url(), .timeout = 1h, .stop = stopper.get_token()}, lenient);
        }).code.name() == "stopped");

  std::promise<std::vector<std::string>> answer;
  const UrlPolicy stuck{true, [later = answer.get_future().share()](auto&) { return later.get(); }};
  const std::string url = fmt::format("http://hooks.test:{}/", server.port());
  CHECK(error_of([&] { send({.url = url, .timeout = 50ms}, stuck); }).code.name() == "timed_out");
  CHECK(error_of([&] { send({.url = url, .timeout = 1h, .stop = stopper.get_token()}, stuck); }).code.name() ==
        "stopped");
  answer.set_value({});
}

}  // namespace
}  // namespace backlot
