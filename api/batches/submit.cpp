#include <fmt/format.h>

#include "actors/runtime/log.hpp"
#include "api/batches/routes.hpp"
#include "api/ingest/keyframes.hpp"
#include "api/request/defaults.hpp"
#include "api/request/fields.hpp"
#include "api/request/output_fields.hpp"
#include "api/request/text.hpp"
#include "api/request/tree.hpp"
#include "api/videos/accept.hpp"
#include "api/videos/commit.hpp"
#include "api/videos/repeats.hpp"
#include "api/videos/routes.hpp"
#include "api/videos/shared_inputs.hpp"
#include "scheduler/base/crypto.hpp"

namespace backlot {
namespace {

using request::refuse;

/// A batch is accepted whole or not at all, and thousands of calls to a language model do not fit in one request.
void refuse_enhancement(const Order& order) {
  if (!order.enhance_prompt.value_or(false)) return;
  refuse(errc::unsupported_parameter, "enhance_prompt",
         "a batch's prompts cannot be enhanced; have POST /v2/h3_context_ir write each out first, or send the "
         "requests to POST /v1/videos");
}

/// The requests that are at fault, so that a client can mend many at once.
class Refusals {
public:
  bool empty() const { return errors_.empty(); }
  bool has(std::size_t index) const { return errors_.contains(index); }

  void check(std::size_t index, const std::function<void()>& action) {
    constexpr std::size_t most = 100;
    if (errors_.size() >= most || has(index)) return;
    try {
      action();
    } catch (const Failure& failure) {
      if (failure.error().blame != Blame::request) throw;
      errors_[index] = failure.error();
    }
  }

  http::Response response() const {
    Json all = Json::array();
    for (const auto& [index, error] : errors_) {
      all.push_back({{"index", index},
                     {"param", error.param.empty() ? Json{} : Json(error.param)},
                     {"code", error.code},
                     {"message", error.message}});
    }
    http::Response response = http::error_response(
        400, laid_on(fmt::format("requests[{}]", errors_.begin()->first), errors_.begin()->second));
    Json body = Json::parse(response.body);
    body["errors"] = std::move(all);
    response.body = to_text(body);
    return response;
  }

private:
  std::map<std::size_t, Error> errors_;
};

/// Reads a batch's requests, each with the fields that stand beside the list.
class BatchReader {
public:
  explicit BatchReader(const Call& call)
      : profiles_{call.api.fleet.refine(call.api.settings.profiles)},
        tree_{request::decode_tree(call.request.header("content-type"), call.request.body, request::Bulk::list)},
        requests_(request::take_out(tree_.root, "requests")) {
    if (!requests_.is_array() || requests_.empty()) {
      refuse(requests_.is_null() ? errc::missing_parameter : errc::invalid_value, "requests",
             R"(requests must list the batch's requests, like [{"prompt": "..."}, {"prompt": "...", "seconds": 8}])");
    }
    const Json model = tree_.root.value("model", Json{});
    own_ = &shared_for(
        family_of_model(model.is_string() ? request::trimmed(model.get_ref<const std::string&>()) : "", profiles_));
    digest_.add(stated_digest(*own_));
  }

  std::size_t size() const { return requests_.size(); }
  const std::vector<ModelProfile>& profiles() const { return profiles_; }
  /// The fields beside the list.
  const Order& own() const { return *own_; }
  /// Of all that has been read. Call it once.
  std::string digest() { return digest_.hex(); }

  Order read(std::size_t index) {
    Json& fields = requests_[index];
    if (!fields.is_object()) refuse(errc::invalid_value, "", "a request must be an object");
    const ModelFamily* family = nullptr;
    const auto choose = [&](const Order& so_far) -> const ModelFamily& {
      return *(family = &family_of_model(so_far.model.empty() ? own_->model : so_far.model, profiles_));
    };
    Order order = read_partial_order(request::Fields{std::move(fields)}, tree_.long_values, choose, {.fps = own_->fps});
    request::require_one_take(order, "a request in a batch");
    refuse_enhancement(order);
    if (!order.webhook_url.empty())
      refuse(errc::unsupported_parameter, "webhook_url", "a batch has one webhook; give webhook_url beside requests");
    digest_.add(stated_digest(order));
    const Order& shared = shared_for(*family);
    take_shared(order, shared, *family, {});
    std::ranges::copy(shared.warnings, std::back_inserter(order.warnings));
    return order;
  }

private:
  /// Each family has its own rules for them.
  const Order& shared_for(const ModelFamily& family) {
    if (const auto found = shared_.find(&family); found != shared_.end()) return found->second;
    Order shared = read_partial_order(request::Fields{tree_.root}, tree_.long_values,
                                      [&](const Order&) -> const ModelFamily& { return family; }, {});
    request::require_one_take(shared, "a request in a batch");
    refuse_enhancement(shared);
    for (ImageInput& image : shared.images) image.is_default = true;
    for (ReferenceInput& reference : shared.references) reference.is_default = true;
    return shared_[&family] = std::move(shared);
  }

