#pragma once

#include <string>

#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/http/message.hpp>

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

}  // namespace backlot::http
