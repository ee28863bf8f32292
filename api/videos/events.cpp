#include "api/videos/events.hpp"

#include "api/videos/video_object.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {

std::shared_ptr<const std::string> JobEvents::for_client(const http::Request& request) {
  const bool ended = job_.status.ended();
  const std::string reader = ended ? std::string{request.header("authorization")} + '\n' + request.query : "";
  auto& event = written_[{origin_of(api_, request), reader}];
  if (event) return event;
  Json video = video_object(api_, request, job_);
  if (!ended) {
    for (const char* name : {"prompt", "original_prompt", "revised_prompt", "negative_prompt"}) {
      video.erase(name);
      if (!job_.request.plan) continue;
      for (Json& shot : video["shots"]) shot.erase(name);
    }
  }
  return event =
             std::make_shared<const std::string>("data: " + to_text(video) + (ended ? "\n\ndata: [DONE]\n\n" : "\n\n"));
}

}  // namespace backlot
