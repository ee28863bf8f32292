#include "api/live/project.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/access/scopes.hpp"
#include "api/ingest/keyframes.hpp"
#include "api/live/messages.hpp"
#include "api/request/fields.hpp"
#include "api/request/names.hpp"
#include "api/request/output_fields.hpp"
#include "api/request/text.hpp"
#include "api/videos/stored_media.hpp"
#include "scheduler/base/crypto.hpp"

namespace backlot::live {

namespace {

using request::refuse;

[[noreturn]] void refuse_in_session(std::string_view param, std::string_view reason) {
  refuse(errc::unsupported_parameter, param, fmt::format("{}; send the message without {}", reason, param));
}

int frames_at(const Pacing& pacing, const ModelFamily& family, int fps) {
  if (const auto frames = family.frames_for(pacing.seconds / pacing.segments, fps)) return *frames;
  request::Field{"duration_sec", pacing.seconds}.reject(
      fmt::format("from {} to {} for up to {} segments", (family.frames.least + fps - 1) / fps,
                  pacing.most_segments * (family.frames.most / fps), pacing.most_segments));
}

std::string model_for(const Json& init, const Order& order, std::span<const ModelProfile> profiles) {
  if (std::string model = text_in(init, "model_id"); !model.empty()) {
    if (!order.model.empty() && order.model != model) refuse_in_session("model_id", "model names another model");
    return model;
  }
  const ModelProfile& quickest = quickest_of(profiles);
  return order.model.empty() && quickest.is_distillation() ? quickest.name : order.model;
}

/// The init message as POST /v1/videos would take it, so that the same rules apply.
Order order_in(const Json& init, std::span<const ModelProfile> profiles) {
  if (!text_in(init, "prompt").empty()) refuse_in_session("prompt", "a session's prompts go in curated_prompts");
  Json request{{"prompt", "-"}};
  for (const auto& [name, value] : init.items()) {
    if (request::is_among(name, "segment_count segment_duration_sec") && !request::is_absent(value))
      refuse_in_session(name, "generation_segment_cap counts the segments, and seconds is the length of each");
    if (!is_for_the_director(name) && name != "model_id" && name != "duration_sec") request[name] = value;
  }
  const auto family_of = [&](const Order& order) -> const ModelFamily& {
    return family_of_model(model_for(init, order, profiles), profiles);
  };
  if (request.value("generation_mode", Json{}) == "ref2va") refuse_in_session("generation_mode", no_references);
  Order order = read_order({.content_type = "application/json", .body = Content{to_text(request)}}, family_of);
  order.model = model_for(init, order, profiles);
  if (const std::optional<Pacing> pacing = pacing_in(init)) {
    if (order.frames) refuse_in_session("duration_sec", "the length of each segment is given too");
    const ModelFamily& family = family_of(order);
    order.frames = frames_at(*pacing, family, order.fps.value_or(family.format.fps));
  }
  return order;
}

void check_for_session(const Order& order) {
  request::require_one_take(order, "a session");
  if (order.formats && !order.formats->empty()) refuse_in_session("formats", "a session's video is an MP4");
  if (order.enhance_prompt.value_or(false))
    refuse_in_session("enhance_prompt", "a session's prompts are enhanced by enhancement_enabled");
  if (order.priority) refuse_in_session("priority", "a session has the highest priority that its key allows");
  if (!order.webhook_url.empty()) refuse_in_session("webhook_url", "only a key's own webhook hears of a session");
  if (!order.references.empty()) refuse_in_session(order.references.front().param, no_references);
  for (const ImageInput& image : order.images) {
    if (!image.url.empty()) {
      refuse(errc::invalid_image, image.param,
             fmt::format("{} needs an asset, or a data_url like data:image/png;base64,...", image.param));
    }
  }
}

/// Every segment but the first is given more, and shows less.
void check_later_segments(ApiContext& api, Workflow project) {
  if (project.ending) project.ending->shots = 2;  // So that this one has both frames, as any may.
  project.tail.emplace();
  project.add_shot(project.request.spec.prompt, true);
  const JobRequest later = project.next().value();
  if (later.spec.frames <= later.skipped_frames()) {
    refuse(
        errc::invalid_value, "num_frames",
        fmt::format("each segment repeats {0} frames of the one before, so it needs more than {0}; ask for longer ones",
                    later.skipped_frames()));
  }
  api.fleet.admit(later);
}

Submission submission_in(ApiContext& api, const Json& init) {
  const std::vector<ModelProfile> profiles = api.fleet.refine(api.settings.profiles);
  Order order = order_in(init, profiles);
  check_for_session(order);
  order.shape_follows_image = order.images_are_bare = false;
  return fill_in(std::move(order), profiles);
}

}  // namespace

bool would_follow(ApiContext& api, const Json& init) {
  try {
    const Submission submission = submission_in(api, init);
    check_later_segments(api, {.request = submission.request, .tail_frames = submission.profile.family().tail_frames});
    return submission.request.warnings.empty();
  } catch (const Failure& failure) {
    if (failure.error().blame != Blame::request) throw;
    return false;
  }
}

void check_for_project(ApiContext& api, const JobRequest& project, const Json& message) {
  api.fleet.check_length(project, "prompt", text_in(message, "prompt"));
  for (const char* list : {"curated_prompts", "prompt_window_prompts"}) {
    for (const std::string& prompt : prompts_in(message, list)) api.fleet.check_length(project, list, prompt);
  }
  const std::string model = text_in(message, "model_id");
  if (model.empty() || project.profile.empty()) return;
  const auto is_meant = [&](const ModelProfile& profile) {
    return profile.name == project.profile && profile.answers_to(model);
  };
  if (std::ranges::any_of(api.fleet.refine(api.settings.profiles), is_meant)) return;
  refuse_in_session("model_id", "a project keeps the model that its init message chose");
}

Workflow read_project(ApiContext& api, const ApiKey& key, const std::string& session, const SessionState& state,
                      const Json& init) {
  Submission submission = submission_in(api, init);
  const std::vector<Image> images = fit_keyframes(submission, fetcher_for(api, state.customer.tenant, key));
  api.loras.resolve(submission.request.spec.loras);

  Workflow project{.video = new_job_id(),
                   .request = std::move(submission.request),
                   .session = session,
                   .tail_frames = submission.profile.family().tail_frames};
  JobRequest& request = project.request;
  request.tenant = state.customer.tenant;
  request.priority = state.priority;
  bind_metadata(key, request.metadata);
  request.whole_seconds = 0;  // That would be one segment's.
  if (!submission.seed_given) request.spec.seed = std::stoull(random_hex(7), nullptr, 16);
  check_for_project(api, request, init);
  // A stream of a stated length ends on its last frame. In DreamVerse, any other reaches it with its first segment.
  if (!images.empty() && submission.images.back().role == InputRole::last_frame)
    project.ending = Ending{.shots = pacing_in(init).value_or(Pacing{.segments = 1}).segments};
  check_later_segments(api, project);

  const auto keep = [&](const std::string& name, const Image& image) {
    return api.objects.put(job_prefix(session) + name + ".rgb", bytes_of(image));
  };
  if (!images.empty() && submission.images.front().role == InputRole::first_frame)
    project.image = keep(project.video, images.front());
  if (project.ending) project.ending->image = keep(new_job_id(), images.back());
  return project;
}

}  // namespace backlot::live
