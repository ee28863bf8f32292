#include "api/http/body_readers.hpp"

#include <boost/asio/co_spawn.hpp>

#include "api/http/shared.hpp"

namespace backlot::http {
namespace {

awaitable<std::size_t> read_into(BodySource& source, std::span<char> room) { co_return source.read(room); }

}  // namespace

awaitable<std::size_t> BodyReaders::read(BodySource& source, std::span<char> room) {
  Line& line = lines_[source.owner];
  if (line.reading < threads_for_one) {
    ++line.reading;
  } else {
    asio::steady_timer turn{co_await asio::this_coro::executor, Clock::time_point::max()};
    line.waiting.push_back(&turn);
    co_await turn.async_wait(without_throwing);
  }

  const auto [failure, count] = co_await asio::co_spawn(threads_, read_into(source, room), without_throwing);

  if (!line.waiting.empty()) {
    line.waiting.front()->cancel();  // It takes over this place.
    line.waiting.pop_front();
  } else if (--line.reading == 0) {
    lines_.erase(source.owner);
  }
  if (failure) std::rethrow_exception(failure);
  co_return count;
}

}  // namespace backlot::http
