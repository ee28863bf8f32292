// The two routes of MiniMax's hosted API. Their jobs are the same as those under /v1/videos.

#include "api/videos/routes.hpp"
#include "api/videos/video_object.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {

Answer create_task(const Call& call) {
  return submit(call, [](const Call& call, const Job& job, ReplyForm) -> Answer {
    const Json video = video_object(call.api, call.request, job);
    Json task{{"task_id", job.status.id}, {"warnings", video["warnings"]}};
    if (video.contains("references")) task["references"] = video["references"];
    return http::json_response(task);
  });
}

Answer query_task(const Call& call) {
  const Job job = job_or_refuse(call.api.store.find(call.tenant, call.id), call.id);
  Json task = video_object(call.api, call.request, job);
  if (job.status.video) {
    task["status"] = "succeeded";
    task["content"] = {{"url", task["data"][0]["url"]}};
  } else if (task["status"] == "in_progress") {
    task["status"] = "running";
  }
  return http::json_response({{"task", task}});
}

}  // namespace backlot
