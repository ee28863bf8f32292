#include "storage/jobs/idempotency.hpp"

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {

std::string stored_key(const std::string& tenant, const std::string& key) { return tenant + ":" + sha256_hex(key); }

std::optional<KeyedJob> find_keyed_job(ScriptRunner& scripts, const std::string& tenant, const std::string& key) {
  const Json reply = scripts.run("find_by_key", {{"idempotency_key", stored_key(tenant, key)}});
  if (!reply.contains("job")) return std::nullopt;
  return KeyedJob{reply["job"], reply["digest"]};
}

}  // namespace backlot
