#include "api/live/director.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/live/messages.hpp"
#include "api/request/text.hpp"

namespace backlot::live {

BACKLOT_JSON(Cue, prompt, source, prompt_id, seed_prompt_index)
BACKLOT_JSON(Segment, index, cue)
BACKLOT_JSON_ENUM(Phase, "idle", "active", "ending")
BACKLOT_JSON(DirectorState, phase, preset_id, preset_label, cap, enhancing, extending, looping, paused, seeds,
             next_seed, appended, drafts, drafts_made, last_prompt, streaming, blocked, iteration, index, made, restart,
             lift_cap)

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
  return state_.cap > 0 && state_.made + with_more >= state_.cap && !state_.lift_cap;
}

bool Director::rewriting() const { return std::ranges::count(state_.drafts, Draft::Kind::list, &Draft::kind) > 0; }

// What the client says

void Director::open_project(const Json& init, int default_cap, bool opens_session) {
  if (state_.phase != Phase::idle) {
    refuse(errc::project_active, "type",
           "A project is under way. Send end_project_keep_session, and wait for project_idle.");
  }
  const std::string typed = text_in(init, "initial_rollout_prompt");
  const std::string preset = text_in(init, "preset_id");
  state_ = DirectorState{.phase = Phase::active,
                         .preset_id = preset.empty() ? std::nullopt : std::optional{preset},
                         .preset_label = text_in(init, "preset_label"),
                         .cap = cap_in(init, default_cap),
                         .enhancing = flag_in(init, "enhancement_enabled", true),
                         .extending = flag_in(init, "auto_extension_enabled", false),
                         .looping = flag_in(init, "loop_generation_enabled", false),
                         .seeds = prompts_in(init, "curated_prompts"),
                         .drafts_made = state_.drafts_made};
  state_.paused = state_.seeds.empty() && !typed.empty();
  if (opens_session) {
    say("loop_generation_updated", {{"enabled", state_.looping}});
    say("generation_paused_updated", {{"paused", state_.paused}});
  }
  if (state_.paused) return rewrite(typed, {});
  if (!opens_session) {
    state_.restart = "project_init";
    return;
  }
  state_.iteration = 1;
  state_.streaming = true;
  outbox.push_back(stream_start());
  say("seed_prompts_updated", seeds_update("init"));
}

void Director::hear(const Json& message, request::ClipTerms terms) {
  const std::string type = text_in(message, "type");
  if (type == "simple_generate") {
    refuse(errc::unsupported_operation, "type",
           "simple_generate is not supported. Start a project with single_clip_mode.");
  }
  if (type != "session_init_v2") refuse_unread_fields(message, terms);
  const auto set = [&](bool& setting, const char* field, const char* answer) {
    setting = flag_in(message, field, setting);
    say(answer, {{field, setting}});
  };
  if (type == "set_generation_paused") return set(state_.paused, "paused", "generation_paused_updated");
  if (type == "set_loop_generation") return set(state_.looping, "enabled", "loop_generation_updated");
  if (type == "set_auto_extension") return set(state_.extending, "enabled", "auto_extension_updated");
  if (type == "set_enhancement") return set(state_.enhancing, "enabled", "enhancement_updated");
  if (type == "end_project_keep_session") {
    state_.phase = Phase::ending;
    state_.drafts.clear();
    return;
  }

  const auto is_steering = [&](const char* name) {
    if (type == name && state_.phase != Phase::active)
      refuse(errc::no_project, "type", "There is no project. Send project_init_v1 first.");
    return type == name;
  };
  if (is_steering("append_prompt")) append(message);
  if (is_steering("rewrite_seed_prompts")) {
    std::vector<std::string> window = prompts_in(message, "prompt_window_prompts");
    rewrite(text_in(message, "rewrite_instruction"), window.empty() ? state_.seeds : std::move(window));
  }
  if (is_steering("reset_to_seed_prompts")) {
    if (capped())
      refuse(errc::segment_cap, "type", "The stream is complete. Send restart_generation to play it again.");
    state_.restart = "manual_reset";
    say("seed_prompts_reset_pending", {{"seed_prompt_count", state_.seeds.size()}});
  }
  if (is_steering("restart_generation")) {
    state_.restart = "cap_restart";
    state_.lift_cap = true;
    state_.paused = false;
    say("generation_restarted", {{"reason", state_.restart}, {"segment_cap", state_.cap}});
  }
}

