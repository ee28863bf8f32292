#include "api/sequences/retake.hpp"

#include <fmt/format.h>

#include "actors/runtime/log.hpp"
#include "api/access/scopes.hpp"
#include "api/ingest/keyframes.hpp"
#include "api/request/fields.hpp"
#include "api/request/output_fields.hpp"
#include "api/request/text.hpp"
#include "api/videos/accept.hpp"
#include "api/videos/commit.hpp"
#include "api/videos/earlier_order.hpp"
#include "api/videos/repeats.hpp"
#include "api/videos/routes.hpp"
#include "workers/media/video/assembly.hpp"

namespace backlot {
namespace {

using request::refuse;
using request::take_out;

std::optional<std::size_t> take_shot_number(Json& root, std::size_t shots) {
  const request::Field field{"shot", take_out(root, "shot")};
  if (request::is_absent(field.value)) return std::nullopt;
  const auto number = field.as_unsigned();
  if (!number || *number >= shots) field.reject(fmt::format("from 0 to {}", shots - 1));
  return number;
}

/// Moves the fields that are about the whole sequence out of the order, and into its request.
void take_own_fields(Order& order, JobRequest& request) {
  request.priority = std::exchange(order.priority, {}).value_or(request.priority);
  request.formats = std::exchange(order.formats, {}).value_or(request.formats);
  if (!order.metadata.empty()) request.metadata = std::exchange(order.metadata, {});
  if (!order.webhook_url.empty()) request.webhook_url = std::exchange(order.webhook_url, {});
}

/// What its shots had of the old sequence's metadata follows the new one's, since their usage is counted by it.
void pass_metadata_on(const JobRequest& old, JobRequest& request) {
  if (request.metadata == old.metadata) return;
  for (PlannedShot& shot : request.plan->shots) {
    std::erase_if(shot.metadata, [&](const auto& pair) { return std::ranges::count(old.metadata, pair) > 0; });
    shot.metadata.insert(request.metadata.begin(), request.metadata.end());
  }
}

bool changes_nothing(const ShotOrder& shot) { return said_in(shot) == said_in(ShotOrder{}); }

/// The shot as a job of its own would have it, less the frame that it continues from.
JobRequest request_of(const Job& sequence, const PlannedShot& shot) {
  JobRequest request{.profile = shot.profile,
                     .family = sequence.request.family,
                     .model = shot.model,
                     .spec = shot.spec,
                     .original_prompt = shot.original_prompt,
                     .metadata = shot.metadata,
                     .delivery = {.trim = shot.trim}};
  if (shot.continued) request.spec.inputs.erase(request.spec.inputs.begin());
  return request;
}

void add_retaken(const Call& call, const Job& sequence, const PlannedShot& old, ShotOrder changes,
                 SequencePlanner& planner) {
  if (!changes.video.empty()) return planner.add_video(changes.video);
  if (old.copy && changes.clip.prompt.empty()) {
    refuse(errc::missing_parameter, "prompt",
           "it is a finished video; give another as video, or a prompt to render in its place");
  }
  if (changes_nothing(changes) && planner.is_usable(old)) changes.clip.seed = random_seed();
  const std::vector<ModelProfile> profiles = call.api.fleet.refine(call.api.settings.profiles);
  Order clip = with_earlier(call.api, std::move(changes.clip), request_of(sequence, old), profiles, true);
  const bool continued = changes.continued.value_or(old.continued);
  if (continued != old.continued) warn_of_kept_prompt(clip);
  planner.add_clip(std::move(clip), continued, SequencePlanner::Seed::own, SequencePlanner::Wording::anew);
}

SequencePlanner planner_after(const Call& call, const SequenceView& old) {
  const JobRequest& request = old.sequence.request;
  return {call, family_named(request.family), request.spec.format.fps, request.spec.size, old};
}

NewJob described(NewJob job, const SequencePlanner& planner) {
  planner.describe(job.request);
  job.work = {.frames = job.request.frames()};
  return job;
}

Job commit_planned(const Call& call, SequencePlanner& planner, NewJob job, const JobRequest* retaken) {
  ApiContext& api = call.api;
  for (const Deliverable& deliverable : job.request.formats) check_deliverable(deliverable);
  std::optional<Enhancer> enhancer;  // It holds the idempotency key until the sequence exists.
  if (planner.awaits_prompts()) {
    enhancer.emplace(call);
    if (std::optional<Job> earlier = rehearse_commit(api, described(job, planner))) return std::move(*earlier);
    planner.enhance_prompts(*enhancer);
  }
  job = described(std::move(job), planner);
  if (retaken) pass_metadata_on(*retaken, job.request);
  Job accepted = commit_jobs(api, {&job, 1}, {});
  try {
    SequenceStore sequences{api.store.scripts()};
    if (const auto view = sequences.view(job.id)) {
      sequences.advance(*view, next_step(*view, api.fleet.queue_estimate()), api.settings.limits);
    }
    return api.store.find(std::nullopt, accepted.status.id).job.value_or(accepted);
  } catch (const Failure& failure) {
    logging::warning("{}: its first shots are left to a feeder: {}", job.id, failure.what());
    return accepted;
  }
}

Job plan_retake(const Call& call, const SequenceView& view, std::optional<std::size_t> number, const ShotOrder& changes,
                const SoundOrder& sound, const NewJob& job) {
  const SequencePlan& old = view.sequence.request.plan.value();
  SequencePlanner planner = planner_after(call, view);
  for (std::size_t index = 0; index < old.shots.size(); ++index) {
    if (index == number) {
      add_retaken(call, view.sequence, old.shots[index], changes, planner);
    } else {
      within(fmt::format("shots[{}]", index), [&] { planner.add_planned(old.shots[index]); });
    }
  }
  planner.add_sound(sound, old);
  return commit_planned(call, planner, job, &view.sequence.request);
}

}  // namespace

SequenceView own_sequence(const Call& call, const std::string& id) {
  const Job job = job_or_refuse(seen_by(call.key, call.api.store.find(call.tenant, id)), id);
  if (std::optional<SequenceView> view = SequenceStore{call.api.store.scripts()}.view(id)) return std::move(*view);
  throw Failure{Blame::request, errc::not_found,
                fmt::format("{0} is no sequence. POST /v1/videos/{0}/rerun repeats it.", id)};
}

Job commit_sequence(const Call& call, SequencePlanner& planner, NewJob job) {
  return commit_planned(call, planner, std::move(job), nullptr);
}

Answer retake(const Call& call) {
  ApiContext& api = call.api;
  const SequenceView view = own_sequence(call, origin_or_repeat(call));
  const JobRequest& old = view.sequence.request;
  const std::vector<PlannedShot>& shots = old.plan->shots;

  request::Tree tree = request::decode_tree(call.request.header("content-type"), call.request.body);
  const std::optional<std::size_t> number = take_shot_number(tree.root, shots.size());
  const SoundOrder sound = take_sound(tree);
  Json placing{{"join", take_out(tree.root, "join")}, {"video", take_out(tree.root, "video")}};
  ShotOrder changes = take_placing(placing);
  changes.clip = read_changes(std::move(tree), old, api.fleet.refine(api.settings.profiles), true);
  request::require_one_take(changes.clip, "a retake");

  NewJob job{.id = new_job_id(),
             .request = {.priority = std::min(old.priority, call.key.max_priority),
                         .metadata = old.metadata,
                         .webhook_url = old.webhook_url,
                         .formats = old.formats,
                         .origin = call.id},
             .idempotency_key = std::string{call.request.header("idempotency-key")},
             .digest = plain_digest({"retake", call.id, number, said_in(changes), said_in(sound)})};
  if (const std::optional<Job> earlier = earlier_job(call, job.digest)) return job_response(call, *earlier);
  refuse_if_draining(api);
  const bool changes_whole = sound.cues || sound.model_gain || changes.clip.formats;
  take_own_fields(changes.clip, job.request);
  if (!number && (!changes_nothing(changes) || (view.sequence.status.video && !changes_whole))) {
    refuse(errc::missing_parameter, "shot",
           fmt::format("say which shot to retake, as shot, from 0 to {}", shots.size() - 1));
  }
  if (!changes.video.empty() && !changes_nothing({.clip = changes.clip})) {
    refuse(errc::unsupported_parameter, "video", "a finished video is used as it is; leave the clip's fields out");
  }
  check_webhook_url(job.request, api.settings.urls);
  apply_key(call, job);
  job.webhook = webhook_for(call, job.request.webhook_url);
  std::ranges::copy_if(old.warnings, std::back_inserter(job.request.warnings), [&](const Warning& warning) {
    return !number || !warning.param.starts_with(fmt::format("shots[{}]", *number));
  });

  const bool enhances = number && needs_enhancing(changes.clip, request_of(view.sequence, shots[*number]));
  return run_in(enhances ? std::optional{SlowPool::prompts} : std::nullopt,
                [=] { return job_response(call, plan_retake(call, view, number, changes, sound, job)); });
}

Job complete_anew(const Call& call, NewJob job) {
  const Call as_tenant{call.api, call.request, call.key, job.request.tenant};
  const SequenceView view = own_sequence(as_tenant, job.request.origin);
  const SequencePlan& plan = view.sequence.request.plan.value();
  SequencePlanner planner = planner_after(as_tenant, view);
  for (const PlannedShot& shot : plan.shots) planner.add_planned(shot);
  planner.add_sound({}, plan);
  return commit_sequence(call, planner, std::move(job));
}

}  // namespace backlot
