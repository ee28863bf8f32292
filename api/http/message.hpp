#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/base/content.hpp"
#include "scheduler/base/error.hpp"

namespace backlot::http {

struct Request {
  std::string method;
  std::string path;
  std::string query;
  std::map<std::string, std::string, std::less<>> headers;  ///< Names in lower case.
  Content body;                                             ///< A large one is on disk.
  std::string id;    ///< The client's X-Request-Id if that is a plain word, or else one made up.
  int version = 11;  ///< 10 is HTTP/1.0.
  bool from_loopback = false;

  /// Empty if absent.
  std::string_view header(std::string_view name) const;
};

/// A body that is too large to hold. `read` fills some of a buffer, may block, and returns 0 at the end.
struct BodySource {
  std::int64_t length = 0;
  std::function<std::size_t(std::span<char>)> read;
  std::string owner;  ///< Whose share of the reading threads it uses.
};

struct Response {
  int status = 200;
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
  std::optional<BodySource> source;  ///< Instead of `body`.
};

Response json_response(const nlohmann::json& body, int status = 200);

/// OpenAI's error object, with the message repeated where Dynamo's and FastAPI's clients look for it.
/// It has the headers that tell them whether and when to retry.
Response error_response(int status, const Error& error, int retry_seconds = 0);

class WebSocket;

/// One request and the way back to its client. Any thread may use it, and no call blocks.
class Exchange {
public:
  virtual ~Exchange() = default;

  virtual const Request& request() const = 0;
  virtual void reply(Response response) = 0;

  /// Frees the request's body before a long wait. No other thread may be reading it.
  virtual void drop_body() = 0;

  /// Answers with server-sent events instead. An event that a slow client has not taken yet is replaced by the next.
  virtual void send_event(std::string event, bool last) = 0;

  /// Answers with a WebSocket instead, which may be used at once. If the handshake fails, it ends as any socket does.
  virtual std::shared_ptr<WebSocket> upgrade() = 0;

  /// The client has closed its connection.
  virtual bool abandoned() const = 0;
};

struct ByteRange {
  std::int64_t offset = 0;
  std::int64_t length = 0;  ///< 0: the range lies outside the file.
};

/// Reads a Range header with one range. For anything else it returns nothing, and the whole file should be sent.
std::optional<ByteRange> parse_range(std::string_view header, std::int64_t size);

}  // namespace backlot::http
