#include "api/live/project.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/ingest/keyframes.hpp"
#include "api/live/messages.hpp"
#include "api/request/text.hpp"
#include "scheduler/base/crypto.hpp"

namespace backlot::live {

BACKLOT_JSON(Shot, take, first_frame, job, stopping)
BACKLOT_JSON(Project, video, request, image, last_frame, finished, current, frames)
BACKLOT_JSON(SessionState, tenant, priority, allowance, webhook, key, ends_at, over, earlier_segments, last_video,
             project, story)

namespace {

using request::refuse;

[[noreturn]] void refuse_in_session(std::string_view param, std::string_view reason) {
  refuse("unsupported_parameter", param, fmt::format("{}; send the message without {}", reason, param));
}

/// The init message as POST /v1/videos would take it, so that the same rules apply.
Order order_in(const Json& init) {
  if (!text_in(init, "prompt").empty()) refuse_in_session("prompt", "a session's prompts go in curated_prompts");
  Json request{{"prompt", "-"}};
  for (const auto& [name, value] : init.items()) {
    if (!is_for_the_director(name) && name != "model_id" && name != "duration_sec") request[name] = value;
  }
  Order order = read_order({.content_type = "application/json", .body = to_text(request)});

  if (const std::string model = text_in(init, "model_id"); !model.empty()) {
    if (!order.model.empty() && order.model != model) refuse_in_session("model_id", "model names another model");
    order.model = model;
  }
  if (const std::optional<Pacing> pacing = pacing_in(init)) {
    if (order.frames) refuse_in_session("duration_sec", "the length of each segment is given too");
    order.frames = playable_frames(frames_in(pacing->seconds_each));
  }
  return order;
}

void check_for_session(const Order& order) {
  if (order.priority) refuse_in_session("priority", "a session has the highest priority that its key allows");
  if (!order.webhook_url.empty()) refuse_in_session("webhook_url", "only a key's own webhook hears of a session");
  for (const ImageInput& image : order.images) {
    if (image.frame_index != 0) {
      refuse_in_session(image.param, "a session cannot end on a given frame, though POST /v1/videos can");
    }
    if (!image.url.empty()) {
      refuse("invalid_image", image.param,
             fmt::format("{} needs a data_url, like data:image/png;base64,...", image.param));
    }
  }
}

}  // namespace

Project read_project(ApiContext& api, const std::string& session, const SessionState& state, const Json& init) {
  const std::vector<ModelProfile> profiles = api.fleet.refine(api.settings.profiles);
  Order order = order_in(init);
  check_for_session(order);
  const auto fast = std::ranges::find_if(profiles, &ModelProfile::distilled);
  if (order.model.empty() && fast != profiles.end()) order.model = fast->name;
  order.shape_follows_image = false;
  Submission submission = settle(std::move(order), profiles);
  const std::vector<Image> images = fit_keyframes(submission, {});

  Project project{.video = new_job_id(), .request = std::move(submission.request)};
  JobRequest& request = project.request;
  request.tenant = state.tenant;
  request.priority = state.priority;
  request.whole_seconds = 0;  // That would be one segment's.
  if (!submission.seed_given) request.spec.seed = std::stoull(random_hex(7), nullptr, 16);
  JobRequest continued = request;
  continued.spec.keyframes.emplace_back();
  api.fleet.check_fits(continued);

  for (const Image& image : images) {
    project.image = api.objects.put(job_prefix(session) + project.video + ".rgb", bytes_of(image));
  }
  return project;
}

NewJob segment_job(const std::string& session, const SessionState& state) {
  const Project& project = state.project;
  const Shot& shot = project.current.value();
  const bool continued = shot.take.index > 1;
  const std::optional<StoredObject>& keyframe = continued ? project.last_frame : project.image;

  NewJob job{.id = shot.job, .request = project.request, .allowance = state.allowance, .key = state.key};
  ClipSpec& spec = job.request.spec;
  spec.prompt = shot.take.cue.prompt;
  spec.seed += project.finished.size();
  if (keyframe) spec.keyframes = {{0, keyframe->sha256}};
  job.request.segment = {session, shot.first_frame, continued, keyframe ? keyframe->key : ""};
  return job;
}

void add_segment(Project& project, const JobStatus& job) {
  Shot& shot = project.finished.emplace_back(std::exchange(project.current, std::nullopt).value());
  shot.take.cue.prompt.clear();
  project.frames += project.request.spec.frames - (shot.take.index > 1 ? 1 : 0);
  project.last_frame = job.last_frame;
}

}  // namespace backlot::live
