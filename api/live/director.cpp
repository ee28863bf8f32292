#include "api/live/director.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/live/messages.hpp"
#include "api/request/text.hpp"

namespace backlot::live {

BACKLOT_JSON(Cue, prompt, source, prompt_id, seed_prompt_index)
BACKLOT_JSON(Take, index, cue)
BACKLOT_JSON_ENUM(Phase, "idle", "active", "ending")
BACKLOT_JSON(Story, phase, preset_id, preset_label, cap, enhancing, extending, looping, paused, seeds, next_seed,
             appended, drafts, drafts_made, last_prompt, streaming, blocked, iteration, index, made, restart, lift_cap)

namespace {

using request::refuse;

constexpr std::size_t max_appended = 16;

int cap_in(const Json& init, int otherwise) {
  if (const std::optional<Pacing> pacing = pacing_in(init)) return pacing->segments;
  return flag_in(init, "single_clip_mode", false) ? 1 : count_in(init, "generation_segment_cap", otherwise);
}

}  // namespace

void Director::say(const char* type, Json fields) {
  fields["type"] = type;
  outbox.push_back(std::move(fields));
}

bool Director::capped(int with_more) const {
  return story_.cap > 0 && story_.made + with_more >= story_.cap && !story_.lift_cap;
}

bool Director::rewriting() const { return std::ranges::count(story_.drafts, Draft::Kind::list, &Draft::kind) > 0; }

// What the client says

void Director::open_project(const Json& init, int default_cap, bool opens_session) {
  if (story_.phase != Phase::idle) {
    refuse("project_active", "type",
           "A project is under way. Send end_project_keep_session, and wait for project_idle.");
  }
  const std::string typed = text_in(init, "initial_rollout_prompt");
  const std::string preset = text_in(init, "preset_id");
  story_ = Story{.phase = Phase::active,
                 .preset_id = preset.empty() ? std::nullopt : std::optional{preset},
                 .preset_label = text_in(init, "preset_label"),
                 .cap = cap_in(init, default_cap),
                 .enhancing = flag_in(init, "enhancement_enabled", true),
                 .extending = flag_in(init, "auto_extension_enabled", false),
                 .looping = flag_in(init, "loop_generation_enabled", false),
                 .seeds = prompts_in(init, "curated_prompts"),
                 .drafts_made = story_.drafts_made};
  story_.paused = story_.seeds.empty() && !typed.empty();
  if (opens_session) {
    say("loop_generation_updated", {{"enabled", story_.looping}});
    say("generation_paused_updated", {{"paused", story_.paused}});
  }
  if (story_.paused) return rewrite(typed, {});
  if (!opens_session) {
    story_.restart = "project_init";
    return;
  }
  story_.iteration = 1;
  story_.streaming = true;
  outbox.push_back(stream_start());
  say("seed_prompts_updated", seeds_update("init"));
}

void Director::hear(const Json& message) {
  const std::string type = text_in(message, "type");
  if (type == "simple_generate") {
    refuse("unsupported_operation", "type", "simple_generate is not supported. Start a project with single_clip_mode.");
  }
  if (type != "session_init_v2") refuse_unread_fields(message);
  const auto set = [&](bool& setting, const char* field, const char* answer) {
    setting = flag_in(message, field, setting);
    say(answer, {{field, setting}});
  };
  if (type == "set_generation_paused") return set(story_.paused, "paused", "generation_paused_updated");
  if (type == "set_loop_generation") return set(story_.looping, "enabled", "loop_generation_updated");
  if (type == "set_auto_extension") return set(story_.extending, "enabled", "auto_extension_updated");
  if (type == "set_enhancement") return set(story_.enhancing, "enabled", "enhancement_updated");
  if (type == "end_project_keep_session") {
    story_.phase = Phase::ending;
    story_.drafts.clear();
    return;
  }

  const auto is_steering = [&](const char* name) {
    if (type == name && story_.phase != Phase::active)
      refuse("no_project", "type", "There is no project. Send project_init_v1 first.");
    return type == name;
  };
  if (is_steering("append_prompt")) append(message);
  if (is_steering("rewrite_seed_prompts")) {
    std::vector<std::string> window = prompts_in(message, "prompt_window_prompts");
    rewrite(text_in(message, "rewrite_instruction"), window.empty() ? story_.seeds : std::move(window));
  }
  if (is_steering("reset_to_seed_prompts")) {
    if (capped()) refuse("segment_cap", "type", "The stream is complete. Send restart_generation to play it again.");
    story_.restart = "manual_reset";
    say("seed_prompts_reset_pending", {{"seed_prompt_count", story_.seeds.size()}});
  }
  if (is_steering("restart_generation")) {
    story_.restart = "cap_restart";
    story_.lift_cap = true;
    story_.paused = false;
    say("generation_restarted", {{"reason", story_.restart}, {"segment_cap", story_.cap}});
  }
}

void Director::append(const Json& message) {
  const std::string prompt = text_in(message, "prompt");
  std::string id = text_in(message, "prompt_id");
  const std::size_t waiting = story_.appended.size() + story_.drafts.size();
  if (prompt.empty()) refuse("invalid_value", "prompt", "append_prompt needs a prompt that is not empty.");
  if (capped(static_cast<int>(waiting))) {
    refuse(
        "segment_cap", "type",
        fmt::format("The stream has its {} segments. Send rewrite_seed_prompts or restart_generation to start another.",
                    story_.cap));
  }
  if (rewriting() || !story_.restart.empty()) {
    refuse("restarting", "type", "The stream is about to start again. Send the prompt after ltx2_stream_start.");
  }
  if (waiting >= max_appended) {
    refuse("too_many_prompts", "prompt",
           fmt::format("{} prompts are waiting. Send more when some have played.", waiting));
  }
  if (id.empty()) id = fmt::format("prompt-{}", story_.drafts_made + 1);
  say("prompt_received", {{"prompt_id", id}, {"queue_depth", waiting + 1}});
  const bool enhance = story_.enhancing && !rewriter_.empty();
  if (enhance) say("prompt_enhancing", {{"prompt_id", id}});
  ask({.kind = enhance ? Draft::Kind::appended : Draft::Kind::verbatim,
       .prompts = {story_.last_prompt},
       .instruction = prompt,
       .prompt_id = id});
}

void Director::rewrite(std::string instruction, std::vector<std::string> prompts) {
  if (rewriting())
    refuse("rewrite_in_progress", "type", "A rewrite is under way. Wait for rewrite_seed_prompts_complete.");
  if (prompts.empty() && instruction.empty())
    refuse("invalid_value", "rewrite_instruction",
           "There are no prompts to rewrite. Describe the video in rewrite_instruction.");
  const int fresh = story_.cap > 0 ? std::min(story_.cap, typed_segments) : typed_segments;
  const int count = prompts.empty() ? fresh : static_cast<int>(prompts.size());
  Draft draft{
      .kind = Draft::Kind::list, .prompts = std::move(prompts), .instruction = std::move(instruction), .count = count};
  check_prompts(without_model(draft).prompts, "rewrite_instruction");
  say("rewrite_seed_prompts_started", {{"model", rewriter_.empty() ? no_model : rewriter_}});
  ask(std::move(draft));
}

// The rewriter

void Director::ask(Draft draft) {
  draft.serial = ++story_.drafts_made;
  story_.drafts.push_back(std::move(draft));
}

void Director::drafted(int serial, const Rewritten& result) {
  if (!draft() || draft()->serial != serial) return;
  const Draft asked = *draft();
  story_.drafts.pop_front();
  if (asked.kind == Draft::Kind::list) return rewritten(asked, result);

  Cue cue{.prompt = result.prompts.at(0), .source = "auto_llm"};
  if (asked.kind != Draft::Kind::next) {
    cue.prompt_id = asked.prompt_id;
    cue.source = asked.kind == Draft::Kind::appended && result.error.empty() ? "user_enhanced" : "user_raw";
    say(result.error.empty() ? "prompt_ready" : "prompt_fallback_used", {{"prompt_id", cue.prompt_id},
                                                                         {"prompt", cue.prompt},
                                                                         {"source", cue.source},
                                                                         {"latency_ms", result.milliseconds}});
  }
  story_.appended.push_back(std::move(cue));
}

void Director::rewritten(const Draft& draft, const Rewritten& result) {
  const bool first = story_.iteration == 0;
  story_.seeds = result.prompts;
  story_.restart = first ? "initial_rewrite" : story_.streaming ? "rewrite_during_generation" : "rewrite_rollout";
  story_.lift_cap = true;
  if (std::exchange(story_.paused, false)) say("generation_paused_updated", {{"paused", false}});

  const Json outcome{{"fallback_used", !result.error.empty()},
                     {"error", result.error.empty() ? Json{} : Json(result.error)},
                     {"model", result.model},
                     {"latency_ms", result.milliseconds}};
  Json update = seeds_update("rewrite");
  update.update(outcome);
  update.update({{"raw_llm_output", result.raw}, {"rewrite_instruction", draft.instruction}});
  say("seed_prompts_updated", std::move(update));
  say("rewrite_seed_prompts_complete", outcome);
}

// Segments

std::optional<Take> Director::next() {
  if (story_.phase != Phase::active || rewriting()) return std::nullopt;
  if (capped()) {
    story_.restart.clear();
    end_stream();
    return std::nullopt;
  }
  const bool drained = story_.appended.empty() && story_.drafts.empty() && story_.next_seed >= std::ssize(story_.seeds);
  if (story_.restart.empty() && drained && story_.looping && !story_.paused && !story_.seeds.empty())
    story_.restart = "loop_restart";
  if (!story_.restart.empty()) restart_stream();
  if (story_.paused) return std::nullopt;

  std::optional<Cue> cue = pick();
  if (!cue) {
    if (!story_.drafts.empty()) return std::nullopt;
    if (story_.extending && story_.index > 0) {
      ask({.kind = Draft::Kind::next, .prompts = {story_.last_prompt}});
    } else if (!std::exchange(story_.blocked, true)) {
      say("prompt_sources_blocked", {{"segment_idx", story_.index + 1}});
    }
    return std::nullopt;
  }
  Take take{++story_.index, std::move(*cue)};
  ++story_.made;
  story_.last_prompt = take.cue.prompt;
  const Json origin{{"segment_idx", take.index},
                    {"source", take.cue.source},
                    {"prompt_id", take.cue.prompt_id},
                    {"fallback_used", false},
                    {"seed_prompt_index", take.cue.seed_prompt_index},
                    {"loop_iteration", story_.iteration}};
  if (std::exchange(story_.blocked, false)) say("prompt_sources_resumed", origin);
  say("segment_prompt_source", origin);
  outbox.push_back(segment_start(take));
  return take;
}

std::optional<Cue> Director::pick() {
  if (!story_.appended.empty()) {
    Cue cue = std::move(story_.appended.front());
    story_.appended.pop_front();
    return cue;
  }
  if (story_.next_seed >= std::ssize(story_.seeds)) return std::nullopt;
  const int seed = story_.next_seed++;
  return Cue{.prompt = story_.seeds[seed], .source = "curated", .seed_prompt_index = seed};
}

void Director::finished(const Take& take, double milliseconds, double worker_milliseconds) {
  const Json latency{{"total", milliseconds},
                     {"main_user_step", milliseconds},
                     {"worker_e2e", worker_milliseconds},
                     {"overhead", milliseconds - worker_milliseconds}};
  say("step_complete", {{"latency_ms", latency}});
  say("ltx2_segment_complete",
      {{"segment_idx", take.index}, {"total_segments", segment_start(take)["total_segments"]}});
}

void Director::restart_stream() {
  const Json report{{"reason", story_.restart},
                    {"loop_iteration", ++story_.iteration},
                    {"seed_prompt_count", story_.seeds.size()},
                    {"dropped_user_raw_queue", story_.drafts.size()},
                    {"dropped_user_ready_queue", story_.appended.size()}};
  outbox.push_back(stream_start());
  say(story_.restart == "loop_restart" ? "loop_restarted" : "seed_prompts_reset_applied", report);
  if (std::exchange(story_.lift_cap, false)) story_.made = 0;
  story_.drafts.clear();
  story_.appended.clear();
  story_.restart.clear();
  story_.next_seed = story_.index = 0;
  story_.streaming = true;
  story_.blocked = false;
}

void Director::end_stream() {
  if (std::exchange(story_.streaming, false)) say("ltx2_stream_complete");
}

void Director::close_project() {
  end_stream();
  say("project_idle",
      {{"dropped_user_raw_queue", story_.drafts.size()}, {"dropped_user_ready_queue", story_.appended.size()}});
  story_ = {.drafts_made = story_.drafts_made};
}

Json Director::stream_start() const {
  return {{"type", "ltx2_stream_start"},
          {"total_segments", story_.seeds.size()},
          {"preset_id", story_.preset_id},
          {"stream_mode", "av_fmp4"},
          {"live_mode", true},
          {"loop_generation_enabled", story_.looping},
          {"loop_iteration", story_.iteration},
          {"generation_segment_cap", story_.cap}};
}

Json Director::segment_start(const Take& take) const {
  return {{"type", "ltx2_segment_start"},
          {"segment_idx", take.index},
          {"total_segments", std::max<std::size_t>(take.index, story_.seeds.size())},
          {"prompt", take.cue.prompt},
          {"source", take.cue.source},
          {"seed_prompt_index", take.cue.seed_prompt_index},
          {"loop_iteration", story_.iteration}};
}

Json Director::seeds_update(const char* reason) const {
  return {{"prompts", story_.seeds},
          {"preset_id", story_.preset_id},
          {"preset_label", story_.preset_label},
          {"reason", reason},
          {"seed_prompt_count", story_.seeds.size()}};
}

}  // namespace backlot::live
