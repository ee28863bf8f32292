#include "api/sequences/planner.hpp"

#include <fmt/format.h>

#include "actors/workflow/joining.hpp"
#include "api/access/scopes.hpp"
#include "api/ingest/keyframes.hpp"
#include "api/request/text.hpp"
#include "api/videos/accept.hpp"
#include "api/videos/source_video.hpp"
#include "api/videos/stored_media.hpp"
#include "api/videos/stored_video.hpp"
#include "workers/media/image/resize.hpp"
#include "workers/media/recording/recording.hpp"
#include "workers/media/video/previews.hpp"

namespace backlot {
namespace {

using request::refuse;

bool has_keyframe(const Order& order, InputRole role) {
  return std::ranges::count(order.images, role, &ImageInput::role) > 0;
}

void check_continuation(const Order& order, const ModelFamily& family) {
  if (!family.takes(InputRole::first_frame))
    refuse(errc::invalid_value, "join", "this model cannot continue a shot; join it by cut");
  if (has_keyframe(order, InputRole::first_frame)) {
    refuse(errc::invalid_value, "join",
           "a shot that continues starts on the last frame of the one before; leave its own first frame out, or join "
           "it by cut");
  }
  if (!order.references.empty()) {
    refuse(
        errc::unsupported_task, "join",
        R"(a shot that continues starts on a frame, and no model takes both that and references; give it "references": [], )"
        "so that it has its cast from that frame, or join it by cut");
  }
}

/// What to render for a shot of exactly so many frames, and which part to keep. A keyframe is never cut off.
std::pair<int, Trim> fit_length(const Order& order, bool continued, const FrameRule& rule, MediaFormat format) {
  const int kept = order.frames.value();
  const int repeated = continued ? 1 : 0;
  const char* const param = order.seconds ? "seconds" : "num_frames";
  const int longest = rule.playable(rule.most).value();
  if (kept + repeated > longest) {
    refuse(errc::invalid_value, param,
           fmt::format("a shot that continues may have {} frames at most; shorten it", longest - 1));
  }
  const int rendered = rule.playable(std::clamp(kept + repeated, rule.least, rule.most)).value();
  if (!has_keyframe(order, InputRole::last_frame)) return {rendered, {repeated, kept}};
  if (rendered == kept + repeated || (!continued && !has_keyframe(order, InputRole::first_frame))) {
    return {rendered, {rendered - kept, kept}};
  }
  refuse(
      errc::invalid_value, param,
      fmt::format("a shot that both starts and ends on given frames cannot be trimmed; the next length that the model "
                  "renders is num_frames {}, which is {:.3f} s",
                  rendered - repeated, format.seconds_of(rendered - repeated)));
}

/// A shot that is to be enhanced has only its original prompt until then.
bool awaits_prompt(const PlannedShot& shot) { return shot.spec.prompt.empty() && !shot.original_prompt.empty(); }

const std::string& clients_prompt(const PlannedShot& shot) {
  return shot.original_prompt.empty() ? shot.spec.prompt : shot.original_prompt;
}

Json identity_of(const PlannedShot& shot) {
  Json spec = identity_of(shot.spec);
  spec.erase("seed");
  spec.erase("prompt");
  return {std::move(spec), shot.profile, shot.trim, shot.continued};
}

/// The same, without the JSON for most that differ.
bool asks_the_same(const PlannedShot& shot, const PlannedShot& old) {
  const bool says_the_same =
      awaits_prompt(shot) ? shot.original_prompt == old.original_prompt : shot.spec.prompt == old.spec.prompt;
  return !shot.copy && !old.copy && says_the_same && identity_of(shot) == identity_of(old);
}

JobRequest request_to_render(const PlannedShot& shot, const ModelFamily& family) {
  return {.profile = shot.profile, .family = family.name, .spec = shot.spec, .delivery = {.trim = shot.trim}};
}

}  // namespace

SequencePlanner::SequencePlanner(const Call& call, const ModelFamily& family, int fps, std::optional<Size> size,
                                 std::optional<SequenceView> earlier)
    : call_{call},
      family_{family},
      profiles_{call.api.fleet.refine(call.api.settings.profiles)},
      format_{family.format_at(fps)},
      size_{size},
      earlier_{std::move(earlier)} {}

void SequencePlanner::add_clip(Order order, bool continued, Seed seed, Wording wording) {
  if (continued) check_continuation(order, family_);
  const Framing& framing = order.framing;
  if (size_ && field_against(framing, *size_, family_.canvas).empty())
    order.framing = {.size = size_, .size_field = "size"};
  order.shape_follows_image = !order.images.empty() && !framing.size && !framing.ratio;
  order.images_are_bare = order.images_are_bare && !continued;
  if (!order.fps) order.fps = format_.fps;
  std::optional<Trim> trim;
  if (order.frames) std::tie(order.frames, trim) = fit_length(order, continued, family_.frames, format_);

  Submission submission = fill_in(std::move(order), profiles_);
  inputs_.complete(submission);
  JobRequest& request = submission.request;
  ClipSpec& spec = request.spec;
  require_shape(spec.size, spec.format.fps);
  if (continued) {
    spec.add_keyframe(InputRole::first_frame);
    std::ranges::sort(spec.inputs, {}, &Input::role);
  }
  const int repeated = continued ? 1 : 0;
  PlannedShot shot{.trim = trim.value_or(Trim{repeated, spec.frames - repeated}),
                   .continued = continued,
                   .profile = request.profile,
                   .model = request.model,
                   .spec = spec,
                   .original_prompt = request.original_prompt,
                   .work = call_.api.fleet.admit(request),
                   .metadata = request.metadata};
  bind_metadata(call_.key, shot.metadata);
  if (submission.enhance_prompt) shot.spec.prompt.clear();
  warn(request.warnings);
  add(std::move(shot), seed, wording);
}

void SequencePlanner::add_video(const std::string& id) {
  if (earlier_) {
    for (const PlannedShot& shot : earlier_->sequence.request.plan->shots) {
      if (shot.copy && shot.video == id) return add_planned(shot);
    }
  }
  const Job video = finished_video(call_, id);
  const JobRequest& request = video.request;
  if (request.family != family_.name) {
    refuse(errc::invalid_value, "video",
           fmt::format("{} is a video of {}, and a sequence's shots must be of one kind of model", id, request.model));
  }
  require_shape(request.spec.size, request.spec.format.fps);
  PlannedShot shot{
      .video = id,
      .trim = {0, request.frames()},
      .profile = request.profile,
      .model = request.model,
      .spec = request.spec,
      .original_prompt = request.original_prompt,
      .copy = inputs_.keep(content_of(call_.api.objects, video.status.master.value_or(*video.status.video))),
      .made_by = video.status.model};
  shot.spec.inputs.clear();
  plan_.shots.push_back(std::move(shot));
}

void SequencePlanner::add_planned(PlannedShot shot) {
  require_shape(shot.spec.size, shot.spec.format.fps);
  if (shot.copy) return plan_.shots.push_back(std::move(shot));
  add(std::move(shot), Seed::own);
}

void SequencePlanner::require_shape(Size size, int fps) {
  if (!size_) size_ = size;
  if (size == *size_ && fps == format_.fps) return;
  refuse(errc::invalid_value, fps == format_.fps ? "size" : "fps",
         fmt::format("it is {}x{} at {} frames a second, and the sequence is {}x{} at {}; all its shots must be alike",
                     size.width, size.height, fps, size_->width, size_->height, format_.fps));
}

void SequencePlanner::link_to_last(PlannedShot& shot) {
  if (plan_.shots.empty())
    refuse(errc::invalid_value, "join", "the first shot has nothing to continue; leave join out");
  const PlannedShot& before = plan_.shots.back();
  const Size canvas = shot.spec.canvas();
  StoredObject& frame = shot.spec.inputs.front().object;
  frame = {.bytes = static_cast<std::int64_t>(rgb_bytes(canvas))};
  if (before.copy) {
    const LocalCopy video = copy_video(call_.api.objects, *before.copy);
    frame = inputs_.keep(
        Content{std::string{bytes_of(centred(end_frame_of(video.path(), before.trim.frames - 1, format_), canvas))}});
  } else if (before.spec.canvas() != canvas) {
    refuse(errc::invalid_value, "join",
           "its settings give it another canvas than the shot before; give both the same, or join it by cut");
  }
}

void SequencePlanner::add(PlannedShot shot, Seed seed, Wording wording) {
  if (shot.continued) link_to_last(shot);
  // Or two shots with one prompt would show the same.
  if (seed == Seed::shared) shot.spec.seed += std::ranges::count(plan_.shots, clients_prompt(shot), clients_prompt);
  const bool is_written_anew = awaits_prompt(shot) && wording == Wording::anew;
  if (const PlannedShot* const match = is_written_anew ? nullptr : match_for(shot, seed)) {
    PlannedShot& taken = plan_.shots.emplace_back(*match);
    taken.reused = true;
    taken.metadata = std::move(shot.metadata);  // For any later render of it. Its video keeps its own.
    return;
  }
  if (awaits_prompt(shot) && !is_written_anew) take_earlier_prompt(shot);
  if (awaits_prompt(shot)) require_enhancement(call_.api.settings, family_);
  if (seed == Seed::any) shot.spec.seed = random_seed();
  find_lora_files(call_.api, shot.spec.loras);
  shot.video = new_job_id();
  shot.reused = false;
  plan_.shots.push_back(std::move(shot));
}

void SequencePlanner::take_earlier_prompt(PlannedShot& shot) const {
  if (!earlier_) return;
  for (const PlannedShot& old : earlier_->sequence.request.plan->shots) {
    if (!asks_the_same(shot, old)) continue;
    shot.spec.prompt = old.spec.prompt;
    shot.work = old.work;
    return;
  }
}

const PlannedShot* SequencePlanner::match_for(const PlannedShot& shot, Seed seed) const {
  if (!earlier_) return nullptr;
  const PlannedShot* before = nullptr;
  for (const PlannedShot& old : earlier_->sequence.request.plan->shots) {
    const PlannedShot* const follows = std::exchange(before, &old);
    if (!asks_the_same(shot, old) || (seed != Seed::any && old.spec.seed != shot.spec.seed)) continue;
    if (old.awaits_frame() && follows->video != plan_.shots.back().video) continue;
    if (is_usable(old) && std::ranges::count(plan_.shots, old.video, &PlannedShot::video) == 0) return &old;
  }
  return nullptr;
}

bool SequencePlanner::is_usable(const PlannedShot& shot) const {
  if (const JobStatus* const job = earlier_->job_of(shot)) {
    const bool awaits_other_budget = job->state == JobState::paused && job->key != call_.key.id;
    return job->video || (!job->ended() && !awaits_other_budget);
  }
  return !earlier_->sequence.status.ended() && !earlier_->deleted.contains(shot.video);
}

void SequencePlanner::add_sound(const SoundOrder& sound, const SequencePlan& otherwise) {
  plan_.model_gain = sound.model_gain.value_or(otherwise.model_gain);
  if (!sound.cues) plan_.soundtrack = otherwise.soundtrack;
  const Fetcher fetch = fetcher_for(call_.api, call_.tenant, call_.key);
  for (const CueOrder& order : sound.cues.value_or(std::vector<CueOrder>{})) {
    SoundCue& cue = plan_.soundtrack.emplace_back(order.cue);
    for_field(order.source.param, [&] {
      const Content file = fetch(order.source, InputRole::reference);
      if (const double seconds = sound_seconds(file); cue.from >= seconds) {
        refuse(errc::invalid_value, "",
               fmt::format("it lasts {:.2f} s, so it has nothing from {} s on", seconds, cue.from));
      }
      cue.file = inputs_.keep(file);
    });
  }
  const double length = format_.seconds_of(frames());
  for (std::size_t index = 0; index < plan_.soundtrack.size(); ++index) {
    if (plan_.soundtrack[index].at < length) continue;
    const std::string param = fmt::format("soundtrack[{}].at", index);
    refuse(errc::invalid_value, param,
           fmt::format("{} is {} s, and the sequence ends at {:.3f} s", param, plan_.soundtrack[index].at, length));
  }
}

bool SequencePlanner::awaits_prompts() const { return std::ranges::any_of(plan_.shots, awaits_prompt); }

void SequencePlanner::enhance_prompts(Enhancer& enhancer) {
  std::vector<Brief> briefs;
  for (std::size_t index = 0; index < plan_.shots.size(); ++index) {
    const PlannedShot& shot = plan_.shots[index];
    if (!awaits_prompt(shot)) continue;
    briefs.push_back({.request = request_to_render(shot, family_),
                      .before = index == 0 ? "" : clients_prompt(plan_.shots[index - 1]),
                      .part = fmt::format("shots[{}]", index)});
    briefs.back().request.spec.prompt = shot.original_prompt;
  }
  const std::vector<EnhancedPrompt> prompts = enhancer.write(briefs);
  auto next = prompts.begin();
  for (PlannedShot& shot : plan_.shots) {
    if (!awaits_prompt(shot)) continue;
    shot.spec.prompt = next++->text;
    shot.work = call_.api.fleet.work_of(request_to_render(shot, family_));
  }
}

void SequencePlanner::warn(const std::vector<Warning>& warnings) {
  const std::string part = fmt::format("shots[{}]", plan_.shots.size());
  for (const auto& [code, message, param] : warnings) {
    if (std::cmp_less(std::ranges::count(warnings_, code, &Warning::code), request_limits::warnings_of_one_kind)) {
      warnings_.push_back(
          {code, fmt::format("{}: {}", part, message), param.empty() ? part : fmt::format("{}.{}", part, param)});
    }
  }
}

int SequencePlanner::frames() const {
  int frames = 0;
  for (const PlannedShot& shot : plan_.shots) frames += shot.trim.frames;
  return frames;
}

/// An extension goes on with the last shot's settings.
void SequencePlanner::describe(JobRequest& request) const {
  if (format_.seconds_of(frames()) > request_limits::sequence_seconds) {
    refuse(errc::invalid_value, "shots",
           fmt::format("the sequence would last {:.0f} s, and {} s are the most", format_.seconds_of(frames()),
                       request_limits::sequence_seconds));
  }
  const PlannedShot& last = plan_.shots.back();
  request.profile = last.profile;
  request.family = family_.name;
  request.model = last.model;
  request.spec = {.size = size_.value(),
                  .frames = frames(),
                  .steps = last.spec.steps,
                  .seed = plan_.shots.front().spec.seed,
                  .parameters = last.spec.parameters,
                  .format = format_,
                  .canvas_multiple = last.spec.canvas_multiple};
  request.spec.format.sample_rate = assembled_sample_rate(format_, !plan_.soundtrack.empty());
  for (const PlannedShot& shot : plan_.shots) {
    request.spec.format.sample_rate = std::max(request.spec.format.sample_rate, shot.spec.format.sample_rate);
    add_prompt(request.spec.prompt, shot.spec.prompt);
  }
  std::ranges::copy(warnings_, std::back_inserter(request.warnings));
  request.plan = plan_;
}

}  // namespace backlot
