#pragma once

#include <optional>
#include <string>

#include "scheduler/job/job.hpp"
#include "storage/redis/script_runner.hpp"

/// API keys' monthly budgets of GPU time. The calls to Redis block and fail as JobStore's do.
namespace backlot {

struct KeyBudget {
  std::int64_t limit_ms = 0;
  std::int64_t used_ms = 0;  ///< By the attempts that have left their GPUs this month.
  Instant resets_at = 0;
  int postponed = 0;  ///< Jobs that wait for it.
};

/// Nothing if the key has none.
std::optional<KeyBudget> find_budget(ScriptRunner& scripts, const std::string& key);

/// Throws "budget_exceeded" if the key has spent its budget.
void require_budget(ScriptRunner& scripts, const std::string& key);

/// Gives a script's reply back, or throws "budget_exceeded" if that is what it says.
nlohmann::json unless_budget_spent(nlohmann::json reply);

/// Postpones some jobs whose key has spent its budget, or lets some go on. True if there may be more to do.
bool review_budgets(ScriptRunner& scripts);

}  // namespace backlot
