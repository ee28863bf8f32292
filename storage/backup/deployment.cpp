#include "storage/backup/deployment.hpp"

#include <fmt/core.h>

#include "scheduler/base/json.hpp"

namespace backlot::backup {

std::string identity_of(ScriptRunner& redis) { return redis.run("pairing", Json::object())["identity"]; }

bool is_being_backed_up(ScriptRunner& redis) {
  return redis.call({"EXISTS", std::string{redis_key_prefix} + "backup"}).text != "0";
}

std::string restoring_key() { return std::string{redis_key_prefix} + "restoring"; }

void refuse_half_restored(ScriptRunner& redis) {
  if (redis.call({"EXISTS", restoring_key()}).text != "1") return;
  throw Failure{Blame::request, errc::wrong_state,
                fmt::format("a restore into the Redis at {} has not ended; if it was interrupted, run it again",
                            redis.url().where())};
}

}  // namespace backlot::backup
