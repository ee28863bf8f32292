#include "api/batches/routes.hpp"

#include <fmt/format.h>

#include "api/admin/routes.hpp"
#include "api/request/fields.hpp"
#include "api/request/limits.hpp"
#include "api/videos/routes.hpp"
#include "api/videos/video_object.hpp"
#include "storage/jobs/batch_retry.hpp"

namespace backlot {
namespace {

Batch batch_or_refuse(const BatchAnswer& answer, const std::string& id) {
  if (answer.batch) return *answer.batch;
  throw Failure{Blame::request, errc::not_found, fmt::format("There is no batch {}.", id)};
}

int query_number(const http::Request& request, const char* name, int otherwise, int most) {
  const std::optional<std::string> text = query_value(request, name);
  if (!text) return otherwise;
  const request::Field field{name, *text};
  const auto number = field.as_integer();
  if (!number || number < 0 || number > most) field.reject(fmt::format("a whole number from 0 to {}", most));
  return static_cast<int>(*number);
}

Json item_object(const BatchItem& item) {
  return {{"index", item.index},
          {"status",
           item.state == JobState::cancelled ? "cancelled" : status_name(item.state, item.state == JobState::running)},
          {"video_id", item.video.empty() ? Json{} : Json(item.video)},
          {"error", error_object(item.error)}};
}

}  // namespace

Json batch_object(const Batch& batch) {
  return {{"id", batch.id},
          {"object", "batch"},
          {"status", batch.state},
          {"counts",
           {{"total", batch.total},
            {"queued", batch.total - batch.running - batch.succeeded - batch.failed - batch.cancelled},
            {"in_progress", batch.running},
            {"completed", batch.succeeded},
            {"failed", batch.failed},
            {"cancelled", batch.cancelled}}},
          {"created_at", unix_seconds(batch.created_at)},
          {"completed_at", unix_seconds(batch.ended_at)},
          {"metadata", batch.metadata},
          {"gpu_seconds", std::round(batch.gpu_seconds * 1000) / 1000}};
}

Answer get_batch(const Call& call) {
  return http::json_response(batch_object(batch_or_refuse(call.api.batches.find(call.tenant, call.id), call.id)));
}

Answer list_batches(const Call& call) {
  PageRequest page = requested_page(call.request);
  const int limit = page.limit++;
  const std::vector<Batch> found = call.api.batches.list(call.tenant, page);
  Json batches = Json::array();
  for (int index = 0; index < limit && index < std::ssize(found); ++index)
    batches.push_back(batch_object(found[index]));
  return http::json_response(page_object(std::move(batches), std::ssize(found) > limit));
}

Answer list_batch_items(const Call& call) {
  const int first = query_number(call.request, "after", -1, request_limits::batch_requests) + 1;
  const BatchAnswer answer =
      call.api.batches.find(call.tenant, call.id, first, query_number(call.request, "limit", 100, 1000));
  const int total = batch_or_refuse(answer, call.id).total;
  Json items = Json::array();
  for (const BatchItem& item : answer.items) items.push_back(item_object(item));
  return http::json_response(
      {{"object", "list"}, {"data", items}, {"has_more", first + std::ssize(answer.items) < total}});
}

Answer cancel_batch(const Call& call) {
  return http::json_response(
      batch_object(batch_or_refuse(call.api.batches.change(call.tenant, call.id, "cancel"), call.id)));
}

Answer list_batches_in_progress(const Call& call) {
  Json batches = Json::array();
  for (const Batch& batch : call.api.batches.list(std::nullopt, requested_page(call.request))) {
    batches.emplace_back(batch_object(batch))["tenant"] = batch.tenant;
  }
  return http::json_response({{"data", batches}});
}

Answer cancel_any_batch(const Call& call) {
  const Batch batch = batch_or_refuse(call.api.batches.change(std::nullopt, call.id, "cancel"), call.id);
  record_action(call, "batch.cancel", call.id);
  return http::json_response(batch_object(batch));
}

Answer retry_batch(const Call& call) {
  const BatchAnswer answer = retry_batch_once(call.api.store.scripts(), call.tenant, call.id,
                                              std::string{call.request.header("idempotency-key")});
  const Batch batch = batch_or_refuse(answer, call.id);
  if (answer.verdict == Verdict::done) return http::json_response(batch_object(batch));
  throw Failure{Blame::request, errc::wrong_state,
                fmt::format("{} is in progress. Retry it when it has ended, or cancel it first.", call.id)};
}

Answer delete_batch(const Call& call) {
  batch_or_refuse(call.api.batches.change(call.tenant, call.id, "delete"), call.id);
  return http::json_response({{"id", call.id}, {"object", "batch.deleted"}, {"deleted", true}});
}

}  // namespace backlot
