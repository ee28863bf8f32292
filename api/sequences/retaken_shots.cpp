#include "api/sequences/retaken_shots.hpp"

#include <fmt/format.h>

#include "api/request/fields.hpp"
#include "api/request/text.hpp"
#include "api/videos/accept.hpp"
#include "api/videos/earlier_order.hpp"

namespace backlot {
namespace {

using request::refuse;
using request::take_out;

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

ListedShot read_shot(Json shot, const request::LongValues& long_values, const JobRequest& old,
                     std::span<const ModelProfile> profiles) {
  const std::optional<std::size_t> number = take_shot_number(shot, request_limits::shots);
  ShotOrder changes = take_placing(shot);
  changes.clip = read_changes(std::move(shot), long_values, old, profiles, true);
  check_shot(changes.clip);
  return {number, std::move(changes)};
}

/// A new clip is like its neighbour in whatever it does not say, but for the prompt, the seed and the keyframes.
void add_new(const Call& call, const Job& sequence, const PlannedShot& neighbour, ShotOrder shot,
             SequencePlanner& planner) {
  if (!shot.video.empty()) return planner.add_video(shot.video);
  const std::vector<ModelProfile> profiles = call.api.fleet.refine(call.api.settings.profiles);
  const bool continued = shot.continued.value_or(false);
  JobRequest like = request_of(sequence, neighbour);
  like.spec.prompt.clear();
  like.original_prompt.clear();
  like.spec.seed = random_seed();
  like.metadata = sequence.request.metadata;
  std::erase_if(like.spec.inputs, [](const Input& input) { return !input.is_reference(); });
  shot.clip.drops_references |= continued;
  if (neighbour.copy) {  // It may be longer than any clip, and its references are not kept.
    const auto profile = std::ranges::find(profiles, like.profile, &ModelProfile::name);
    const ModelFamily& family = family_named(like.family);
    like.delivery.trim.frames = family.profiles.front().frames;
    if (profile != profiles.end() && profile->takes_references() && shot.clip.model.empty())
      shot.clip.model = family.names.front();
  }
  planner.add_clip(with_earlier(call.api, std::move(shot.clip), like, profiles, true), continued,
                   SequencePlanner::Seed::own, SequencePlanner::Wording::anew);
}

}  // namespace

std::optional<std::size_t> take_shot_number(Json& root, std::size_t shots) {
  const request::Field field{"shot", take_out(root, "shot")};
  if (request::is_absent(field.value)) return std::nullopt;
  const auto number = field.as_unsigned();
  if (!number || *number >= shots) field.reject(fmt::format("from 0 to {}", shots - 1));
  return number;
}

std::vector<ListedShot> take_listed_shots(request::Tree& tree, const JobRequest& old,
                                          std::span<const ModelProfile> profiles) {
  std::vector<ListedShot> listed;
  if (!tree.root.contains("shots")) return listed;
  for (Json& shot : take_shots(tree.root)) {
    within(shot_name(listed.size()),
           [&] { listed.push_back(read_shot(std::move(shot), tree.long_values, old, profiles)); });
  }
  return listed;
}

void check_numbers(std::span<const ListedShot> listed, std::size_t shots) {
  for (std::size_t index = 0; index < listed.size(); ++index) {
    Json number{{"shot", listed[index].number}};
    within(shot_name(index), [&] { take_shot_number(number, shots); });
  }
}

bool changes_nothing(const ShotOrder& shot) { return said_in(shot) == said_in(ShotOrder{}); }

bool needs_enhancing(const ListedShot& shot, const Job& sequence) {
  const std::vector<PlannedShot>& old = sequence.request.plan->shots;
  return needs_enhancing(shot.changes.clip, shot.number ? request_of(sequence, old[*shot.number]) : JobRequest{});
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

void add_listed(const Call& call, const Job& sequence, std::vector<ListedShot> listed, SequencePlanner& planner) {
  const std::vector<PlannedShot>& old = sequence.request.plan->shots;
  const PlannedShot* neighbour = &old.front();
  for (std::size_t index = 0; index < listed.size(); ++index) {
    ListedShot& shot = listed[index];
    if (shot.number) neighbour = &old[*shot.number];
    within(shot_name(index), [&] {
      if (!shot.number) return add_new(call, sequence, *neighbour, std::move(shot.changes), planner);
      if (changes_nothing(shot.changes)) return planner.add_planned(*neighbour);
      add_retaken(call, sequence, *neighbour, std::move(shot.changes), planner);
    });
  }
}

}  // namespace backlot
