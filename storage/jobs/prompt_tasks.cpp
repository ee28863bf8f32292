#include "storage/jobs/prompt_tasks.hpp"

#include "scheduler/base/json.hpp"
#include "storage/jobs/idempotency.hpp"

namespace backlot {

BACKLOT_JSON(PromptTask, id, profile, model, created_at, ended_at, size, seconds, prompt, prompt_tokens,
             completion_tokens, digest)

PromptTask PromptTasks::add(const PromptTask& task, const std::string& idempotency_key) {
  Json args{{"tenant", tenant_}, {"id", task.id}, {"profile", task.profile}, {"model", task.model}};
  if (!idempotency_key.empty()) args["idempotency_key"] = stored_key(tenant_, idempotency_key);
  return scripts_.run("add_prompt_task", std::move(args), to_text(task)).get<PromptTask>();
}

std::optional<PromptTask> PromptTasks::find(const std::string& id) {
  return scripts_.run("find_prompt_task", {{"tenant", tenant_}, {"id", id}}).get<std::optional<PromptTask>>();
}

std::optional<PromptTask> PromptTasks::find_by_key(const std::string& idempotency_key) {
  if (idempotency_key.empty()) return std::nullopt;
  const Json args{{"tenant", tenant_}, {"idempotency_key", stored_key(tenant_, idempotency_key)}};
  return scripts_.run("find_prompt_task", args).get<std::optional<PromptTask>>();
}

void PromptTasks::remove(const std::string& id) {
  scripts_.run("delete_prompt_task", {{"tenant", tenant_}, {"id", id}});
}

std::vector<PromptTask> PromptTasks::list(const std::string& as_far_as) {
  std::vector<std::string> entries;
  read_field(scripts_.run("list_prompt_tasks", {{"tenant", tenant_}, {"as_far_as", as_far_as}}), "entries", entries);
  std::vector<PromptTask> tasks;
  for (const std::string& entry : entries) {
    const std::size_t first = entry.find(' ');
    const std::size_t second = entry.find(' ', first + 1);
    tasks.push_back({entry.substr(0, first), entry.substr(first + 1, second - first - 1), entry.substr(second + 1)});
  }
  return tasks;
}

}  // namespace backlot
