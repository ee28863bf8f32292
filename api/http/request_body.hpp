#pragma once

#include <algorithm>
#include <atomic>
#include <string>
#include <utility>

#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/http/message.hpp>

#include "api/http/server.hpp"

namespace backlot::http {

/// For Beast's parser: what has arrived of a body, until the server moves it on.
struct ArrivingBody {
  using value_type = std::string;

  class reader {  // NOLINT(readability-identifier-naming): Beast looks for this name.
  public:
    template <class Header>
    reader(Header& /*header*/, value_type& arrived) : arrived_{arrived} {}

    static void init(const boost::optional<std::uint64_t>& /*length*/, boost::beast::error_code& error) { error = {}; }
    static void finish(boost::beast::error_code& error) { error = {}; }

    template <class Buffers>
    std::size_t put(const Buffers& buffers, boost::beast::error_code& error) {
      error = {};
      arrived_ += boost::beast::buffers_to_string(buffers);
      return boost::beast::buffer_bytes(buffers);
    }

  private:
    value_type& arrived_;
  };
};

/// One request's part of the room that all bodies may take.
class BodyShare {
public:
  BodyShare(const ServerLimits& limits, std::atomic<std::int64_t>& total) : limits_{limits}, total_{total} {}
  BodyShare(BodyShare&& other) noexcept
      : limits_{other.limits_}, total_{other.total_}, bytes_{std::exchange(other.bytes_, 0)} {}
  ~BodyShare() { resize(0); }

  /// False if that is more than there is room for.
  bool resize(std::int64_t body_size) {
    const std::int64_t counted = std::max<std::int64_t>(0, body_size - limits_.small_body_bytes);
    const std::int64_t total = total_ += counted - std::exchange(bytes_, counted);
    return counted == 0 || total <= limits_.all_body_bytes;
  }

private:
  const ServerLimits& limits_;
  std::atomic<std::int64_t>& total_;
  std::int64_t bytes_ = 0;
};

}  // namespace backlot::http
