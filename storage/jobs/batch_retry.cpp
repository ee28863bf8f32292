#include "storage/jobs/batch_retry.hpp"

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"
#include "storage/jobs/budgets.hpp"

namespace backlot {

BatchAnswer retry_batch_once(ScriptRunner& scripts, const std::string& tenant, const std::string& id,
                             const std::string& idempotency_key) {
  const std::string nonce = idempotency_key.empty() ? scripts.options().make_nonce() : sha256_hex(idempotency_key);
  const Json answer = unless_budget_spent(
      scripts.run("change_batch", {{"tenant", tenant}, {"batch", id}, {"change", "retry"}, {"nonce", nonce}}));
  BatchAnswer read{.verdict = answer.at("verdict").get<Verdict>()};
  if (answer.contains("batch")) read.batch = answer.at("batch").get<Batch>();
  return read;
}

}  // namespace backlot