  const std::vector<ModelProfile> profiles_;
  request::Tree tree_;
  Json requests_;
  std::map<const ModelFamily*, Order> shared_;
  const Order* own_ = nullptr;
  Sha256 digest_;
};

std::size_t text_bytes_of(const Order& order) {
  return order.prompt.size() + to_text(order.parameters).size() + to_text(order.metadata).size();
}

NewJob job_for(const Call& call, Order order, std::span<const ModelProfile> profiles, SharedInputs& inputs) {
  Submission submission = fill_in(std::move(order), profiles);
  inputs.complete(submission);
  NewJob job{.request = std::move(submission.request)};
  apply_key(call, job);
  if (!submission.seed_given) job.request.spec.seed = random_seed();
  job.work = admit(call.api, job.request);
  return job;
}

http::Response batch_response(const Call& call, const BatchAnswer& answer) {
  if (answer.verdict == Verdict::queue_full) {
    throw Failure{
        Blame::request, errc::queue_full,
        "Unfinished batches take up all the room, or this tenant's share of it. Try again when one has ended."};
  }
  refuse_unless_accepted(answer.verdict, call.key.allowance);
  if (!answer.batch) throw Failure{Blame::dependency, errc::server_busy, "Storing the batch took too long. Try again."};
  return http::json_response(batch_object(*answer.batch));
}

http::Response submit_batch(const Call& call) {
  ApiContext& api = call.api;
  const bool dry_run = query_flag(call.request, "dry_run");
  BatchReader reader{call};
  Refusals refusals;
  std::vector<Order> orders(reader.size());
  for (std::size_t index = 0, bytes = 0; index < orders.size(); ++index) {
    refusals.check(index, [&] { orders[index] = reader.read(index); });
    bytes += text_bytes_of(orders[index]);
    if (bytes <= request_limits::list_text_bytes) continue;
    refuse(
        errc::request_too_large, "requests",
        fmt::format("with the shared fields counted for each, the requests have over {} MiB of text; split the batch",
                    request_limits::list_text_bytes >> 20));
  }

  NewBatch batch{.id = "batch_" + new_job_id().substr(std::size("video")),
                 .metadata = reader.own().metadata,
                 .webhook = webhook_for(call, reader.own().webhook_url),
                 .idempotency_key = std::string{call.request.header("idempotency-key")},
                 .digest = reader.digest()};
  if (refusals.empty() && !dry_run && !batch.idempotency_key.empty()) {
    const BatchAnswer earlier = api.batches.find_by_key(call.tenant, batch.idempotency_key, batch.digest);
    if (earlier.verdict != Verdict::missing) return batch_response(call, earlier);
  }
  check_webhook_url({.webhook_url = reader.own().webhook_url}, api.settings.urls);

  SharedInputs inputs{call, dry_run || !refusals.empty() ? SharedInputs::Mode::check : SharedInputs::Mode::store};
  for (std::size_t index = 0; index < orders.size(); ++index) {
    refuse_if_draining(api);
    refusals.check(index, [&] {
      batch.jobs.push_back(job_for(call, std::move(orders[index]), reader.profiles(), inputs));
      batch.jobs.back().request.batch = batch.id;
    });
  }
  if (!refusals.empty()) return refusals.response();
  if (dry_run) return http::json_response({{"object", "batch.check"}, {"total", batch.jobs.size()}});

  BatchAnswer answer;
  try {
    answer = api.batches.submit(batch, api.settings.limits);
  } catch (const Failure& failure) {
    if (failure.error().code != errc::redis_no_reply || !batch.idempotency_key.empty()) throw;
    throw Failure{
        Blame::dependency, errc::outcome_unknown,
        fmt::format(
            "Redis did not answer. The batch may have been accepted: GET /v1/batches/{} before sending it again.",
            batch.id)};
  }
  if (answer.batch && answer.batch->id == batch.id)
    logging::info("{}: accepted {} requests for {}", batch.id, batch.jobs.size(), call.tenant);
  return batch_response(call, answer);
}

}  // namespace

Answer create_batch(const Call& call) {
  return Deferred{SlowPool::batches, [call] { return submit_batch(call); }};
}

}  // namespace backlot
