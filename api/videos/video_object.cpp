#include "api/videos/video_object.hpp"

#include <cmath>

#include <fmt/core.h>

#include "api/public_error.hpp"
#include "api/videos/links.hpp"
#include "scheduler/base/json.hpp"
#include "scheduler/job/provenance.hpp"

namespace backlot {
namespace {

/// Only OpenAI's four, so that hand-written polling loops end. A job between attempts stays in progress.
const char* status_name(const JobStatus& status) {
  if (status.state == JobState::succeeded) return "completed";
  if (status.ended()) return "failed";
  return status.attempts == 0 ? "queued" : "in_progress";
}

Json unix_seconds(Instant instant) { return instant == 0 ? Json{} : Json(instant / 1000); }

Json tenths(std::optional<double> seconds) { return seconds ? Json(std::round(*seconds * 10) / 10) : Json{}; }

std::string video_url(const ApiContext& api, const std::string& origin, const Job& job) {
  if (const auto path = api.objects.local_path(job.status.video->key); path && api.settings.file_urls) {
    return "file://" + path->string();
  }
  if (auto url = api.objects.signed_url(job.status.video->key, link_lifetime)) return std::move(*url);
  return origin + link_path(job, std::time(nullptr));
}

Capabilities expected_model(const ApiContext& api, const Job& job) {
  const JobStatus& status = job.status;
  if (status.model) return *status.model;
  if (const auto loaded = api.fleet.model(status.profile)) return *loaded;
  const auto& profiles = api.settings.profiles;
  const auto found = std::ranges::find(profiles, status.profile, &ModelProfile::name);
  const ModelProfile& profile = found == profiles.end() ? profiles.front() : *found;
  if (profile.family().name != job.request.family) return {};
  return {.parameters = profile.family().request_defaults(profile.parameters), .demo = profile.demo};
}

Json expiry(const ApiContext& api, const JobStatus& status) {
  const Retention& retention = api.settings.limits.retention;
  return retention && status.ended() ? unix_seconds(status.ended_at + retention->count()) : Json{};
}

std::string seconds_of(const JobRequest& request) {
  if (request.whole_seconds > 0) return std::to_string(request.whole_seconds);
  return fmt::format("{}", std::round(1e6 * request.frames() / request.spec.format.fps) / 1e6);
}

std::vector<Warning> warnings_of(const Job& job, const Capabilities& model) {
  std::vector<Warning> warnings = job.request.warnings;
  std::ranges::copy(job.status.warnings, std::back_inserter(warnings));
  if (model.demo) {
    warnings.push_back({"demo_model",
                        fmt::format("This is not {} but the demo model, a toy that only knows a bouncing ball. For "
                                    "real video, the server must be started with --model.",
                                    family_named(job.request.family).names.back()),
                        "model"});
  }
  return warnings;
}

Json references_of(const JobRequest& request) {
  const ClipSpec& spec = request.spec;
  const auto labels = family_named(request.family).references.labels(spec);
  Json references = Json::array();
  for (std::size_t index = 0; index < labels.size(); ++index) {
    const auto& [role, kind, object, shape, start_seconds] = spec.inputs[index];
    Json& shown = references.emplace_back(Json{{"type", kind}, {"label", labels[index].front()}});
    if (labels[index].size() > 1) shown["audio_label"] = labels[index].back();
    if (shape.frames > 0) shown["size"] = fmt::format("{}x{}", shape.size.width, shape.size.height);
    if (kind == MediaKind::image) continue;
    shown.update(
        {{"start_time_seconds", start_seconds}, {"seconds", std::round(1e3 * shape.seconds(spec.format)) / 1e3}});
  }
  return references;
}

}  // namespace

std::string origin_of(const ApiContext& api, const http::Request& request) {
  if (!api.settings.access.public_url.empty()) return api.settings.access.public_url;
  return fmt::format("{}://{}", request.header("x-forwarded-proto") == "https" ? "https" : "http",
                     request.header("host"));
}

Json video_object(const ApiContext& api, const http::Request& request, const Job& job) {
  Json video = video_object(api, origin_of(api, request), job);
  if (!video["error"].is_null() && api.gate.is_operator(request)) video["error"]["message"] = job.status.error->message;
  return video;
}

Json video_object(const ApiContext& api, const std::string& origin, const Job& job) {
  const JobStatus& status = job.status;
  const ClipSpec& spec = job.request.spec;
  const Capabilities model = expected_model(api, job);
  Json video{{"id", status.id},
             {"object", "video"},
             {"model", job.request.model},
             {"family", job.request.family},
             {"status", status_name(status)},
             {"progress", status.video ? 100 : percent_done(status.work, status.progress, status.estimate)},
             {"created_at", unix_seconds(status.created_at)},
             {"created", unix_seconds(status.created_at)},
             {"completed_at", unix_seconds(status.ended_at)},
             {"expires_at", expiry(api, status)},
             {"prompt", spec.prompt},
             {"seconds", seconds_of(job.request)},
             {"size", fmt::format("{}x{}", spec.size.width, spec.size.height)},
             {"remixed_from_video_id", nullptr},
             {"error", nullptr},
             {"task", spec.has_references() ? "ref2va"
                      : spec.inputs.empty() ? "t2va"
                                            : "fl2va"},
             {"seed", spec.seed},
             {"fps", spec.format.fps},
             {"num_frames", job.request.frames()},
             {"num_inference_steps", spec.steps},
             {"warnings", warnings_of(job, model)},
             {"priority", status.priority},
             {"metadata", job.request.metadata},
             {"stage", status.progress.stage},
             {"step", status.progress.step},
             {"total_steps", status.work.steps},
             {"attempts", status.attempts},
             {"queue_position", nullptr},
             {"eta_seconds", nullptr},
             {"synthetic", model.synthetic},
             {"provenance", status.model ? provenance_of(*status.model, spec) : Json{}}};

  video.update(spec.parameters.over(model.parameters));
  if (spec.has_references()) video["references"] = references_of(job.request);
  if (!spec.has_references()) video.erase("reference_resize_mode");
  for (const Lora& lora : spec.loras) video["loras"].push_back({{"name", lora.name}, {"scale", lora.scale}});
  if (const auto& earlier = job.request.delivery.follows) video["extended_from_video_id"] = earlier->id;
  if (status.state == JobState::waiting) {
    const Forecast::Place place = api.fleet.place_of(job);
    video["queue_position"] = place.position;
    video["eta_seconds"] = tenths(place.seconds);
  } else if (status.state == JobState::running) {
    video["eta_seconds"] = tenths(seconds_left(status.work, status.progress, status.estimate));
  } else if (status.video) {
    video["inference_time_s"] = static_cast<double>(status.ended_at - status.granted_at) / 1000;
    video["data"] = Json::array({{{"output_format", "mp4"},
                                  {"url", video_url(api, origin, job)},
                                  {"fps", spec.format.fps},
                                  {"audio_sample_rate", spec.format.sample_rate}}});
  } else if (status.error) {
    video["error"] = {{"code", status.error->code}, {"message", public_error(*status.error).message}};
  }
  return video;
}

}  // namespace backlot
