#pragma once

#include "storage/jobs/job_store.hpp"

namespace backlot {

struct Batch {
  std::string id;
  std::string tenant;
  std::string state;  ///< in_progress, completed or cancelled.
  std::map<std::string, std::string> metadata;
  Instant created_at = 0;
  Instant ended_at = 0;
  int total = 0;
  int running = 0;
  int succeeded = 0;
  int failed = 0;
  int cancelled = 0;
  double gpu_seconds = 0;  ///< Of its jobs that have ended.
};

/// What has come of one of a batch's requests.
struct BatchItem {
  int index = 0;
  JobState state = JobState::waiting;
  std::string video;  ///< Empty until it has been fed to the queue.
  std::optional<Error> error;
};

struct BatchAnswer {
  Verdict verdict = Verdict::done;
  std::optional<Batch> batch;
  std::vector<BatchItem> items;
};

struct NewBatch {
  std::string id;
  std::vector<NewJob> jobs;  ///< Of one tenant and key. They get their ids as they are fed.
  std::map<std::string, std::string> metadata;
  std::optional<WebhookTarget> webhook;
  std::string idempotency_key;  ///< Optional.
  std::string digest;
};

/// Batches in Redis. No script takes longer for a larger one. It blocks and fails as JobStore does.
class BatchStore {
public:
  explicit BatchStore(ScriptRunner& scripts) : scripts_{scripts} {}

  /// Stores its requests a few at a time, and then opens it in one step. Until then nothing of it runs or shows.
  BatchAnswer submit(const NewBatch& batch, const QueueLimits& limits);
  /// `missing` if the key names none, and `key_reused` if it names one with another digest.
  BatchAnswer find_by_key(const std::string& tenant, const std::string& idempotency_key, const std::string& digest);
  /// With `count` of its items, from the `first` on.
  BatchAnswer find(const std::string& tenant, const std::string& id, int first = 0, int count = 0);
  /// With no tenant, it lists any tenant's that are in progress, and has no later pages.
  std::vector<Batch> list(const std::optional<std::string>& tenant, const PageRequest& page);

  /// `change` is cancel, delete, or retry, which is `stale` while the batch is in progress.
  BatchAnswer change(const std::optional<std::string>& tenant, const std::string& id, const std::string& change);

  /// These two do a little, and say whether more may be done at once.
  bool feed(const QueueLimits& limits);
  bool tidy(Retention retention);

private:
  ScriptRunner& scripts_;
};

BACKLOT_DECLARE_JSON(Batch);

}  // namespace backlot
