#include "storage/jobs/batch_store.hpp"

#include "scheduler/base/json.hpp"
#include "storage/jobs/budgets.hpp"
#include "storage/jobs/idempotency.hpp"

namespace backlot {

BACKLOT_JSON(Batch, id, tenant, state, metadata, created_at, ended_at, total, running, succeeded, failed, cancelled,
             gpu_seconds)
BACKLOT_JSON(BatchItem, index, state, video, error)
BACKLOT_JSON(BatchAnswer, verdict, batch, items)

namespace {

/// No header can hold a line break, so no job has this key.
Json key_of_batch(const std::string& tenant, const std::string& key) {
  return key.empty() ? Json{} : Json(stored_key(tenant, "batch\n" + key));
}

/// The requests in slices that hold Redis for about a millisecond each.
std::vector<Json> slices_of(const NewBatch& batch, const QueueLimits& limits, std::size_t& bytes) {
  constexpr std::size_t most_requests = 25;
  constexpr std::size_t most_bytes = 64 << 10;
  std::vector<Json> slices;
  for (std::size_t slice_began = 0; const NewJob& job : batch.jobs) {
    if (slices.empty() || slices.back().size() == most_requests || bytes - slice_began > most_bytes) {
      slices.push_back(Json::array());
      slice_began = bytes;
    }
    Json& files = slices.back().emplace_back(to_accept(job, limits))["lora_files"] = Json::array();
    for (const Lora& lora : job.request.spec.loras) {
      files.push_back(lora.weights.sha256);
      if (lora.settings) files.push_back(lora.settings->sha256);
    }
    bytes += slices.back().back()["request"].get_ref<const std::string&>().size();
  }
  return slices;
}

}  // namespace

BatchAnswer BatchStore::submit(const NewBatch& batch, const QueueLimits& limits) {
  const NewJob& any = batch.jobs.front();
  std::size_t bytes = 0;
  std::vector<Json> slices = slices_of(batch, limits, bytes);
  const Json status{{"id", batch.id},
                    {"tenant", any.request.tenant},
                    {"key", any.key},
                    {"max_queued", any.allowance.max_queued},
                    {"total", batch.jobs.size()},
                    {"bytes", bytes},
                    {"metadata", batch.metadata},
                    {"retention_ms", limits.afterlife().count()}};
  for (std::size_t first = 0; Json & slice : slices) {
    Json args{{"batch", status}, {"first", first}, {"max_bytes", limits.max_bytes}};
    first += slice.size();
    args["requests"] = std::move(slice);
    BatchAnswer staged = unless_budget_spent(scripts_.run("stage_batch", std::move(args)));
    if (staged.verdict != Verdict::done) return staged;
  }
  return scripts_.run("open_batch", {{"batch", batch.id},
                                     {"webhook", batch.webhook},
                                     {"idempotency_key", key_of_batch(any.request.tenant, batch.idempotency_key)},
                                     {"digest", batch.digest}});
}

BatchAnswer BatchStore::find_by_key(const std::string& tenant, const std::string& idempotency_key,
                                    const std::string& digest) {
  return scripts_.run("open_batch", {{"idempotency_key", key_of_batch(tenant, idempotency_key)}, {"digest", digest}});
}

BatchAnswer BatchStore::find(const std::string& tenant, const std::string& id, int first, int count) {
  std::vector<BatchItem> items;
  while (true) {
    const auto had = std::ssize(items);
    BatchAnswer answer =
        scripts_.run("find_batch", {{"tenant", tenant}, {"batch", id}, {"first", first + had}, {"count", count - had}});
    if (!answer.batch) return answer;
    std::ranges::move(answer.items, std::back_inserter(items));
    if (std::ssize(items) < std::min(count, answer.batch->total - first)) continue;
    answer.items = std::move(items);
    return answer;
  }
}

std::vector<Batch> BatchStore::list(const std::optional<std::string>& tenant, const PageRequest& page) {
  std::vector<Batch> found;
  std::size_t read = 0;
  for (bool more = true; more;) {
    const Json slice = scripts_.run("list_batches", {{"tenant", tenant},
                                                     {"after", found.empty() ? page.after : found.back().id},
                                                     {"skip", read},
                                                     {"limit", page.limit - std::ssize(found)},
                                                     {"ascending", page.ascending}});
    for (const Json& each : slice["batches"]) {
      // Those in progress change places as they are fed.
      if (Batch batch = each; std::ranges::count(found, batch.id, &Batch::id) == 0) found.push_back(std::move(batch));
    }
    read += slice["batches"].size();
    more = slice["more"];
  }
  return found;
}

BatchAnswer BatchStore::change(const std::optional<std::string>& tenant, const std::string& id,
                               const std::string& change) {
  const Json args{{"tenant", tenant}, {"batch", id}, {"change", change}, {"nonce", scripts_.options().make_nonce()}};
  while (true) {
    const Json answer = unless_budget_spent(scripts_.run("change_batch", args));
    if (!answer.contains("more")) return answer;
  }
}

bool BatchStore::feed(const QueueLimits& limits) {
  const auto& make_nonce =
      scripts_.options().make_nonce;  // Ids and download tokens come of it, so it is twice as long.
  std::string nonce = make_nonce();
  nonce += make_nonce();
  return scripts_.run("feed_batches",
                      {{"max_jobs", limits.max_jobs}, {"max_bytes", limits.max_bytes}, {"nonce", nonce}})["more"];
}

bool BatchStore::tidy(Retention retention) {
  return scripts_.run("tidy_batches", {{"retention_ms", retention ? Json(retention->count()) : Json{}}})["more"];
}

}  // namespace backlot
