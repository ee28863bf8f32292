#include <algorithm>
#include <thread>

#include <fmt/core.h>

#include "actors/runtime/log.hpp"
#include "actors/runtime/removal.hpp"
#include "api/ingest/keyframes.hpp"
#include "api/routes.hpp"
#include "api/videos/repeats.hpp"
#include "api/videos/stored_video.hpp"
#include "api/videos/video_object.hpp"
#include "scheduler/base/crypto.hpp"
#include "storage/objects/local_copy.hpp"
#include "workers/media/video/previews.hpp"

namespace backlot {
namespace {

constexpr std::chrono::seconds time_to_learn_outcome{4};

std::uint64_t random_seed() { return std::stoull(random_hex(8), nullptr, 16) / 2; }

[[noreturn]] void refuse_reused_key() {
  throw Failure{Blame::request, "idempotency_key_reused",
                "This Idempotency-Key was used for a different request. Use a new key for a new request.",
                "Idempotency-Key"};
}

/// `written` is what this request stored, under an id that no job has or ever will have.
void remove_inputs(ObjectStore& objects, const std::vector<std::string>& written) {
  try {
    remove_objects(objects, written, "no job came of it");
  } catch (const Failure& failure) {
    logging::warning("the inputs of a request that made no job are left as orphans: {}", failure.what());
  }
}

void apply_key(const Call& call, NewJob& job) {
  const ApiKey& key = call.key;
  JobRequest& request = job.request;
  if (request.priority == Priority::high && key.max_priority != Priority::high) {
    throw Failure{Blame::request, "priority_not_allowed", "This API key may not ask for high priority.", "priority"};
  }
  request.priority = std::min(request.priority, key.max_priority);
  request.tenant = key.tenant;
  job.allowance = key.allowance;
  job.key = key.id;
  job.request_id = call.request.id;
  const std::string& url = request.webhook_url.empty() ? key.webhook_url : request.webhook_url;
  if (!url.empty()) job.webhook = {url, key.id, origin_of(call.api, call.request)};
}

std::string_view preference(const Call& call) {
  const std::string_view asked = call.request.header("prefer");
  const bool is_json = call.request.header("content-type").find("json") != std::string_view::npos;
  return asked.empty() && is_json && call.key.block_on_json ? "wait" : asked;
}

struct Outcome {
  JobAnswer answer;
  bool certain = true;  ///< If not, a call that got no reply may commit the job yet.
};

/// The script knows a job by its id, so it can be repeated until Redis says what became of it.
Outcome submit_until_answered(ApiContext& api, const NewJob& job) {
  std::optional<std::chrono::steady_clock::time_point> give_up;
  while (true) {
    try {
      return {api.store.submit(job, api.settings.limits), !give_up};
    } catch (const Failure& failure) {
      const auto now = std::chrono::steady_clock::now();
      if (!give_up && failure.error().code != "redis_no_reply") throw;
      give_up = give_up.value_or(now + time_to_learn_outcome);
      if (now > *give_up) {
        if (!job.idempotency_key.empty()) throw;
        throw Failure{
            Blame::dependency, "outcome_unknown",
            fmt::format(
                "Redis did not answer. The job may have been accepted: GET /v1/videos/{} before sending it again.",
                job.id)};
      }
      std::this_thread::sleep_for(std::chrono::milliseconds{50});
    }
  }
}

Job finished_video(const Call& call, const std::string& id) {
  Job job = job_or_refuse(call.api.store.find(call.tenant, id), id);
  require_video(job);
  return job;
}

/// An upload is only recognised, never decoded.
SourceVideo source_video(const Call& call, const VideoReference& video) {
  if (video.file.empty()) return as_source(finished_video(call, video.id), call.key);
  if (const auto job = call.api.store.find_by_video(call.tenant, sha256_hex(video.file)).job) {
    return as_source(*job, call.key);
  }
  throw Failure{Blame::request, "unsupported_parameter",
                "Only a video that was made here, is unchanged and is still stored can be extended. For any other, "
                "send its last frame to POST /v1/videos as first_frame.",
                "video"};
}

Job commit(const Call& call, Submission& submission, const std::string& stated) {
  ApiContext& api = call.api;
  check_webhook_url(submission.request, api.settings.urls);
  std::vector<Image> images = fit_keyframes(submission, api.settings.urls, api.stopping.get_token());
  std::optional<LocalCopy> source;
  if (const std::optional<Extension>& extends = submission.request.extends) {
    source.emplace(*open_video(api.objects, finished_video(call, extends->video)));
    images = {last_frame_on_canvas(source->path(), extends->frames)};
    submission.images = {{.frame_index = 0}};
  }

  NewJob job{.id = new_job_id(),
             .request = std::move(submission.request),
             .idempotency_key = std::string{call.request.header("idempotency-key")}};
  ClipSpec& spec = job.request.spec;
  apply_key(call, job);
  for (std::size_t i = 0; i < images.size(); ++i) {
    spec.keyframes.push_back({submission.images[i].frame_index, sha256_hex(bytes_of(images[i]))});
  }
  if (!job.idempotency_key.empty()) job.digest = job_digest(job.request, submission.seed_given, stated);
  if (!submission.seed_given) spec.seed = random_seed();
  api.fleet.check_fits(job.request);

  // A worker may ask for the keyframes as soon as the job exists. They stay if the commit throws, since it may have
  // happened all the same.
  std::vector<std::string> written;
  written.reserve(images.size());
  for (std::size_t i = 0; i < images.size(); ++i) {
    written.push_back(api.objects.put(keyframe_key(job.id, spec.keyframes[i].frame_index), bytes_of(images[i])).key);
  }
  // The video itself may be deleted meanwhile.
  if (source) written.push_back(api.objects.put_file(source_key(job.id), source->path()).key);
  auto [answer, certain] = submit_until_answered(api, job);
  if (certain && (!answer.job || answer.job->status.id != job.id)) remove_inputs(api.objects, written);

  if (answer.verdict == Verdict::queue_full) {
    throw Failure{Blame::request, "queue_full", "The queue is full. Try again when some jobs have finished."};
  }
  if (answer.verdict == Verdict::over_quota) {
    throw Failure{Blame::request, "quota_exceeded",
                  fmt::format("This API key may have {} jobs waiting. Try again when one has started.",
                              job.allowance.max_queued)};
  }
  if (answer.verdict == Verdict::key_reused) refuse_reused_key();
  const logging::About about{logging::Subject{.job = job.id, .request_id = job.request_id}};
  if (answer.job->status.id == job.id) logging::info("{}: accepted for {}", job.id, job.request.tenant);
  return std::move(*answer.job);
}

std::optional<KeyedJob> earlier_job(const Call& call) {
  const std::string key{call.request.header("idempotency-key")};
  return key.empty() ? std::nullopt : find_keyed_job(call.api.store.scripts(), call.key.tenant, key);
}

/// A retry can set out before the first request is committed, and then find its link used up or the defaults changed.
Job commit_or_find(const Call& call, Submission& submission, const std::string& stated) {
  try {
    return commit(call, submission, stated);
  } catch (const Failure& failure) {
    if (failure.error().blame != Blame::request) throw;
    std::optional<KeyedJob> earlier = earlier_job(call);
    if (!earlier || !said_the_same(*earlier, stated)) throw;
    return std::move(earlier->job);
  }
}

std::optional<Lane> lane_for(const Order& order) {
  const auto is_link = [](const ImageInput& image) { return !image.url.empty(); };
  if (std::ranges::any_of(order.images, is_link)) return Lane::downloads;
  if (!order.images.empty() || order.video) return Lane::pictures;
  return order.webhook_url.empty() ? std::nullopt : std::optional{Lane::lookups};
}

Answer run_in(std::optional<Lane> lane, std::function<Answer()> rest) {
  return lane ? Deferred{*lane, std::move(rest)} : rest();
}

}  // namespace

Answer submit(const Call& call, Acknowledge acknowledge) {
  const http::Request& request = call.request;
  Order order = read_order({.content_type = request.header("content-type"),
                            .body = request.body,
                            .prefer = preference(call),
                            .sync_route = request.path.starts_with("/v1/videos/sync"),
                            .extension_route = request.path.starts_with("/v1/videos/extensions")});
  const ReplyForm form = order.reply;
  const std::optional<Lane> lane = lane_for(order);
  const std::string stated = request.header("idempotency-key").empty() ? "" : stated_digest(order);

  if (const std::optional<KeyedJob> earlier = earlier_job(call)) {
    if (said_the_same(*earlier, stated)) return acknowledge(call, earlier->job, form);
    return run_in(lane, [=, order = std::make_shared<Order>(std::move(order))] {
      if (!comes_to_the_same(call, *earlier, std::move(*order))) refuse_reused_key();
      return acknowledge(call, earlier->job, form);
    });
  }

  if (call.api.draining) throw Failure{Blame::dependency, "shutting_down", "This server is shutting down. Try again."};
  const auto source = order.video ? std::optional{source_video(call, *order.video)} : std::nullopt;
  const auto submission = std::make_shared<Submission>(
      settle(std::move(order), call.api.fleet.refine(call.api.settings.profiles), source ? &*source : nullptr));
  return run_in(lane, [=] { return acknowledge(call, commit_or_find(call, *submission, stated), form); });
}

}  // namespace backlot
