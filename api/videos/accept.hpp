#pragma once

#include "api/context.hpp"
#include "api/request/submission.hpp"
#include "storage/jobs/idempotency.hpp"

/// What every route that makes jobs has to do. These block, and throw Failures.
namespace backlot {

std::uint64_t random_seed();

/// Fills in whose job it is, and refuses a priority that the key does not allow, or what its token does not.
void apply_key(const Call& call, NewJob& job);

/// Where the end of a request's work is to be announced, if anywhere.
std::optional<WebhookTarget> webhook_for(const Call& call, const std::string& url);

/// All that the clip takes. Refuses one that cannot be rendered, paused or delivered as asked.
Work admit(ApiContext& api, const JobRequest& request);

void refuse_if_draining(const ApiContext& api);

/// The job of the request's idempotency key, if it has one.
std::optional<KeyedJob> earlier_job(const Call& call);

/// The same, for a request that is a repeat only if it has this very digest.
std::optional<Job> earlier_job(const Call& call, const std::string& digest);

/// The job that a rerun or a retake is to be read against: the one in its route, or else, since that may have been
/// deleted, the one that this very request made before.
std::string origin_or_repeat(const Call& call);

/// Gives a job's digest, once its request has its inputs.
using Digest = std::function<std::string(const JobRequest&)>;

/// Makes a job of each of the submission's takes, and answers with the first.
Job accept(const Call& call, Submission& submission, const Digest& digest);

/// Lays a refusal on one part of a request, such as "shots[2]".
Error laid_on(const std::string& part, Error error);

/// Does so with whatever `action` refuses.
void within(const std::string& part, const std::function<void()>& action);

}  // namespace backlot