void Director::append(const Json& message) {
  const std::string prompt = text_in(message, "prompt");
  std::string id = text_in(message, "prompt_id");
  const std::size_t waiting = state_.appended.size() + state_.drafts.size();
  if (prompt.empty()) refuse(errc::invalid_value, "prompt", "append_prompt needs a prompt that is not empty.");
  if (capped(static_cast<int>(waiting))) {
    refuse(
        errc::segment_cap, "type",
        fmt::format("The stream has its {} segments. Send rewrite_seed_prompts or restart_generation to start another.",
                    state_.cap));
  }
  if (rewriting() || !state_.restart.empty()) {
    refuse(errc::restarting, "type", "The stream is about to start again. Send the prompt after ltx2_stream_start.");
  }
  if (waiting >= max_appended) {
    refuse(errc::too_many_prompts, "prompt",
           fmt::format("{} prompts are waiting. Send more when some have played.", waiting));
  }
  if (id.empty()) id = fmt::format("prompt-{}", state_.drafts_made + 1);
  say("prompt_received", {{"prompt_id", id}, {"queue_depth", waiting + 1}});
  const bool enhance = state_.enhancing && !rewriter_.empty();
  if (enhance) say("prompt_enhancing", {{"prompt_id", id}});
  ask({.kind = enhance ? Draft::Kind::appended : Draft::Kind::verbatim,
       .prompts = {state_.last_prompt},
       .instruction = prompt,
       .prompt_id = id});
}

void Director::rewrite(std::string instruction, std::vector<std::string> prompts) {
  if (rewriting())
    refuse(errc::rewrite_in_progress, "type", "A rewrite is under way. Wait for rewrite_seed_prompts_complete.");
  if (prompts.empty() && instruction.empty())
    refuse(errc::invalid_value, "rewrite_instruction",
           "There are no prompts to rewrite. Describe the video in rewrite_instruction.");
  const int fresh = state_.cap > 0 ? std::min(state_.cap, typed_segments) : typed_segments;
  const int count = prompts.empty() ? fresh : static_cast<int>(prompts.size());
  Draft draft{
      .kind = Draft::Kind::list, .prompts = std::move(prompts), .instruction = std::move(instruction), .count = count};
  check_prompts(without_model(draft).prompts, "rewrite_instruction");
  say("rewrite_seed_prompts_started", {{"model", rewriter_.empty() ? no_model : rewriter_}});
  ask(std::move(draft));
}

// The rewriter

void Director::ask(Draft draft) {
  draft.serial = ++state_.drafts_made;
  state_.drafts.push_back(std::move(draft));
}

void Director::drafted(int serial, const Rewritten& result) {
  if (!draft() || draft()->serial != serial) return;
  const Draft asked = *draft();
  state_.drafts.pop_front();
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
  state_.appended.push_back(std::move(cue));
}

