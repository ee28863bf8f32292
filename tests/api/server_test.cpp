#include "api/http/server.hpp"

#include <atomic>
#include <deque>
#include <mutex>
#include <regex>
#include <thread>

#include <arpa/inet.h>
#include <fmt/core.h>

#include "api/http/origin.hpp"
#include "scheduler/base/descriptor.hpp"
#include "tests/support/catch.hpp"

namespace backlot::http {
namespace {

using namespace std::chrono_literals;

class Client {
public:
  explicit Client(const Server& server) : socket_{::socket(AF_INET, SOCK_STREAM, 0)} {
    const sockaddr_in address{AF_INET, htons(server.port()), {htonl(INADDR_LOOPBACK)}};
    REQUIRE(::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    const timeval patience{.tv_sec = 30};
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  }

  Client& send(std::string_view bytes) {
    ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    return *this;
  }
  Client& post(std::string_view path, std::size_t size, std::string_view tenant = "acme") {
    return send(fmt::format("POST {} HTTP/1.1\r\nTenant: {}\r\nContent-Length: {}\r\n\r\n{}", path, tenant, size,
                            std::string(size, 'a')));
  }
  Client& stop_sending() {
    ::shutdown(socket_.get(), SHUT_WR);
    return *this;
  }

  /// One reply's headers.
  std::string receive() {
    std::string text;
    for (char byte = 0; !text.ends_with("\r\n\r\n") && ::recv(socket_.get(), &byte, 1, 0) == 1;) text += byte;
    return text;
  }
  std::string receive_all() {
    std::string text;
    std::vector<char> room(1 << 16);
    for (ssize_t count = 0; (count = ::recv(socket_.get(), room.data(), room.size(), 0)) > 0;)
      text.append(room.data(), count);
    return text;
  }
  int status() { return std::stoi(receive().substr(9)); }

  /// Sends a byte every 20 ms until the server speaks.
  Client& drip() {
    char byte = 0;
    for (int sent = 0; sent < 1500 && ::recv(socket_.get(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0; ++sent) {
      send("a");
      std::this_thread::sleep_for(20ms);
    }
    return *this;
  }

private:
  Descriptor socket_;
};

template <class Condition>
bool eventually(Condition condition) {
  for (int tries = 0; tries < 3000 && !condition(); ++tries) std::this_thread::sleep_for(10ms);
  return condition();
}

struct Site {
  Server server{"127.0.0.1",
                0,
                {.header_bytes = 2000,
                 .body_bytes = 100'000,
                 .all_body_bytes = 150'000,
                 .small_body_bytes = 1000,
                 .connections = 16,
                 .idle = 20s,
                 .headers = 500ms,
                 .stall = 500ms}};
  std::mutex mutex;
  std::vector<std::shared_ptr<Exchange>> held;
  std::shared_ptr<std::atomic<std::int64_t>> bytes_read = std::make_shared<std::atomic<std::int64_t>>(0);
  std::atomic<bool> store_stalls = true;

  Site() {
    const auto tenant_of = [](const Request& request) { return std::string{request.header("tenant")}; };
    const auto answer = [this](const std::shared_ptr<Exchange>& exchange) {
      const std::string& path = exchange->request().path;
      if (path == "/endless") {
        exchange->reply({.source = {{INT64_MAX, [count = bytes_read](std::span<char> room) {
                                       *count += std::ssize(room);
                                       return room.size();
                                     }}}});
      } else if (path == "/stalled" || path == "/byte") {
        const auto read = [this, stalls = path == "/stalled"](std::span<char>) {
          ++*bytes_read;
          if (stalls) store_stalls.wait(true);
          return std::size_t{1};
        };
        exchange->reply({.source = {{1, read, std::string{exchange->request().header("tenant")}}}});
      } else if (const std::lock_guard lock{mutex}; path == "/hold") {
        held.push_back(exchange);
      } else {
        exchange->reply({.headers = {{"Size", std::to_string(exchange->request().body.size())},
                                     {"Target", origin_of_client(exchange->request()) + path}}});
      }
    };
    server.start(answer, tenant_of);
  }
  ~Site() {
    end_stall();
    server.stop({});
  }

  void end_stall() {
    store_stalls = false;
    store_stalls.notify_all();
  }

  std::shared_ptr<Exchange> await_held(std::size_t count = 1) {
    REQUIRE(eventually([&] {
      const std::lock_guard lock{mutex};
      return held.size() >= count;
    }));
    const std::lock_guard lock{mutex};
    return held[count - 1];
  }
};

TEST_CASE_METHOD(Site, "one tenant's downloads that hang in the store hold up no other's") {
  std::deque<Client> hanging;
  for (int i = 0; i < 9; ++i) CHECK(hanging.emplace_back(server).post("/stalled", 0).status() == 200);
  CHECK(eventually([&] { return *bytes_read >= 4; }));

  Client other{server};
  CHECK(other.send("GET /byte HTTP/1.0\r\nTenant: other\r\n\r\n").status() == 200);
  CHECK(other.receive_all().size() == 1);
  CHECK(*bytes_read == 5);

  end_stall();
  CHECK(eventually([&] { return *bytes_read == 10; }));
}

TEST_CASE_METHOD(Site, "a connection takes request after request: pipelined, chunked, or waiting for a go-ahead") {
  Client client{server};
  client.send(
      "GET / HTTP/1.1\r\n\r\nPOST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n");
  CHECK_THAT(client.receive(), ContainsSubstring("Size: 0"));
  CHECK_THAT(client.receive(), ContainsSubstring("Size: 3"));
  std::this_thread::sleep_for(700ms);  // Idleness is not slowness.
  CHECK(client.send("POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n").status() == 100);
  CHECK_THAT(client.send("ab").receive(), ContainsSubstring("Size: 2"));
}

TEST_CASE_METHOD(Site, "too much is refused without being read") {
  CHECK(Client{server}.send("POST / HTTP/1.1\r\nContent-Length: 100001\r\n\r\n").status() == 413);
  CHECK(Client{server}.send("GET / HTTP/1.1\r\nCookie: " + std::string(3000, 'a')).status() == 431);
}

TEST_CASE_METHOD(Site, "a request that stalls or drips is refused") {
  Client client{server};
  client.send(GENERATE("GET / HTTP/1.1\r\nSlow: ", "POST / HTTP/1.1\r\nContent-Length: 90000\r\n\r\n"));
  if (GENERATE(false, true)) client.drip();
  CHECK(client.status() == 408);
}

TEST_CASE_METHOD(Site, "large bodies share one budget, which small ones and waiting ones do not touch") {
  Client first{server};
  first.post("/hold", 100'000);
  const auto waiting = await_held();
  CHECK(Client{server}.post("/", 100'000).status() == 503);
  CHECK(Client{server}.post("/", 1000).status() == 200);
  waiting->drop_body();
  CHECK(Client{server}.post("/", 100'000).status() == 200);
}

TEST_CASE_METHOD(Site, "one tenant's bodies leave room for another's, and keyless ones get little") {
  CHECK(Client{server}.post("/", 30'000, "").status() == 503);
  Client first{server};
  first.post("/hold", 100'000);
  await_held();
  CHECK(Client{server}.post("/", 30'000).status() == 503);
  CHECK(Client{server}.post("/", 30'000, "other").status() == 200);
}

TEST_CASE_METHOD(Site, "a connection beyond the limit takes the place of the one that has been idle longest") {
  Client busy{server};
  busy.post("/hold", 0);
  const auto exchange = await_held();
  std::deque<Client> idle;
  for (int i = 0; i < 15; ++i) REQUIRE(idle.emplace_back(server).post("/", 0).status() == 200);
  REQUIRE(idle[0].post("/", 0).status() == 200);

  CHECK(Client{server}.post("/", 0).status() == 200);

  CHECK(idle[1].post("/", 0).receive().empty());
  CHECK(idle[0].post("/", 0).status() == 200);
  exchange->reply({});
  CHECK(busy.status() == 200);
}

TEST_CASE_METHOD(Site, "neither one tenant's requests nor keyless ones can hold every connection") {
  std::deque<Client> crowd;
  constexpr std::size_t share = 10;  // Three quarters of seven eighths.
  for (std::size_t count = 1; count <= share + 20; ++count) {
    crowd.emplace_back(server).post("/hold", 0, count <= share ? "acme" : "");
    await_held(count);
  }
  CHECK(Client{server}.post("/", 0).status() == 503);
  CHECK(Client{server}.post("/", 0, "other").status() == 200);
  CHECK(Client{server}.post("/", 0, "").status() == 200);

  await_held()->reply({});
  CHECK(crowd.front().status() == 200);
  CHECK(crowd.front().post("/", 0).status() == 200);
}

TEST_CASE_METHOD(Site, "a client that has only stopped sending gets its reply, however late") {
  Client client{server};
  client.post("/hold", 1).stop_sending();
  const auto exchange = await_held();
  CHECK(client.status() == 100);
  CHECK(!exchange->abandoned());
  exchange->reply({});
  CHECK(client.status() == 200);
}

TEST_CASE_METHOD(Site, "a reply is dated, and one to HEAD has no body even if it is a stream") {
  Client client{server};
  client.send("HEAD /hold HTTP/1.1\r\n\r\n");
  const auto exchange = await_held();
  exchange->send_event("data: 1\n\n", false);
  const std::string head = client.receive();
  CHECK(std::regex_search(head, std::regex{R"(\nDate: [A-Z][a-z]{2}, \d\d [A-Z][a-z]{2} \d{4} [\d:]{8} GMT\r)"}));
  CHECK(client.receive_all().empty());
  CHECK(exchange->abandoned());
}

TEST_CASE_METHOD(Site, "the address that a client used is known however it was sent") {
  const auto target = [&](const std::string& head) {
    const std::string reply = Client{server}.send(head + "\r\n\r\n").receive();
    const std::size_t start = reply.find("Target: ") + 8;
    return reply.substr(start, reply.find('\r', start) - start);
  };
  const std::string plain = "GET /a HTTP/1.1\r\nHost: inner:8000\r\n";
  CHECK(target("GET /a HTTP/1.0") == fmt::format("http://127.0.0.1:{}/a", server.port()));
  CHECK(target("GET HTTP://video.test:81/a/b?c HTTP/1.1\r\nHost: inner") == "http://video.test:81/a/b");
  CHECK(target("GET http://video.test?c HTTP/1.1") == "http://video.test/");
  CHECK(target(plain + "X-Forwarded-Proto: https, http\r\nX-Forwarded-Host: video.test, edge") ==
        "https://video.test/a");
  CHECK(target(plain + "Forwarded: for=a;Host=\"[::1]:81\"; proto=https, host=edge") == "https://[::1]:81/a");
  CHECK(target(plain + "X-Forwarded-Host: video.test/<b>") == "http://inner:8000/a");
  CHECK(target(plain + "X-Forwarded-Host: page.test\r\nUpgrade: websocket") == "http://inner:8000/a");
}

TEST_CASE_METHOD(Site, "a download is read only as fast as it is taken, and one that is never taken is dropped") {
  Client client{server};
  client.send("GET /endless HTTP/1.1\r\n\r\n");
  REQUIRE(eventually([&] { return *bytes_read > 0; }));
  CHECK(eventually([&] { return bytes_read.use_count() == 1; }));
  CHECK(*bytes_read < 64 << 20);
}

TEST_CASE_METHOD(Site, "a slow reader of events misses some, but never the last") {
  Client client{server};
  client.send("GET /hold HTTP/1.1\r\n\r\n");
  const auto exchange = await_held();
  for (int i = 0; i < 1000; ++i) exchange->send_event(std::string(20'000, 'a') + "\n\n", false);
  exchange->send_event("last\n\n", true);
  std::this_thread::sleep_for(50ms);
  const std::string events = client.receive_all();
  CHECK(events.ends_with("last\n\n"));
  CHECK(events.size() < 1000 * 20'000 / 2);
}

TEST_CASE_METHOD(Site, "a client that hangs up is noticed") {
  auto client = std::make_unique<Client>(server);
  client->post("/hold", 1);
  const auto exchange = await_held();
  if (GENERATE(false, true)) {
    exchange->send_event("data: 1\n\n", false);
    client->receive();
  }
  CHECK(!exchange->abandoned());
  client.reset();
  CHECK(eventually([&] { return exchange->abandoned(); }));
}

}  // namespace
}  // namespace backlot::http
