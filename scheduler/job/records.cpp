// How a job is stored. Records of format version 1 are older than families, inputs and deliveries, so this file keeps
// their names and their implied values, and writes anything else beside those. See docs/architecture.md.

#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "scheduler/job/job.hpp"

namespace backlot {
namespace {

/// The one family that there was.
constexpr const char* implied_family = "h3";

/// These two are fields of their object, and all others are in its "parameters".
constexpr const char* top_level_parameters[] = {"flow_shift", "audio_flow_shift"};

void write_parameters(Json& to, const Parameters& parameters) {
  Json others = parameters;
  for (const char* name : top_level_parameters) {
    to[name] = parameters.number(name);
    others.erase(name);
  }
  if (!others.empty()) to["parameters"] = std::move(others);
}

void read_parameters(const Json& from, Parameters& parameters) {
  read_field(from, "parameters", parameters);
  for (const char* name : top_level_parameters) {
    std::optional<double> value;
    read_field(from, name, value);
    if (value) parameters.set(name, *value);
  }
}

/// A record that names no key has the object in the job's own folder.
void fill_in_keys(const std::string& job, JobRequest& request) {
  const auto fill_in = [&](StoredObject& object, const char* name) {
    if (object.key.empty()) object.key = fmt::format("jobs/{}/{}", job, name);
  };
  for (Input& input : request.spec.inputs) {
    fill_in(input.object, input.role == InputRole::last_frame ? "keyframe-last.rgb" : "keyframe-first.rgb");
  }
  if (request.delivery.follows) fill_in(request.delivery.follows->copy, "source.mp4");
}

}  // namespace

// Inputs

BACKLOT_JSON(StoredObject, key, bytes, sha256)
BACKLOT_JSON_ENUM_OR(InputRole, InputRole::unknown, "first_frame", "last_frame", "reference", "tail", "unknown")
BACKLOT_JSON_ENUM_OR(MediaKind, MediaKind::unknown, "image", "video", "audio", "unknown")

std::string name_of(InputRole role) { return Json(role); }
std::string name_of(MediaKind kind) { return Json(kind); }

void to_json(Json& to, const MediaShape& from) {
  BACKLOT_WRITE_FIELDS(size, frames)
  if (from.samples != 0) to["samples"] = from.samples;
  if (from.seen != Size{}) to["seen"] = from.seen;
}

void from_json(const Json& from, MediaShape& to) { BACKLOT_READ_FIELDS(size, frames, samples, seen) }

void to_json(Json& to, const Input& from) {
  to = from.object;
  BACKLOT_WRITE_FIELDS(role, kind, shape)
  if (from.is_reference()) {
    to["start_seconds"] = from.start_seconds;
  } else {
    to["frame_index"] = frame_index_of(from.role);
  }
}

/// What the record leaves out stays as `to` has it.
void read_input(const Json& from, Input& to) {
  from_json(from, to.object);
  BACKLOT_READ_FIELDS(role, kind, shape, start_seconds)
}

// A clip

void to_json(Json& to, const ClipSpec& from) {
  BACKLOT_WRITE_FIELDS(prompt, size, frames, steps, seed)
  write_parameters(to, from.parameters);
  to["keyframes"] = Json::array();
  to[from.has_references() ? "references" : "keyframes"] = from.inputs;
  if (!from.loras.empty()) to["loras"] = from.loras;
  const ClipSpec implied;
  if (from.format != implied.format) to["format"] = from.format;
  if (from.canvas_multiple != implied.canvas_multiple) to["canvas_multiple"] = from.canvas_multiple;
  if (!from.speedups.empty()) to["speedups"] = from.speedups;
}

void from_json(const Json& from, ClipSpec& to) {
  BACKLOT_READ_FIELDS(prompt, size, frames, steps, seed, format, canvas_multiple, speedups, loras)
  if (to.canvas_multiple < 1) throw Failure{Blame::request, errc::invalid_value, "a clip's record has no canvas"};
  read_parameters(from, to.parameters);
  for (const Json& input : from.value("keyframes", Json{})) {
    to.add_keyframe(keyframe_role(input.value("frame_index", 0)));
    read_input(input, to.inputs.back());
  }
  for (const Json& input : from.value("references", Json{})) read_input(input, to.inputs.emplace_back());
}

Json identity_of(const ClipSpec& spec) {
  Json identity = spec;
  for (Json& input : identity["keyframes"]) {
    input = {{"frame_index", input["frame_index"]}, {"sha256", input["sha256"]}};
  }
  for (std::size_t i = 0; spec.has_references() && i < spec.inputs.size(); ++i) identity["references"][i].erase("key");
  if (!spec.loras.empty()) identity["loras"] = spec.lora_digest();
  return identity;
}

// A sequence

BACKLOT_JSON(Trim, skipped, frames)

#define BACKLOT_SHOT_FIELDS video, trim, continued, reused, profile, model, spec, work, metadata, copy, made_by

void to_json(Json& to, const PlannedShot& from) {
  BACKLOT_WRITE_FIELDS(BACKLOT_SHOT_FIELDS)
  if (!from.original_prompt.empty()) to["original_prompt"] = from.original_prompt;
}

void from_json(const Json& from, PlannedShot& to){BACKLOT_READ_FIELDS(BACKLOT_SHOT_FIELDS, original_prompt)}

BACKLOT_JSON(SoundCue, file, at, from, seconds, fade_in, fade_out, gain, replaces)
    BACKLOT_JSON(SequencePlan, shots, soundtrack, model_gain)
        BACKLOT_JSON(ShotSummary, state, begun, stage, percent, error)
            BACKLOT_JSON(SequenceSummary, shots, begun, percent, seconds)

