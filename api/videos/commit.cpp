#include "api/videos/commit.hpp"

#include <thread>

#include <fmt/core.h>

#include "actors/runtime/log.hpp"
#include "actors/runtime/removal.hpp"
#include "storage/jobs/rehearsal.hpp"

namespace backlot {
namespace {

constexpr std::chrono::seconds time_to_learn_outcome{4};

/// `written` is what this request stored, under an id that no job has or ever will have.
void remove_inputs(ObjectStore& objects, const std::vector<std::string>& written) {
  try {
    remove_objects(objects, written, "no job came of it");
  } catch (const Failure& failure) {
    logging::warning("the inputs of a request that made no job are left as orphans: {}", failure.what());
  }
}

struct SubmitOutcome {
  JobAnswer answer;
  bool certain = true;  ///< If not, a call that got no reply may commit the job yet.
  std::optional<Error> refusal;
};

/// The script knows a job by its id, so it can be repeated until Redis says what became of it.
SubmitOutcome submit_until_answered(ApiContext& api, std::span<const NewJob> jobs) {
  const NewJob& job = jobs.front();
  std::optional<std::chrono::steady_clock::time_point> give_up;
  while (true) {
    try {
      return {api.store.submit_takes(jobs, api.settings.limits), !give_up};
    } catch (const Failure& failure) {
      if (failure.error().code == errc::budget_exceeded) return {.certain = !give_up, .refusal = failure.error()};
      const auto now = std::chrono::steady_clock::now();
      if (!give_up && failure.error().code != errc::redis_no_reply) throw;
      give_up = give_up.value_or(now + time_to_learn_outcome);
      if (now > *give_up) {
        if (!job.idempotency_key.empty()) throw;
        throw Failure{
            Blame::dependency, errc::outcome_unknown,
            fmt::format(
                "Redis did not answer. The job may have been accepted: GET /v1/videos/{} before sending it again.",
                job.id)};
      }
      std::this_thread::sleep_for(std::chrono::milliseconds{50});
    }
  }
}

}  // namespace

void refuse_reused_key() {
  throw Failure{Blame::request, errc::idempotency_key_reused,
                "This Idempotency-Key was used for a different request. Use a new key for a new request.",
                "Idempotency-Key"};
}

void refuse_unless_accepted(Verdict verdict, const Allowance& allowance, std::size_t count) {
  if (verdict == Verdict::queue_full) {
    throw Failure{Blame::request, errc::queue_full,
                  "The queue is full, or this tenant has its share of it. Try again when some jobs have finished."};
  }
  if (verdict == Verdict::over_quota && std::cmp_greater(count, allowance.max_queued)) {
    throw Failure{Blame::request, errc::invalid_value,
                  fmt::format("This API key may have {0} jobs waiting, so n may be {0} at most.", allowance.max_queued),
                  "n"};
  }
  if (verdict == Verdict::over_quota) {
    throw Failure{
        Blame::request, errc::quota_exceeded,
        fmt::format("This API key may have {} jobs waiting. Try again when one has started.", allowance.max_queued)};
  }
  if (verdict == Verdict::input_gone) {
    throw Failure{Blame::request, errc::input_removed,
                  "One of its inputs was deleted meanwhile. Send the request anew."};
  }
  if (verdict == Verdict::key_reused) refuse_reused_key();
}

std::optional<Job> rehearse_commit(ApiContext& api, const NewJob& job, std::size_t count) {
  JobAnswer answer = rehearse_submit(api.store.scripts(), std::vector(count, job), api.settings.limits);
  refuse_unless_accepted(answer.verdict, job.allowance, count);
  return std::move(answer.job);
}

Job commit_jobs(ApiContext& api, std::span<const NewJob> jobs, const std::vector<std::string>& written) {
  const NewJob& job = jobs.front();
  auto [answer, certain, refusal] = submit_until_answered(api, jobs);
  if (certain && (!answer.job || answer.job->status.id != job.id)) remove_inputs(api.objects, written);
  if (refusal) throw Failure{*refusal};
  refuse_unless_accepted(answer.verdict, job.allowance, jobs.size());
  const logging::About about{logging::Subject{.job = job.id, .request_id = job.request_id}};
  if (answer.job->status.id == job.id) logging::info("{}: accepted for {}", job.id, job.request.tenant);
  return std::move(*answer.job);
}

}  // namespace backlot
