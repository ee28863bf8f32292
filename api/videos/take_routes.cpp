// Going on from a job: past its pause, or with another like it.

#include <fmt/format.h>

#include "api/videos/accept.hpp"
#include "api/videos/commit.hpp"
#include "api/videos/earlier_order.hpp"
#include "api/videos/repeats.hpp"
#include "api/videos/routes.hpp"

namespace backlot {
namespace {

void require_clip(const Job& job) {
  const std::string& id = job.status.id;
  if (job.request.plan) {
    throw Failure{Blame::request, errc::unsupported_operation,
                  fmt::format("{0} is a sequence. POST /v1/sequences/{0}/retake renders one of its shots again.", id)};
  }
  if (!job.request.delivery.session.empty() || (job.status.video && job.status.attempts == 0)) {
    throw Failure{
        Blame::request, errc::unsupported_operation,
        fmt::format("{} is from a live session, which no one request made. POST /v1/sequences makes a video of "
                    "several prompts.",
                    id)};
  }
}

/// The job has its own copy of the video that it extends.
std::optional<SourceVideo> extended_by(const JobRequest& request) {
  const std::optional<EarlierVideo>& follows = request.delivery.follows;
  if (!follows) return std::nullopt;
  SourceVideo source{follows->id, request, follows->copy};
  source.request.spec.frames = request.delivery.first_frame;
  source.request.delivery = {};
  source.request.whole_seconds = 0;
  return source;
}

Job accept_rerun(const Call& call, JobRequest old, Order changes, const std::string& digest) {
  const std::vector<ModelProfile> profiles = call.api.fleet.refine(call.api.settings.profiles);
  old.priority = std::min(old.priority, call.key.max_priority);
  const std::optional<SourceVideo> source = extended_by(old);
  Submission submission =
      fill_in(with_earlier(call.api, std::move(changes), old, profiles, false), profiles, source ? &*source : nullptr);
  submission.request.origin = call.id;
  return accept(call, submission, [&](const JobRequest&) { return digest; });
}

Answer rerun(const Call& call, const JobRequest& old) {
  ApiContext& api = call.api;
  request::Tree tree = request::decode_tree(call.request.header("content-type"), call.request.body);
  const Order changes =
      read_changes(std::move(tree.root), tree.long_values, old, api.fleet.refine(api.settings.profiles), false);
  const std::string digest = plain_digest({"rerun", call.id, stated_digest(changes)});
  if (const std::optional<Job> earlier = earlier_job(call, digest)) return job_response(call, *earlier);
  refuse_if_draining(api);
  return run_in(needs_enhancing(changes, old) ? std::optional{SlowPool::prompts} : std::nullopt,
                [=] { return job_response(call, accept_rerun(call, old, changes, digest)); });
}

}  // namespace

Answer continue_video(const Call& call) {
  JobAnswer answer = call.api.store.resume(call.tenant, call.id);
  const Verdict verdict = answer.verdict;
  const Job job = job_or_refuse(std::move(answer), call.id);
  refuse_unless_accepted(verdict, job.status.allowance);
  if (verdict == Verdict::done) return job_response(call, job);
  throw Failure{Blame::request, errc::wrong_state,
                job.request.pause_after_step == 0
                    ? fmt::format("{} was sent without pause_after_step, so it does not pause.", call.id)
                    : fmt::format("{0} has ended. POST /v1/videos/{0}/rerun makes it anew.", call.id)};
}

Answer rerun_video(const Call& call) {
  const std::string id = origin_or_repeat(call);
  const Job old = job_or_refuse(call.api.store.find(call.tenant, id), id);
  require_clip(old);
  return Deferred{SlowPool::plans, [call, old] { return rerun(call, old.request); }};
}

}  // namespace backlot
