#include <fmt/core.h>

#include "api/minimax/routes.hpp"
#include "api/minimax/task_object.hpp"
#include "api/request/text.hpp"
#include "api/videos/routes.hpp"
#include "api/videos/video_object.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

PromptTask named_prompt_task(const Call& call) {
  if (auto task = PromptTasks{call.api.store.scripts(), call.tenant}.find(call.id)) return std::move(*task);
  request::refuse(errc::not_found, "",
                  fmt::format("There is no task {}. Only the latest 500 prompts are kept, for a week.", call.id));
}

http::Response action_response(const std::string& id, const char* action) {
  return http::json_response({{"task_id", id}, {"action", action}, {"status", action}});
}

}  // namespace

Answer create_task(const Call& call) {
  return submit(call, [](const Call& call, const Job& job, ReplyForm) -> Answer {
    const Json video = video_object(call.api, call.request, job);
    Json task{{"task_id", job.status.id}, {"warnings", video["warnings"]}};
    if (video.contains("references")) task["references"] = video["references"];
    return http::json_response(task);
  });
}

Answer query_task(const Call& call) {
  if (call.id.starts_with(PromptTasks::id_prefix))
    return http::json_response({{"task", task_object(named_prompt_task(call))}});
  const Job job = job_or_refuse(call.api.store.find(call.tenant, call.id), call.id);
  Json task = video_object(call.api, call.request, job);
  task.update(task_object(job, task));
  return http::json_response({{"task", task}});
}

Answer delete_task(const Call& call) {
  if (call.id.starts_with(PromptTasks::id_prefix)) {
    PromptTasks{call.api.store.scripts(), call.tenant}.remove(named_prompt_task(call).id);
    return action_response(call.id, "deleted");
  }
  const JobStatus status = job_or_refuse(call.api.store.find(call.tenant, call.id), call.id).status;
  if (status.ended() && status.state != JobState::cancelled)
    return remove_video(call, action_response(call.id, "deleted"));
  // A caller who meant to cancel must not lose a video that has just been finished, nor a repeat remove the record.
  if (job_or_refuse(call.api.store.cancel(call.tenant, call.id), call.id).status.state == JobState::cancelled)
    return action_response(call.id, "cancelled");
  request::refuse(errc::wrong_state, "",
                  fmt::format("{} ended before it could be cancelled. The same request now deletes it.", call.id));
}

Answer refuse_regeneration(const Call& /*call*/) {
  request::refuse(errc::unsupported_operation, "",
                  "MiniMax has not released the model that regenerates a video at 2K. A request's formats can ask for "
                  "a scaled copy.");
}

}  // namespace backlot
