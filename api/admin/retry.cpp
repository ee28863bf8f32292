#include "api/admin/retry.hpp"

#include <fmt/format.h>

#include "actors/runtime/removal.hpp"
#include "api/admin/routes.hpp"
#include "api/sequences/retake.hpp"
#include "scheduler/base/json.hpp"
#include "storage/jobs/budgets.hpp"
#include "storage/jobs/idempotency.hpp"
#include "storage/jobs/kept_objects.hpp"
#include "storage/objects/local_copy.hpp"

namespace backlot {
namespace {

/// No header can hold this idempotency key.
std::string retry_key(const Job& old) { return "retry\n" + old.status.id; }

void require_retriable(const Job& old) {
  const JobRequest& request = old.request;
  if (!old.status.ended() || old.status.video) throw wrong_state(old, "Only a failed or cancelled job can be retried.");
  if (!old.status.session.empty() || !request.delivery.session.empty()) {
    throw wrong_state(old, "It was a segment of a live session, which only that session can ask for.");
  }
  if (request.is_shot())
    throw wrong_state(old, fmt::format("It was a shot, so retry its sequence, {}.", request.delivery.sequence));
  if (!std::ranges::includes(needs_of(request), old.status.needs)) {
    throw Failure{Blame::dependency, errc::newer_record,
                  "a later release accepted this job; retry it on such a server"};
  }
}

/// Gives the job its own copies of the objects that its request names. Returns their keys.
std::vector<std::string> copy_inputs(ObjectStore& objects, const Job& from, NewJob& to) {
  std::vector<std::string> copies;
  const auto copy = [&](StoredObject& object, const std::string& key) {
    copies.push_back(objects.put_file(key, LocalCopy{*objects.open(object.key, 0), object.bytes}.path()).key);
    object.key = key;
  };
  try {
    for (std::size_t index = 0; Input & input : to.request.spec.inputs)
      copy(input.object, input_key(to.id, input.role, index++));
    if (auto& earlier = to.request.delivery.follows) copy(earlier->copy, source_key(to.id));
  } catch (const Failure& failure) {
    if (failure.error().code != errc::object_missing) throw;
    throw wrong_state(from, "Its inputs are no longer in the object store, so its client must submit it again.");
  }
  return copies;
}

Job submit_clip_again(ApiContext& api, const Job& old, NewJob job) {
  if (!find_keyed_job(api.store.scripts(), job.request.tenant, job.idempotency_key))
    require_budget(api.store.scripts(), job.key);  // Before its inputs are copied.
  for (const Lora& lora : job.request.spec.loras) {
    ScriptRunner& scripts = api.store.scripts();
    if (use_lora_file(scripts, lora.weights) && (!lora.settings || use_lora_file(scripts, *lora.settings))) continue;
    throw wrong_state(old, "Its LoRAs are no longer in the object store, so its client must submit it again.");
  }
  const std::vector<std::string> inputs = copy_inputs(api.objects, old, job);
  JobAnswer answer = api.store.submit(job, api.settings.limits);
  if (!answer.job || answer.job->status.id != job.id) remove_objects(api.objects, inputs, "no job came of it");
  if (answer.job) return std::move(*answer.job);
  if (answer.verdict == Verdict::stale) {
    throw wrong_state(old, fmt::format("Its client has cancelled or retried its batch, {}.", old.request.batch));
  }
  throw Failure{Blame::request, errc::queue_full, "The queue, or the tenant's part of it, is full. Try again later."};
}

}  // namespace

Failure wrong_state(const Job& job, std::string_view rule) {
  return {Blame::request, errc::wrong_state,
          fmt::format("The state of {} is {}. {}", job.status.id, Json(job.status.state).get<std::string>(), rule)};
}

Job retry(const Call& call, const Job& old) {
  require_retriable(old);
  const std::string& id = old.status.id;
  NewJob job{.id = new_job_id(),
             .request = old.request,
             .work = old.status.work,
             .idempotency_key = retry_key(old),
             .digest = id,
             .allowance = old.status.allowance,
             .webhook = call.api.operations.webhook_target(id),
             .key = old.status.key,
             .request_id = call.request.id};
  job.request.priority = old.status.priority;
  job.request.takes.clear();
  job.request.origin = id;
  if (old.status.continued) job.request.pause_after_step = 0;
  Job again = old.request.plan ? complete_anew(call, job) : submit_clip_again(call.api, old, job);
  if (again.status.id == job.id) record_action(call, "job.retry", id, "as " + job.id);
  if (again.status.id != job.id && again.status.ended()) {
    throw wrong_state(old, fmt::format("It was already retried, as {}.", again.status.id));
  }
  return again;
}

bool awaits_retry(const Call& call, const Job& job) {
  try {
    require_retriable(job);
  } catch (const Failure& failure) {
    if (failure.error().code == errc::wrong_state) return false;
  }
  return !find_keyed_job(call.api.store.scripts(), job.status.tenant, retry_key(job));
}

}  // namespace backlot
