#include "tests/support/redis/test_redis.hpp"

#include <thread>

namespace backlot::test {
namespace {

using namespace std::chrono_literals;

std::string replaced(std::string text, const std::string& cut, const std::string& paste) {
  const std::size_t at = text.find(cut);
  return at == std::string::npos ? text : text.replace(at, cut.size(), paste);
}

}  // namespace

TestRedis::TestRedis()
    : server_{{"setpriv", "--pdeathsig", "KILL", "redis-server", "--port", "0", "--unixsocket", url_.socket, "--save",
               "", "--dir", folder_.path(), "--logfile", "log", "--enable-debug-command", "yes"}} {
  for (int tries = 0; !connection_; ++tries) {
    try {
      connection_.emplace(url_, 30s);
    } catch (const Failure&) {
      if (tries == 1000) throw;
      std::this_thread::sleep_for(10ms);
    }
  }
  reset();
}

void TestRedis::reset() {
  call({"FLUSHALL"});
  nonces_ = 0;
  now_ = 0;
  advance(1'800'000'000'000);
}

void TestRedis::advance(std::int64_t ms) {
  if (ms != 0) call({"SET", "clock", std::to_string(now_ += ms)});
}

void TestRedis::replicate() {
  const char* const copy_all =
      "for _, key in ipairs(redis.call('KEYS', '*')) do redis.call('COPY', key, key, 'DB', 1) end";
  connection_->call_all({{"SELECT", "1"}, {"FLUSHDB"}, {"SELECT", "0"}, {"EVAL", copy_all, "0"}});
}

void TestRedis::fail_over() {
  connection_->call_all({{"SWAPDB", "0", "1"},
                         {"SET", "clock", std::to_string(now_)},
                         {"DEBUG", "CHANGE-REPL-ID"},
                         {"CLIENT", "KILL", "TYPE", "normal"}});
}

JobStore TestRedis::store(std::chrono::milliseconds lease, const std::string& cut, const std::string& paste,
                          bool with_replica) {
  const auto edit = [=](const std::string& source) {
    return replaced(replaced(source, "redis.call('TIME')", "{0, redis.call('GET', 'clock') * 1000}"), cut, paste);
  };
  StoreOptions options{.lease = lease, .timeout = 30s, .edit_script = edit};
  options.make_nonce = [this] { return std::to_string(++nonces_); };
  if (with_replica) options.replica = [this] { return !replica || replica(); };
  return JobStore{url_, std::move(options)};
}

}  // namespace backlot::test
