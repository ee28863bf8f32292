#include "storage/backup/hold.hpp"

#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/error.hpp"
#include "storage/backup/record_keys.hpp"

namespace backlot::backup {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds hold_time = 20s;
constexpr std::chrono::milliseconds hold_tick = 100ms;

}  // namespace

Hold::Hold(RedisUrl url) : url_{std::move(url)}, holder_{random_hex(32)} {
  for (auto left = hold_time + 1s; !ask("take"); left -= 1s) {
    if (left <= 0s) {
      throw Failure{Blame::request, errc::wrong_state,
                    fmt::format("another backup or restore is using the Redis at {}; let it end", url_.where())};
    }
    std::this_thread::sleep_for(1s);
  }
  renewer_ = std::jthread{[this](const std::stop_token& stop) {
    for (int ticks = 1; !stop.stop_requested(); ++ticks) {
      std::this_thread::sleep_for(hold_tick);
      try {
        if (ticks % 20 == 0) ask("renew");
      } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): Redis may be back in time, and confirm() tells.
      }
    }
  }};
}

Hold::~Hold() {
  renewer_ = {};
  try {
    ask("release");
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): it lapses.
  }
}

void Hold::confirm() const {
  if (ask("renew")) return;
  throw Failure{Blame::dependency, errc::lease_lapsed,
                fmt::format("the Redis at {} did not hear from this command for {} s; run it again", url_.where(),
                            hold_time / 1s)};
}

bool Hold::ask(const char* action) const {
  return RecordKeys{url_}.run("hold", {action, holder_, std::to_string(hold_time.count())}).text == "1";
}

}  // namespace backlot::backup
