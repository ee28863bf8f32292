#include "api/live/rewriter.hpp"

#include <chrono>

#include <fmt/core.h>

#include "actors/runtime/log.hpp"
#include "api/live/messages.hpp"
#include "api/prompts/language_model.hpp"
#include "api/request/tree.hpp"

namespace backlot::live {

BACKLOT_JSON_ENUM(Draft::Kind, "list", "appended", "verbatim", "next")
BACKLOT_JSON(Draft, kind, prompts, instruction, count, prompt_id, serial)

namespace {

constexpr std::chrono::seconds timeout{20};

constexpr const char* system_prompt =
    "You write prompts for a model that makes video with sound. Each prompt is one shot of five seconds, which begins "
    "on the last frame of the shot before. The model sees one prompt at a time, so each must describe the subjects, "
    "the setting, the motion, the camera and the sound. Answer with JSON alone: {\"prompts\": [\"...\"]}.";

std::string task_of(const Draft& draft) {
  const std::string prompts = to_text(draft.prompts);
  if (draft.kind == Draft::Kind::next) return "Write the one prompt that follows this: " + prompts;
  if (draft.kind == Draft::Kind::appended) {
    return fmt::format("The last prompt was: {}\nWrite the one that follows, in which this happens: {}", prompts,
                       draft.instruction);
  }
  if (draft.prompts.empty())
    return fmt::format("Write {} consecutive prompts for this idea: {}", draft.count, draft.instruction);
  return fmt::format("Rewrite these {} prompts: {}\nThe change to make: {}", draft.count, prompts, draft.instruction);
}

/// Models like to wrap their JSON in prose or a code fence.
std::vector<std::string> prompts_of(const std::string& answer, int count) {
  const std::size_t start = std::min(answer.find('{'), answer.size());
  const Json parsed =
      request::parse_json(std::string_view{answer}.substr(start, answer.rfind('}') + 1 - start), "its answer");
  std::vector<std::string> prompts = prompts_in(parsed, "prompts");
  if (std::ssize(prompts) < count) reject_answer(fmt::format("it wrote {} prompts, not {}", prompts.size(), count));
  prompts.resize(count);
  return prompts;
}

}  // namespace

Rewritten without_model(const Draft& draft) {
  if (draft.kind == Draft::Kind::next) return {draft.prompts};
  if (draft.kind != Draft::Kind::list || draft.prompts.empty()) return {std::vector(draft.count, draft.instruction)};
  Rewritten result{draft.prompts};
  for (std::string& prompt : result.prompts) prompt += (draft.instruction.empty() ? "" : " ") + draft.instruction;
  return result;
}

Rewritten with_model(const Draft& draft, const RewriterSettings& settings, const std::stop_token& stop) {
  const auto began = std::chrono::steady_clock::now();
  Rewritten result = without_model(draft);
  result.model = settings.model;
  try {
    result.raw = ask_language_model(settings, {system_prompt, task_of(draft), timeout}, stop).text;
    result.prompts = prompts_of(result.raw, draft.count);
  } catch (const std::exception& problem) {
    logging::warning("--rewrite-url gave no prompts: {}", problem.what());
    result.error = "The language model gave no usable answer, so the text is used as it was typed.";
  }
  result.milliseconds = std::chrono::duration<double, std::milli>{std::chrono::steady_clock::now() - began}.count();
  return result;
}

}  // namespace backlot::live
