// POST /v2/h3_context_ir. The prompt is written out before the reply, so a task that exists has succeeded.

#include <fmt/core.h>

#include "api/minimax/routes.hpp"
#include "api/minimax/task_object.hpp"
#include "api/prompts/enhancer.hpp"
#include "api/request/text.hpp"
#include "api/videos/accept.hpp"
#include "api/videos/commit.hpp"
#include "api/videos/repeats.hpp"
#include "api/videos/staging.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

void refuse_what_needs_a_job(const Order& order) {
  const char* const param = order.takes > 1                            ? "n"
                            : !order.webhook_url.empty()               ? "webhook_url"
                            : order.formats && !order.formats->empty() ? "formats"
                            : !order.enhance_prompt.value_or(true)     ? "enhance_prompt"
                                                                       : nullptr;
  if (!param) return;
  request::refuse(errc::unsupported_parameter, param,
                  fmt::format("this route writes one prompt, and makes no video; send the request without {}", param));
}

http::Response task_response(const PromptTask& task, const std::string& digest, const std::vector<Warning>& warnings) {
  if (task.digest != digest) refuse_reused_key();
  return http::json_response({{"task_id", task.id}, {"warnings", warnings}});
}

http::Response write_out(const Call& call, Submission& submission, const std::string& digest) {
  const std::string key{call.request.header("idempotency-key")};
  const JobRequest& request = submission.request;
  PromptTasks tasks{call.api.store.scripts(), call.tenant};
  Enhancer enhancer{call};
  if (const auto earlier = tasks.find_by_key(key)) return task_response(*earlier, digest, request.warnings);
  refuse_if_draining(call.api);
  require_enhancement(call.api.settings, submission.profile.family());

  const Instant began_at = wall_clock();
  const StagedInputs inputs{call, submission};  // They settle the shape, the length and the labels.
  const EnhancedPrompt prompt = enhancer.write(std::array{Brief{.request = request, .is_rendered = false}}).front();
  const std::string job_id = new_job_id();
  const PromptTask task{.id = std::string{PromptTasks::id_prefix} + job_id.substr(job_id.find('_') + 1),
                        .profile = request.profile,
                        .model = request.model,
                        .created_at = began_at,
                        .ended_at = wall_clock(),
                        .size = request.spec.size,
                        .seconds = duration_of(request),
                        .prompt = prompt.text,
                        .prompt_tokens = prompt.tokens.prompt,
                        .completion_tokens = prompt.tokens.completion,
                        .digest = digest};
  return task_response(tasks.add(task, key), digest, request.warnings);
}

}  // namespace

Answer create_prompt_task(const Call& call) {
  const std::vector<ModelProfile> profiles = call.api.fleet.refine(call.api.settings.profiles);
  Order order =
      read_order({.content_type = call.request.header("content-type"), .body = call.request.body},
                 [&](const Order& so_far) -> const ModelFamily& { return family_of_model(so_far.model, profiles); });
  refuse_what_needs_a_job(order);
  const std::string digest = call.request.header("idempotency-key").empty() ? "" : stated_digest(order);
  const auto submission = std::make_shared<Submission>(fill_in(std::move(order), profiles));
  return Deferred{SlowPool::prompts, [=] { return write_out(call, *submission, digest); }};
}

}  // namespace backlot
