#include "api/sequences/routes.hpp"

#include <fmt/format.h>

#include "api/ingest/keyframes.hpp"
#include "api/request/defaults.hpp"
#include "api/request/fields.hpp"
#include "api/request/output_fields.hpp"
#include "api/request/text.hpp"
#include "api/sequences/retake.hpp"
#include "api/videos/accept.hpp"
#include "api/videos/repeats.hpp"
#include "api/videos/routes.hpp"
#include "api/videos/source_video.hpp"

namespace backlot {
namespace {

using request::refuse;
using request::take_out;

struct SequenceOrder {
  const ModelFamily* family = nullptr;
  int fps = 0;
  std::optional<Size> size;  ///< Of its first finished video.
  Order shared;
  std::vector<ShotOrder> shots;
  SoundOrder sound;
  std::string reuse;
};

/// A sequence is like its finished videos in whatever it does not say. A repeated request is read as its first was.
std::optional<JobRequest> pattern_for(const Call& call, const std::vector<ShotOrder>& shots) {
  if (const std::optional<KeyedJob> earlier = earlier_job(call)) return earlier->job.request;
  std::optional<JobRequest> pattern;
  for (std::size_t index = 0; index < shots.size() && !pattern; ++index) {
    if (!shots[index].video.empty())
      within(shot_name(index), [&] { pattern = finished_video(call, shots[index].video).request; });
  }
  return pattern;
}

/// One that its family lacks is refused when the shot is read.
std::optional<int> rate_in(const Json& shot) {
  constexpr int highest = 1000;
  const auto rate = request::Field{"fps", shot.value("fps", shot.value("frame_rate", Json{}))}.as_integer();
  return rate > 0 && rate < highest ? std::optional{static_cast<int>(*rate)} : std::nullopt;
}

void check_shared(Order& shared) {
  request::require_one_take(shared, "a sequence");
  if (!shared.images.empty()) {
    refuse(errc::unsupported_parameter, shared.images.front().param,
           "a first or last frame belongs to one shot; give it there, or share the picture in references");
  }
  for (ReferenceInput& reference : shared.references) reference.is_default = true;
}

SequenceOrder read_sequence(const Call& call) {
  const std::vector<ModelProfile> profiles = call.api.fleet.refine(call.api.settings.profiles);
  request::Tree tree =
      request::decode_tree(call.request.header("content-type"), call.request.body, request::Bulk::list);
  Json shots = take_shots(tree.root);
  SequenceOrder order{.sound = take_sound(tree)};
  if (const request::Field reuse{"reuse", take_out(tree.root, "reuse")}; !request::is_absent(reuse.value)) {
    order.reuse = request::excerpt(request::trimmed(reuse.text()));
  }
  for (Json& shot : shots) within(shot_name(order.shots.size()), [&] { order.shots.push_back(take_placing(shot)); });

  const std::optional<JobRequest> pattern = pattern_for(call, order.shots);
  Partial partial{.exact_length = true};
  if (pattern) order.size = pattern->spec.size;
  partial.fps = pattern ? pattern->spec.format.fps : rate_in(shots.front());
  const auto choose = [&](const Order& so_far) -> const ModelFamily& {
    const Json named = so_far.model.empty() ? shots.front().value("model", Json{}) : Json(so_far.model);
    order.family = named.is_string() ? &family_of_model(named.get<std::string>(), profiles)
                   : pattern         ? &family_named(pattern->family)
                                     : &profiles.front().family();
    return *order.family;
  };
  order.shared = read_partial_order(request::Fields{std::move(tree.root)}, tree.long_values, choose, partial);
  check_shared(order.shared);
  const ModelFamily& family = *order.family;
  partial.fps = order.fps = order.shared.fps.value_or(partial.fps.value_or(family.format.fps));
  order.shared.fps = order.fps;
  if (order.shared.model.empty() && &family != &profiles.front().family()) order.shared.model = family.names.front();

  const auto same_family = [&](const Order& so_far) -> const ModelFamily& {
    if (so_far.model.empty() || &family_of_model(so_far.model, profiles) == &family) return family;
    refuse(errc::invalid_value, "model",
           fmt::format("a sequence's shots must be of one kind of model, here {}", family.names.back()));
  };
  for (std::size_t index = 0; index < shots.size(); ++index) {
    if (!order.shots[index].video.empty()) continue;
    within(shot_name(index), [&] {
      order.shots[index].clip =
          read_partial_order(request::Fields{std::move(shots[index])}, tree.long_values, same_family, partial);
      check_shot(order.shots[index].clip);
    });
  }
  return order;
}

std::string digest_of(const SequenceOrder& order) {
  Json said{"sequence", stated_digest(order.shared), said_in(order.sound), order.reuse};
  for (const ShotOrder& shot : order.shots) said.push_back(said_in(shot));
  return plain_digest(said);
}

void add_shot(ShotOrder shot, const SequenceOrder& order, SequencePlanner& planner) {
  using enum SequencePlanner::Seed;
  if (!shot.video.empty()) return planner.add_video(shot.video);
  const SequencePlanner::Seed seed = shot.clip.seed ? own : order.shared.seed ? shared : any;
  take_shared(shot.clip, order.shared, *order.family, {.exact_length = true});
  shot.clip.formats.reset();
  planner.add_clip(std::move(shot.clip), shot.continued.value_or(false), seed);
}

bool enhances_a_shot(const SequenceOrder& order) {
  return std::ranges::any_of(order.shots, [&](const ShotOrder& shot) {
    return shot.clip.enhance_prompt.value_or(order.shared.enhance_prompt.value_or(false));
  });
}

Job submit_sequence(const Call& call, SequenceOrder& order) {
  const Order& shared = order.shared;
  NewJob job{.id = new_job_id(),
             .request = {.priority = shared.priority.value_or(Priority::normal),
                         .warnings = shared.warnings,
                         .metadata = shared.metadata,
                         .webhook_url = shared.webhook_url,
                         .formats = shared.formats.value_or(std::vector<Deliverable>{}),
                         .origin = order.reuse},
             .idempotency_key = std::string{call.request.header("idempotency-key")}};
  if (!job.idempotency_key.empty()) job.digest = digest_of(order);
  if (std::optional<Job> earlier = earlier_job(call, job.digest)) return std::move(*earlier);
  refuse_if_draining(call.api);
  check_webhook_url(job.request, call.api.settings.urls);
  apply_key(call, job);
  job.webhook = webhook_for(call, job.request.webhook_url);

  std::optional<SequenceView> earlier;
  if (!order.reuse.empty()) within("reuse", [&] { earlier = own_sequence(call, order.reuse); });
  if (const std::string param = order.size ? field_against(shared.framing, *order.size, order.family->canvas) : "";
      !param.empty()) {
    refuse(
        errc::invalid_value, param,
        fmt::format(
            "a sequence has the size of its finished videos, {}x{}; leave {} out, and ask for a scaled copy in formats",
            order.size->width, order.size->height, param));
  }
  SequencePlanner planner{call, *order.family, order.fps, order.size, std::move(earlier)};
  for (std::size_t index = 0; index < order.shots.size(); ++index) {
    within(shot_name(index), [&] { add_shot(std::move(order.shots[index]), order, planner); });
  }
  planner.add_sound(order.sound);
  return commit_sequence(call, planner, std::move(job));
}

}  // namespace

Answer create_sequence(const Call& call) {
  return Deferred{SlowPool::plans, [call] {
                    const auto order = std::make_shared<SequenceOrder>(read_sequence(call));
                    return run_in(enhances_a_shot(*order) ? std::optional{SlowPool::prompts} : std::nullopt,
                                  [=] { return job_response(call, submit_sequence(call, *order)); });
                  }};
}

Answer retake_sequence(const Call& call) {
  return Deferred{SlowPool::plans, [call] { return retake(call); }};
}

}  // namespace backlot
