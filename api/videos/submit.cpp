#include <algorithm>

#include "api/videos/accept.hpp"
#include "api/videos/commit.hpp"
#include "api/videos/repeats.hpp"
#include "api/videos/routes.hpp"
#include "api/videos/source_video.hpp"

namespace backlot {
namespace {

std::string_view preference(const Call& call) {
  const std::string_view asked = call.request.header("prefer");
  const bool is_json = call.request.header("content-type").find("json") != std::string_view::npos;
  return asked.empty() && is_json && call.key.block_on_json ? "wait" : asked;
}

/// A retry can set out before the first request is committed, and then find its link used up or the defaults changed.
Job accept_or_find(const Call& call, Submission& submission, const std::string& stated) {
  try {
    return accept(call, submission,
                  [&](const JobRequest& request) { return job_digest(request, submission.seed_given, stated); });
  } catch (const Failure& failure) {
    if (failure.error().blame != Blame::request) throw;
    std::optional<KeyedJob> earlier = earlier_job(call);
    if (!earlier || !said_the_same(*earlier, stated)) throw;
    return std::move(earlier->job);
  }
}

/// Unless it names a model that is served, a repeated request follows the rules that its job did, and an extension
/// those of its video.
const ModelFamily& family_for(const Call& call, const Order& order, std::span<const ModelProfile> profiles,
                              const std::optional<KeyedJob>& earlier) {
  const bool served =
      std::ranges::any_of(profiles, [&](const auto& profile) { return profile.answers_to(order.model); });
  if (!served && earlier) return family_named(earlier->job.request.family);
  if (order.model.empty() && order.video) return family_named(source_video(call, *order.video).request.family);
  return family_of_model(order.model, profiles);
}

std::optional<SlowPool> pool_for(const Order& order) {
  const auto is_link = [](const MediaSource& source) { return !source.url.empty(); };
  if (std::ranges::any_of(order.images, is_link) || std::ranges::any_of(order.references, is_link))
    return SlowPool::downloads;
  if (!order.references.empty()) return SlowPool::recordings;
  if (!order.images.empty() || order.video) return SlowPool::pictures;
  if (order.loras && !order.loras->empty()) return SlowPool::files;
  return order.webhook_url.empty() ? std::nullopt : std::optional{SlowPool::lookups};
}

}  // namespace

Answer submit(const Call& call, Acknowledge acknowledge) {
  const http::Request& request = call.request;
  const std::optional<KeyedJob> earlier = earlier_job(call);
  const RawSubmission raw{.content_type = request.header("content-type"),
                          .body = request.body,
                          .prefer = preference(call),
                          .sync_route = request.path.starts_with("/v1/videos/sync"),
                          .extension_route = request.path.starts_with("/v1/videos/extensions")};
  const std::vector<ModelProfile> profiles = call.api.fleet.refine(call.api.settings.profiles);
  Order order = read_order(
      raw, [&](const Order& so_far) -> const ModelFamily& { return family_for(call, so_far, profiles, earlier); });
  const ReplyForm form = order.reply;
  const std::optional<SlowPool> slow_pool = pool_for(order);
  const std::string stated = request.header("idempotency-key").empty() ? "" : stated_digest(order);

  if (earlier) {
    if (said_the_same(*earlier, stated)) return acknowledge(call, earlier->job, form);
    return run_in(slow_pool, [=, order = std::make_shared<Order>(std::move(order))] {
      if (!comes_to_the_same(call, *earlier, std::move(*order))) refuse_reused_key();
      return acknowledge(call, earlier->job, form);
    });
  }

  refuse_if_draining(call.api);
  const auto source = order.video ? std::optional{source_video(call, *order.video)} : std::nullopt;
  const auto submission =
      std::make_shared<Submission>(fill_in(std::move(order), profiles, source ? &*source : nullptr));
  return run_in(submission->enhance_prompt ? SlowPool::prompts : slow_pool,
                [=] { return acknowledge(call, accept_or_find(call, *submission, stated), form); });
}

}  // namespace backlot
