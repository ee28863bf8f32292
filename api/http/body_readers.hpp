#pragma once

#include <deque>
#include <map>
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>

#include "api/http/message.hpp"

namespace backlot::http {

/// The threads that read replies' bodies, which may block on the object store. One owner's reads wait for each other,
/// and leave threads for the others'. It is used from the connections' thread.
class BodyReaders {
public:
  boost::asio::awaitable<std::size_t> read(BodySource& source, std::span<char> room);
  void join() { threads_.join(); }

private:
  static constexpr int threads_for_one = 4;

  struct Line {
    int reading = 0;
    std::deque<boost::asio::steady_timer*> waiting;
  };

  std::map<std::string, Line> lines_;
  boost::asio::thread_pool threads_{4 * threads_for_one};
};

}  // namespace backlot::http
