#include "api/sequences/retake.hpp"

#include <fmt/format.h>

#include "actors/runtime/log.hpp"
#include "api/access/scopes.hpp"
#include "api/ingest/keyframes.hpp"
#include "api/request/fields.hpp"
#include "api/request/output_fields.hpp"
#include "api/request/text.hpp"
#include "api/sequences/retaken_shots.hpp"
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

/// Moves the fields that are about the whole sequence out of the order, and into its request.
void take_own_fields(Order& order, JobRequest& request) {
  request.priority = std::exchange(order.priority, {}).value_or(request.priority);
  request.formats = std::exchange(order.formats, {}).value_or(request.formats);
  if (!order.metadata.empty()) request.metadata = std::exchange(order.metadata, {});
  if (!order.webhook_url.empty()) request.webhook_url = std::exchange(order.webhook_url, {});
}

/// Every shot has the new sequence's metadata in place of the old one's, since its usage is counted by it.
void pass_metadata_on(const JobRequest& old, JobRequest& request) {
  for (PlannedShot& shot : request.plan->shots) {
    std::erase_if(shot.metadata, [&](const auto& pair) { return std::ranges::count(old.metadata, pair) > 0; });
    shot.metadata.insert(request.metadata.begin(), request.metadata.end());
    if (shot.metadata.size() <= request_limits::metadata_pairs) continue;
    refuse(errc::invalid_value, "metadata",
           fmt::format("with the sequence's, a shot's metadata would have {} pairs, and {} are the most",
                       shot.metadata.size(), request_limits::metadata_pairs));
  }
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

Job plan_retake(const Call& call, const SequenceView& view, const ListedShot& one,
                const std::vector<ListedShot>& listed, const SoundOrder& sound, const NewJob& job) {
  const SequencePlan& old = view.sequence.request.plan.value();
  SequencePlanner planner = planner_after(call, view);
  add_listed(call, view.sequence, listed, planner);
  for (std::size_t index = 0; index < old.shots.size() && listed.empty(); ++index) {
    if (index == one.number) {
      add_retaken(call, view.sequence, old.shots[index], one.changes, planner);
    } else {
      within(shot_name(index), [&] { planner.add_planned(old.shots[index]); });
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

  const std::vector<ModelProfile> profiles = api.fleet.refine(api.settings.profiles);
  request::Tree tree =
      request::decode_tree(call.request.header("content-type"), call.request.body, request::Bulk::list);
  const std::vector<ListedShot> listed = take_listed_shots(tree, old, profiles);
  const std::optional<std::size_t> number = take_shot_number(tree.root, shots.size());
  const SoundOrder sound = take_sound(tree);
  Json placing{{"join", take_out(tree.root, "join")}, {"video", take_out(tree.root, "video")}};
  ShotOrder changes = take_placing(placing);
  changes.clip = read_changes(std::move(tree.root), tree.long_values, old, profiles, true);
  request::require_one_take(changes.clip, "a retake");
  Json said{"retake", call.id, number, said_in(changes), said_in(sound)};
  for (const ListedShot& shot : listed) said.push_back({shot.number, said_in(shot.changes)});

  NewJob job{.id = new_job_id(),
             .request = {.priority = std::min(old.priority, call.key.max_priority),
                         .metadata = old.metadata,
                         .webhook_url = old.webhook_url,
                         .formats = old.formats,
                         .origin = call.id},
             .idempotency_key = std::string{call.request.header("idempotency-key")},
             .digest = plain_digest(said)};
  if (const std::optional<Job> earlier = earlier_job(call, job.digest)) return job_response(call, *earlier);
  refuse_if_draining(api);
  check_numbers(listed, shots.size());
  const bool changes_whole = !listed.empty() || sound.cues || sound.model_gain || changes.clip.formats;
  take_own_fields(changes.clip, job.request);
  if (!listed.empty() && (number || !changes_nothing(changes))) {
    refuse(errc::unsupported_parameter, "shots",
           "beside shots, give only what is about the whole sequence; a shot's number and fields go in the list");
  }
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
    if (!listed.empty()) return !warning.param.starts_with("shots[");  // Their numbers no longer hold.
    return !number || !warning.param.starts_with(shot_name(*number));
  });

  const ListedShot one{number, changes};
  const auto is_to_enhance = [&](const ListedShot& shot) { return needs_enhancing(shot, view.sequence); };
  const bool enhances = is_to_enhance(one) || std::ranges::any_of(listed, is_to_enhance);
  return run_in(enhances ? std::optional{SlowPool::prompts} : std::nullopt,
                [=] { return job_response(call, plan_retake(call, view, one, listed, sound, job)); });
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