    // A request

    BACKLOT_JSON_ENUM(Priority, "low", "normal", "high") BACKLOT_JSON(Warning, code, message, param)
#define BACKLOT_REQUEST_FIELDS \
  tenant, profile, family, model, priority, spec, warnings, metadata, webhook_url, whole_seconds

        void to_json(Json& to, const JobRequest& from) {
  BACKLOT_WRITE_FIELDS(BACKLOT_REQUEST_FIELDS)
  const auto write_if_set = [&]<class Value>(const char* name, const Value& value) {
    if (value != Value{}) to[name] = value;
  };
  write_if_set("original_prompt", from.original_prompt);
  write_if_set("formats", from.formats);
  write_if_set("pause_after_step", from.pause_after_step);
  write_if_set("takes", from.takes);
  write_if_set("origin", from.origin);
  write_if_set("batch", from.batch);
  write_if_set("plan", from.plan);
  const auto& [first_frame, continued, session, follows, sequence, trim] = from.delivery;
  if (from.is_shot()) to["shot"] = {{"sequence", sequence}, {"trim", trim}};
  to["segment"] = to["extends"] = nullptr;
  if (follows) to["extends"] = {{"video", follows->id}, {"frames", first_frame}, {"copy", follows->copy}};
  if (session.empty()) return;
  to["segment"] = {{"session", session},
                   {"first_frame", first_frame},
                   {"continued", continued},
                   {"keyframe", from.spec.inputs.empty() ? "" : from.spec.inputs.front().object.key}};
}

void from_json(const Json& from, JobRequest& to) {
  to.family = implied_family;
  BACKLOT_READ_FIELDS(BACKLOT_REQUEST_FIELDS, original_prompt, formats, pause_after_step, takes, origin, batch, plan)
  if (const Json shot = from.value("shot", Json{}); !shot.empty()) {
    to.delivery = {.sequence = shot.at("sequence"), .trim = shot.at("trim")};
  }
  if (const Json extends = from.value("extends", Json{}); !extends.empty()) {
    to.delivery = {
        .first_frame = extends.at("frames"), .continued = true, .follows = EarlierVideo{extends.at("video")}};
    read_field(extends, "copy", to.delivery.follows->copy);
  }
  if (const Json segment = from.value("segment", Json{}); !segment.empty()) {
    to.delivery = {segment.at("first_frame"), segment.at("continued"), segment.at("session")};
    if (!to.spec.inputs.empty()) to.spec.inputs.front().object.key = segment.at("keyframe");
  }
}

// A loaded model

BACKLOT_JSON(AppliedAdapter, name, sha256, strength)

void to_json(Json& to, const ClipDefaults& from) {
  BACKLOT_WRITE_FIELDS(size, steps)
  if (from.few_step_weights) to["few_step_weights"] = true;
  if (!from.parameters.values.empty()) to["parameters"] = from.parameters;
  if (!from.limits.values.empty()) to["limits"] = from.limits;
  if (!from.names.empty()) to["names"] = from.names;
}

void from_json(const Json& from, ClipDefaults& to) {
  BACKLOT_READ_FIELDS(size, steps, few_step_weights, parameters, limits, names)
}

#define BACKLOT_MODEL_FIELDS \
  fingerprint, max_rows, steps, synthetic, demo, defaults, weights, precision, adapters, speedups, version

void to_json(Json& to, const Capabilities& from) {
  BACKLOT_WRITE_FIELDS(BACKLOT_MODEL_FIELDS)
  if (from.few_step_weights) to["few_step_weights"] = true;
  write_parameters(to, from.parameters);
}

void from_json(const Json& from, Capabilities& to) {
  BACKLOT_READ_FIELDS(BACKLOT_MODEL_FIELDS, few_step_weights)
  read_parameters(from, to.parameters);
}

// A job

BACKLOT_JSON(Lease, job, fence)
BACKLOT_JSON_ENUM(JobState, "waiting", "running", "succeeded", "failed", "cancelled", "paused", "shooting", "finishing")
BACKLOT_JSON(ResumePoint, object, step, fingerprint)
BACKLOT_JSON(StoredPreview, key, step)
BACKLOT_JSON(Finishing, began_at, heard_at, frames)
BACKLOT_JSON(Allowance, weight, max_queued, max_running)
BACKLOT_JSON(JobEvent, number, order, at, type, attempt, fence, group, step, not_before, error, note)

#define BACKLOT_STATUS_FIELDS                                                                                          \
  id, sequence, tenant, profile, priority, allowance, work, needs, session, state, created_at, not_before, ended_at,   \
      expires_at, attempts, charged, failed_on, gpu_seconds, progress, video, error, fence, group, group_size, on_gpu, \
      preemptible, preempted, granted_at, deadline, estimate, model, key, request_id, warnings, master, files,         \
      preview, continued, finishing, summary, repeats

void to_json(Json& to, const JobStatus& from) {
  BACKLOT_WRITE_FIELDS(BACKLOT_STATUS_FIELDS)
  write_field(to, "checkpoint", from.resume_point);
  write_field(to, "last_frame", from.tail);
}

void from_json(const Json& from, JobStatus& to) {
  BACKLOT_READ_FIELDS(BACKLOT_STATUS_FIELDS)
  read_field(from, "checkpoint", to.resume_point);
  read_field(from, "last_frame", to.tail);
}

void to_json(Json& to, const Job& from) { BACKLOT_WRITE_FIELDS(status, request, download_token, arrival_position) }

void from_json(const Json& from, Job& to) {
  BACKLOT_READ_FIELDS(status, request, download_token, arrival_position)
  fill_in_keys(to.status.id, to.request);
}

Features first_release_features() {
  Features features{family_feature(implied_family), input_feature(InputRole::first_frame),
                    input_feature(InputRole::last_frame)};
  for (const char* name : top_level_parameters) features.insert(parameter_feature(name));
  return features;
}

}  // namespace backlot
