#include "storage/jobs/budgets.hpp"

#include <fmt/chrono.h>

#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON(KeyBudget, limit_ms, used_ms, resets_at, postponed)

namespace {

Failure exceeded(const KeyBudget& budget) {
  return {Blame::request, errc::budget_exceeded,
          fmt::format("The API key has used {:.3f} of its {} GPU-seconds for this month. Its budget resets at "
                      "{:%FT%TZ}, and until then only an operator can raise it.",
                      static_cast<double>(budget.used_ms) / 1000, budget.limit_ms / 1000,
                      fmt::gmtime(static_cast<std::time_t>(budget.resets_at / 1000)))};
}

}  // namespace

std::optional<KeyBudget> find_budget(ScriptRunner& scripts, const std::string& key) {
  std::optional<KeyBudget> budget;
  read_field(scripts.run("find_budget", {{"key", key}}), "budget", budget);
  return budget;
}

void require_budget(ScriptRunner& scripts, const std::string& key) {
  const std::optional<KeyBudget> budget = find_budget(scripts, key);
  if (budget && budget->used_ms >= budget->limit_ms) throw exceeded(*budget);
}

Json unless_budget_spent(Json reply) {
  if (reply.contains("spent_budget")) throw exceeded(reply["spent_budget"].get<KeyBudget>());
  return reply;
}

bool review_budgets(ScriptRunner& scripts) { return scripts.run("review_budgets", Json::object())["more"]; }

}  // namespace backlot
