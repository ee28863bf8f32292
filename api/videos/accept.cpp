#include "api/videos/accept.hpp"

#include <fmt/format.h>

#include "api/access/scopes.hpp"
#include "api/ingest/keyframes.hpp"
#include "api/prompts/enhancer.hpp"
#include "api/videos/commit.hpp"
#include "api/videos/shared_inputs.hpp"
#include "api/videos/staging.hpp"
#include "api/videos/video_object.hpp"
#include "scheduler/base/crypto.hpp"
#include "storage/jobs/budgets.hpp"
#include "workers/media/video/assembly.hpp"

namespace backlot {
namespace {

Job commit_takes(const Call& call, NewJob first, const StagedInputs& inputs) {
  SharedInputs shared{call};
  inputs.store(first.request, [&](const Content& content) { return shared.keep(content); });
  std::vector<std::string>& ids = first.request.takes;
  std::ranges::generate(ids, new_job_id);
  std::ranges::sort(ids);
  std::vector<NewJob> takes(ids.size(), first);
  for (std::size_t index = 0; index < takes.size(); ++index) {
    takes[index].id = ids[index];
    takes[index].request.spec.seed += index;
  }
  return commit_jobs(call.api, takes, {});
}

/// A webhook is signed with the team's secret, and has links that outlive a token. So a token's job has only the URL
/// that its key, or the job that it repeats, was given.
void check_webhook_of_token(const Call& call, const JobRequest& request) {
  if (request.webhook_url.empty()) return;
  const auto origin = request.origin.empty() ? std::nullopt : call.api.store.find(call.tenant, request.origin).job;
  if (origin && origin->request.webhook_url == request.webhook_url) return;
  throw Failure{Blame::request, errc::permission_denied,
                "A token cannot choose a webhook_url. Give its API key one instead.", "webhook_url"};
}

}  // namespace

std::uint64_t random_seed() { return std::stoull(random_hex(8), nullptr, 16) / 2; }

void apply_key(const Call& call, NewJob& job) {
  const ApiKey& key = call.key;
  JobRequest& request = job.request;
  if (request.priority == Priority::high && key.max_priority != Priority::high) {
    throw Failure{Blame::request, errc::priority_not_allowed, "This API key may not ask for high priority.",
                  "priority"};
  }
  request.priority = std::min(request.priority, key.max_priority);
  request.tenant = key.tenant;
  job.allowance = key.allowance;
  job.key = key.id;
  job.request_id = call.request.id;
  if (!key.token) return;
  check_webhook_of_token(call, request);
  bind_metadata(key, request.metadata);
  job.idempotency_key = own_idempotency_key(key, call.request.header("idempotency-key"));
}

std::optional<WebhookTarget> webhook_for(const Call& call, const std::string& url) {
  const std::string& chosen = url.empty() ? call.key.webhook_url : url;
  if (chosen.empty()) return std::nullopt;
  return WebhookTarget{chosen, call.key.id, origin_of(call.api, call.request)};
}

Work admit(ApiContext& api, const JobRequest& request) {
  for (const Deliverable& deliverable : request.formats) check_deliverable(deliverable);
  Work work = api.fleet.admit(request);
  if (request.pause_after_step < work.steps) return work;
  throw Failure{
      Blame::request, errc::invalid_value,
      fmt::format("pause_after_step must be below the clip's {} steps, not {}", work.steps, request.pause_after_step),
      "pause_after_step"};
}

void refuse_if_draining(const ApiContext& api) {
  if (api.draining) throw Failure{Blame::dependency, errc::shutting_down, "This server is shutting down. Try again."};
}

std::optional<KeyedJob> earlier_job(const Call& call) {
  const std::string key = own_idempotency_key(call.key, call.request.header("idempotency-key"));
  return key.empty() ? std::nullopt : find_keyed_job(call.api.store.scripts(), call.key.tenant, key);
}

std::optional<Job> earlier_job(const Call& call, const std::string& digest) {
  std::optional<KeyedJob> earlier = earlier_job(call);
  if (!earlier) return std::nullopt;
  if (earlier->digest != digest) refuse_reused_key();
  return std::move(earlier->job);
}

std::string origin_or_repeat(const Call& call) {
  const std::optional<KeyedJob> earlier = earlier_job(call);
  return earlier && earlier->job.request.origin == call.id ? earlier->job.status.id : call.id;
}

Job accept(const Call& call, Submission& submission, const Digest& digest) {
  ApiContext& api = call.api;
  if (submission.enhance_prompt) require_enhancement(api.settings, submission.profile.family());
  // Before anything is downloaded for it. The commit asks again.
  if (call.key.monthly_gpu_seconds > 0) require_budget(api.store.scripts(), call.key.id);
  check_webhook_url(submission.request, api.settings.urls);
  NewJob job{.id = new_job_id(), .idempotency_key = std::string{call.request.header("idempotency-key")}};
  find_lora_files(api, submission.request.spec.loras);
  const StagedInputs inputs{call, submission};
  job.request = std::move(submission.request);
  apply_key(call, job);
  job.webhook = webhook_for(call, job.request.webhook_url);
  if (!job.idempotency_key.empty()) job.digest = digest(job.request);
  if (!submission.seed_given) job.request.spec.seed = random_seed();
  job.work = admit(api, job.request);
  std::optional<Enhancer> enhancer;  // It holds the idempotency key until the job exists.
  if (submission.enhance_prompt) {
    enhancer.emplace(call);
    const std::size_t count = std::max<std::size_t>(job.request.takes.size(), 1);
    if (std::optional<Job> earlier = rehearse_commit(api, job, count)) return std::move(*earlier);
    job.request.spec.prompt = enhancer->write(std::array{Brief{job.request}}).front().text;
    job.work = api.fleet.work_of(job.request);
  }
  if (!job.request.takes.empty()) return commit_takes(call, std::move(job), inputs);
  const std::vector<std::string> written = inputs.store(api.objects, job);
  return commit_jobs(api, {&job, 1}, written);
}

Error laid_on(const std::string& part, Error error) {
  error.param = error.param.empty() ? part : part + "." + error.param;
  error.message = part + ": " + error.message;
  return error;
}

void within(const std::string& part, const std::function<void()>& action) {
  try {
    action();
  } catch (const Failure& failure) {
    if (failure.error().blame != Blame::request) throw;
    throw Failure{laid_on(part, failure.error())};
  }
}

}  // namespace backlot