void Director::rewritten(const Draft& draft, const Rewritten& result) {
  const bool first = state_.iteration == 0;
  state_.seeds = result.prompts;
  state_.restart = first ? "initial_rewrite" : state_.streaming ? "rewrite_during_generation" : "rewrite_rollout";
  state_.lift_cap = true;
  if (std::exchange(state_.paused, false)) say("generation_paused_updated", {{"paused", false}});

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

std::optional<Segment> Director::next() {
  if (state_.phase != Phase::active || rewriting()) return std::nullopt;
  if (capped()) {
    state_.restart.clear();
    end_stream();
    return std::nullopt;
  }
  const bool drained = state_.appended.empty() && state_.drafts.empty() && state_.next_seed >= std::ssize(state_.seeds);
  if (state_.restart.empty() && drained && state_.looping && !state_.paused && !state_.seeds.empty())
    state_.restart = "loop_restart";
  if (!state_.restart.empty()) restart_stream();
  if (state_.paused) return std::nullopt;

  std::optional<Cue> cue = pick();
  if (!cue) {
    if (!state_.drafts.empty()) return std::nullopt;
    if (state_.extending && state_.index > 0) {
      ask({.kind = Draft::Kind::next, .prompts = {state_.last_prompt}});
    } else if (!std::exchange(state_.blocked, true)) {
      say("prompt_sources_blocked", {{"segment_idx", state_.index + 1}});
    }
    return std::nullopt;
  }
  Segment segment{++state_.index, std::move(*cue)};
  ++state_.made;
  state_.last_prompt = segment.cue.prompt;
  const Json origin{{"segment_idx", segment.index},
                    {"source", segment.cue.source},
                    {"prompt_id", segment.cue.prompt_id},
                    {"fallback_used", false},
                    {"seed_prompt_index", segment.cue.seed_prompt_index},
                    {"loop_iteration", state_.iteration}};
  if (std::exchange(state_.blocked, false)) say("prompt_sources_resumed", origin);
  say("segment_prompt_source", origin);
  outbox.push_back(segment_start(segment));
  return segment;
}

std::optional<Cue> Director::pick() {
  if (!state_.appended.empty()) {
    Cue cue = std::move(state_.appended.front());
    state_.appended.pop_front();
    return cue;
  }
  if (state_.next_seed >= std::ssize(state_.seeds)) return std::nullopt;
  const int seed = state_.next_seed++;
  return Cue{.prompt = state_.seeds[seed], .source = "curated", .seed_prompt_index = seed};
}

void Director::finished(const Segment& segment, double milliseconds, double worker_milliseconds) {
  const Json latency{{"total", milliseconds},
                     {"main_user_step", milliseconds},
                     {"worker_e2e", worker_milliseconds},
                     {"overhead", milliseconds - worker_milliseconds}};
  say("step_complete", {{"latency_ms", latency}});
  say("ltx2_segment_complete",
      {{"segment_idx", segment.index}, {"total_segments", segment_start(segment)["total_segments"]}});
}

void Director::restart_stream() {
  const Json report{{"reason", state_.restart},
                    {"loop_iteration", ++state_.iteration},
                    {"seed_prompt_count", state_.seeds.size()},
                    {"dropped_user_raw_queue", state_.drafts.size()},
                    {"dropped_user_ready_queue", state_.appended.size()}};
  outbox.push_back(stream_start());
  say(state_.restart == "loop_restart" ? "loop_restarted" : "seed_prompts_reset_applied", report);
  if (std::exchange(state_.lift_cap, false)) state_.made = 0;
  state_.drafts.clear();
  state_.appended.clear();
  state_.restart.clear();
  state_.next_seed = state_.index = 0;
  state_.streaming = true;
  state_.blocked = false;
}

void Director::end_stream() {
  if (std::exchange(state_.streaming, false)) say("ltx2_stream_complete");
}

void Director::close_project() {
  end_stream();
  say("project_idle",
      {{"dropped_user_raw_queue", state_.drafts.size()}, {"dropped_user_ready_queue", state_.appended.size()}});
  state_ = {.drafts_made = state_.drafts_made};
}

Json Director::stream_start() const {
  return {{"type", "ltx2_stream_start"},
          {"total_segments", state_.seeds.size()},
          {"preset_id", state_.preset_id},
          {"stream_mode", "av_fmp4"},
          {"live_mode", true},
          {"loop_generation_enabled", state_.looping},
          {"loop_iteration", state_.iteration},
          {"generation_segment_cap", state_.cap}};
}

Json Director::segment_start(const Segment& segment) const {
  return {{"type", "ltx2_segment_start"},
          {"segment_idx", segment.index},
          {"total_segments", std::max<std::size_t>(segment.index, state_.seeds.size())},
          {"prompt", segment.cue.prompt},
          {"source", segment.cue.source},
          {"seed_prompt_index", segment.cue.seed_prompt_index},
          {"loop_iteration", state_.iteration}};
}

Json Director::seeds_update(const char* reason) const {
  return {{"prompts", state_.seeds},
          {"preset_id", state_.preset_id},
          {"preset_label", state_.preset_label},
          {"reason", reason},
          {"seed_prompt_count", state_.seeds.size()}};
}

}  // namespace backlot::live
