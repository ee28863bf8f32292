#include "api/videos/video_object.hpp"

#include <cmath>

#include <fmt/core.h>

#include "api/http/origin.hpp"
#include "api/public_error.hpp"
#include "api/videos/links.hpp"
#include "scheduler/base/json.hpp"
#include "scheduler/job/provenance.hpp"

namespace backlot {
namespace {

Json tenths(std::optional<double> seconds) { return seconds ? Json(std::round(*seconds * 10) / 10) : Json{}; }

std::string seconds_text(int frames, MediaFormat format) {
  return fmt::format("{}", std::round(1e6 * frames / format.fps) / 1e6);
}

std::string server_url(const std::string& origin, const KeySecret& reader, const Job& job) {
  return origin + link_path(job, std::time(nullptr), reader);
}

/// `variant` is empty for the MP4.
std::string file_url(const ApiContext& api, const std::string& origin, const KeySecret& reader, const Job& job,
                     const StoredObject& file, const std::string& variant = {}) {
  const bool for_token = reader.token_expires_at != 0;  // Only a link to this server can be ended.
  if (const auto path = api.objects.local_path(file.key); path && api.settings.file_urls && !for_token)
    return "file://" + path->string();
  if (api.settings.access.public_url.empty() && !for_token) {
    if (auto url = api.objects.signed_url(file.key, link_lifetime)) return std::move(*url);
  }
  return server_url(origin, reader, job) + (variant.empty() ? "" : "&variant=" + variant);
}

std::string size_text(Size size) { return fmt::format("{}x{}", size.width, size.height); }

Json formats_of(const ApiContext& api, const std::string& origin, const KeySecret& reader, const Job& job) {
  Json formats = Json::array();
  for (const Deliverable& each : job.request.formats) {
    const Size size = each.size == Size{} ? job.request.spec.size : each.size;
    Json shown{{"name", each.name()},
               {"format", each.format},
               {"size", each.format == FileFormat::wav ? Json{} : Json(size_text(size))},
               {"extension", each.extension()}};
    if (job.status.video) {
      const StoredObject& file = job.status.files.at(formats.size());
      shown.update({{"bytes", file.bytes},
                    {"sha256", file.sha256},
                    {"url", file_url(api, origin, reader, job, file, each.name())}});
    }
    formats.push_back(std::move(shown));
  }
  return formats;
}

Json shots_of(const Job& job) {
  Json shots = Json::array();
  const std::vector<ShotSummary>& summaries = job.status.summary.shots;
  for (const PlannedShot& shot : job.request.plan->shots) {
    ShotSummary summary = shots.size() < summaries.size() ? summaries[shots.size()] : ShotSummary{};
    if (job.status.ended() && summary.stage != Stage::done) {
      summary = {
          .state = job.status.state, .stage = Stage::done, .percent = summary.percent, .error = job.status.error};
    }
    shots.push_back({{"video_id", shot.video},
                     {"status", status_name(summary.state, summary.begun)},
                     {"stage", summary.stage},
                     {"progress", summary.percent},
                     {"join", shot.continued ? "continue" : "cut"},
                     {"seconds", seconds_text(shot.trim.frames, shot.spec.format)},
                     {"num_frames", shot.trim.frames},
                     {"prompt", shot.spec.prompt},
                     {"seed", shot.spec.seed},
                     {"reused", shot.reused || shot.copy},
                     {"error", error_object(summary.error)}});
    if (!shot.original_prompt.empty()) shots.back()["original_prompt"] = shot.original_prompt;
  }
  return shots;
}

/// Making the files counts for the last tenth.
int percent_of(const Job& job) {
  const JobStatus& status = job.status;
  if (status.video) return 100;
  const int rendered =
      job.request.plan ? status.summary.percent : percent_done(status.work, status.progress, status.estimate);
  if (!job.request.plan && job.request.formats.empty()) return rendered;
  if (status.state != JobState::finishing) return rendered * 9 / 10;
  return 90 + static_cast<int>(9.0 * status.finishing.frames / job.request.frames());
}

std::optional<double> seconds_while_held(const Job& job) {
  const auto& [began_at, heard_at, frames] = job.status.finishing;
  if (job.status.state != JobState::finishing || frames == 0) return job.status.summary.seconds;
  return static_cast<double>(heard_at - began_at) / 1000 * (job.request.frames() - frames) / frames;
}

/// The fields that tie it to other jobs, batches and files.
void add_relations(Json& video, const Job& job) {
  const JobRequest& request = job.request;
  video["takes"] = request.takes.empty() ? std::vector{job.status.id} : request.takes;
  if (request.pause_after_step > 0) video["pause_after_step"] = request.pause_after_step;
  if (!request.origin.empty()) video[request.plan ? "retake_of" : "rerun_of"] = request.origin;
  if (!job.status.repeats.empty()) video[request.plan ? "retakes" : "reruns"] = job.status.repeats;
  if (!request.batch.empty()) video["batch_id"] = request.batch;
  if (request.is_shot()) video["sequence_id"] = request.delivery.sequence;
  if (request.plan) video["shots"] = shots_of(job);
  if (const auto& earlier = request.delivery.follows) video["extended_from_video_id"] = earlier->id;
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
  return seconds_text(request.frames(), request.spec.format);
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
    if (shape.frames > 0) shown["size"] = size_text(shape.size);
    if (kind == MediaKind::image) continue;
    shown.update(
        {{"start_time_seconds", start_seconds}, {"seconds", std::round(1e3 * shape.seconds(spec.format)) / 1e3}});
  }
  return references;
}

}  // namespace

