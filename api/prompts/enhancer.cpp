#include "api/prompts/enhancer.hpp"

#include <future>
#include <thread>

#include <fmt/core.h>

#include "actors/runtime/log.hpp"
#include "api/access/scopes.hpp"
#include "api/prompts/prompt_form.hpp"
#include "api/request/text.hpp"
#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"
#include "storage/jobs/idempotency.hpp"

namespace backlot {
namespace {

constexpr std::size_t most_at_once = 4;
/// It is renewed, so a node that dies keeps a retry waiting no longer than this.
constexpr std::chrono::milliseconds key_hold{15'000};
constexpr std::chrono::milliseconds key_recheck{250};

[[noreturn]] void refuse_as_stopping() {
  throw Failure{Blame::dependency, errc::shutting_down, "This server is shutting down. Try again."};
}

/// The client's own prompt did fit, so the fault is the answer's.
void check_fit(FleetView& fleet, JobRequest request, const std::string& prompt) {
  request.spec.prompt = prompt;
  try {
    fleet.admit(request);
  } catch (const Failure& failure) {
    if (failure.error().blame != Blame::request) throw;
    reject_answer("its answer is too long for the video model to take with this clip");
  }
}

EnhancedPrompt write_prompt(ApiContext& api, const Brief& brief) {
  const RewriterSettings& settings = api.settings.live.rewriter;
  try {
    const Question question{instructions_for(brief), task_for(brief), settings.enhance_timeout};
    ModelAnswer answer = ask_language_model(settings, question, api.stopping.get_token());
    EnhancedPrompt prompt{prompt_from(std::move(answer.text), brief), answer.tokens};
    if (brief.is_rendered) check_fit(api.fleet, brief.request, prompt.text);
    return prompt;
  } catch (const Failure& failure) {
    if (failure.error().code == errc::stopped) refuse_as_stopping();
    if (failure.error().code != errc::rewrite_failed) throw;
    const bool is_part = !brief.part.empty();
    throw Failure{Blame::dependency, errc::enhancement_failed,
                  fmt::format("The language model could not enhance the prompt{}: {}. Try again, or do without "
                              "enhance_prompt.",
                              is_part ? " of " + brief.part : "", failure.what()),
                  is_part ? brief.part + ".enhance_prompt" : "enhance_prompt"};
  }
}

}  // namespace

bool can_enhance(const ApiSettings& settings, const ModelFamily& family) {
  return !settings.live.rewriter.url.empty() && prompt_form_of(family) != nullptr;
}

void require_enhancement(const ApiSettings& settings, const ModelFamily& family) {
  if (can_enhance(settings, family)) return;
  request::refuse(errc::unsupported_parameter, "enhance_prompt",
                  prompt_form_of(family)
                      ? "this server has no language model to enhance prompts with; start it with --rewrite-url and "
                        "--rewrite-model, or write the prompt out yourself"
                      : "this model's prompts cannot be enhanced; send the request without enhance_prompt");
}

Enhancer::Enhancer(const Call& call) : api_{call.api}, holder_{random_hex(16)} {
  const std::string key{call.request.header("idempotency-key")};
  if (!key.empty()) key_ = stored_key(call.tenant, holder_mark(call.key) + key);
  while (!hold_key(key_hold)) {
    if (api_.stopping.stop_requested()) refuse_as_stopping();
    std::this_thread::sleep_for(key_recheck);
  }
}

Enhancer::~Enhancer() {
  try {
    hold_key({});
  } catch (const std::exception& problem) {
    logging::warning("an idempotency key stays held for some seconds more: {}", problem.what());
  }
}

bool Enhancer::hold_key(std::chrono::milliseconds duration) {
  if (key_.empty()) return true;
  const Json args{{"idempotency_key", key_}, {"holder", holder_}, {"ms", duration.count()}};
  return api_.store.scripts().run("hold_key", args)["verdict"] == "done";
}

std::vector<EnhancedPrompt> Enhancer::write(std::span<const Brief> briefs) {
  std::vector<EnhancedPrompt> prompts(briefs.size());
  std::atomic<std::size_t> next = 0;
  const auto write_some = [&, subject = logging::About::current()] {
    const logging::About about{subject};
    try {
      for (std::size_t index = next++; index < briefs.size(); index = next++)
        prompts[index] = write_prompt(api_, briefs[index]);
    } catch (...) {
      next = briefs.size();
      throw;
    }
  };
  std::vector<std::future<void>> writers(std::min(most_at_once, briefs.size()));
  for (std::future<void>& writer : writers) writer = std::async(std::launch::async, write_some);
  for (std::future<void>& writer : writers) {
    while (writer.wait_for(key_hold / 3) == std::future_status::timeout) {
      try {
        hold_key(key_hold);
      } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): at worst a retry asks too, and finds one job.
      }
    }
    writer.get();
  }
  return prompts;
}

}  // namespace backlot