const char* status_name(JobState state, bool begun) {
  if (state == JobState::succeeded) return "completed";
  if (state == JobState::failed || state == JobState::cancelled) return "failed";
  return begun ? "in_progress" : "queued";
}

Json unix_seconds(Instant instant) { return instant == 0 ? Json{} : Json(instant / 1000); }

Json error_object(const std::optional<Error>& error) {
  return error ? Json{{"code", error->code}, {"message", public_error(*error).message}} : Json{};
}

std::string origin_of(const ApiContext& api, const http::Request& request) {
  if (!api.settings.access.public_url.empty()) return api.settings.access.public_url;
  return http::origin_of_client(request);
}

Json video_object(const ApiContext& api, const http::Request& request, const Job& job) {
  Json video = video_object(api, origin_of(api, request), job, api.gate.secret_of(request));
  if (!video["error"].is_null() && api.gate.is_operator(request)) video["error"]["message"] = job.status.error->message;
  return video;
}

Json video_object(const ApiContext& api, const std::string& origin, const Job& job, const KeySecret& reader) {
  const JobStatus& status = job.status;
  const ClipSpec& spec = job.request.spec;
  const Capabilities model = expected_model(api, job);
  Json video{{"id", status.id},
             {"object", "video"},
             {"model", job.request.model},
             {"family", job.request.family},
             {"status", status_name(status.state, status.begun())},
             {"progress", percent_of(job)},
             {"created_at", unix_seconds(status.created_at)},
             {"created", unix_seconds(status.created_at)},
             {"completed_at", unix_seconds(status.ended_at)},
             {"expires_at", expiry(api, status)},
             {"prompt", spec.prompt},
             {"seconds", seconds_of(job.request)},
             {"size", size_text(spec.size)},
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
             {"gpu_seconds", std::round(status.gpu_seconds * 1000) / 1000},
             {"queue_position", nullptr},
             {"eta_seconds", nullptr},
             {"synthetic", model.synthetic},
             {"provenance", status.model ? provenance_of(*status.model, spec) : Json{}}};

  if (!job.request.original_prompt.empty()) {
    video["original_prompt"] = job.request.original_prompt;
    video["revised_prompt"] = spec.prompt;  // Without it, SGLang's clients show the original as the one that was used.
  }
  video.update(spec.parameters.over(model.parameters));
  for (const Input& input : spec.inputs) {
    if (input.role == InputRole::first_frame) video["keyframes"].push_back("first_frame");
    if (input.role == InputRole::last_frame) video["keyframes"].push_back("last_frame");
  }
  if (spec.has_references()) video["references"] = references_of(job.request);
  if (!spec.has_references()) video.erase("reference_resize_mode");
  for (const Lora& lora : spec.loras) video["loras"].push_back({{"name", lora.name}, {"scale", lora.scale}});
  add_relations(video, job);
  if (!job.request.formats.empty()) video["formats"] = formats_of(api, origin, reader, job);
  if (status.preview) {
    video["preview"] = {{"step", status.preview->step},
                        {"url", fmt::format("{}/v1/videos/{}/content?variant=preview", origin, status.id)}};
  }
  if (status.state == JobState::waiting) {
    const Forecast::Place place = api.fleet.place_of(job);
    video["queue_position"] = place.position;
    video["eta_seconds"] = tenths(place.seconds);
  } else if (status.state == JobState::running) {
    video["eta_seconds"] = tenths(seconds_left(status.work, status.progress, status.estimate));
  } else if (status.held()) {
    video["eta_seconds"] = tenths(seconds_while_held(job));
  } else if (status.video) {
    const Instant began_at = job.request.plan ? status.created_at : status.granted_at;
    video["inference_time_s"] = static_cast<double>(status.ended_at - began_at) / 1000;
    video["data"] = Json::array({{{"output_format", "mp4"},
                                  {"url", file_url(api, origin, reader, job, *status.video)},
                                  {"content_url", server_url(origin, reader, job)},
                                  {"fps", spec.format.fps},
                                  {"audio_sample_rate", spec.format.sample_rate}}});
  } else {
    video["error"] = error_object(status.error);
  }
  return video;
}

}  // namespace backlot
