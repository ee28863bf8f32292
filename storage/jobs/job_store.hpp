#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "scheduler/job/job.hpp"
#include "scheduler/policy/scheduler.hpp"
#include "storage/jobs/group_records.hpp"
#include "storage/redis/script_runner.hpp"

namespace backlot {

enum class Verdict {
  done,
  stale,      ///< The lease has ended, or the proposal was made on old news.
  missing,    ///< No such job, or not this tenant's.
  expired,    ///< The job's retention has run out.
  deposed,    ///< Another scheduler leads.
  preempted,  ///< The lease is renewed, but the job should be handed back.
  queue_full,
  over_quota,  ///< The tenant has as many jobs waiting as its key allows.
  key_reused,  ///< The idempotency key already names a different request.
  watched,     ///< As done, and somebody wants the job's previews.
  input_gone,  ///< An input that it shares has been removed meanwhile.
};

struct JobAnswer {
  Verdict verdict = Verdict::done;
  std::optional<Job> job;
};

/// What a group is to do next, if anything.
struct GroupOrders {
  std::optional<Job> job;
  std::string profile;           ///< To load, unless it has done so.
  std::string expected_weights;  ///< As a Group's.
  int fleet_size = 1;            ///< It comes with a job.
};

/// Where to announce a job's end.
struct WebhookTarget {
  std::string url;
  std::string key;     ///< The id of the API key that submitted the job, if any: its secrets sign.
  std::string origin;  ///< How the client reached us, for the link to the video.
};

struct NewJob {
  std::string id;  ///< From new_job_id().
  JobRequest request;
  Work work;
  std::string idempotency_key;  ///< Optional.
  std::string digest;           ///< Of the request as the client put it, to tell a repeat from a reused key.
  Allowance allowance;
  std::optional<WebhookTarget> webhook;
  std::string key;  ///< The id of the API key whose usage it counts towards.
  std::string request_id;
};

/// What an attempt has put in the object store.
struct Rendered {
  StoredObject video;
  std::optional<StoredObject> tail;
  std::vector<Warning> warnings;  ///< About the video.
  std::optional<StoredObject> master;
};

/// Ids rise with time and cannot be guessed.
std::string new_job_id();

/// How long a job is kept after its end. Nothing: until it is deleted.
using Retention = std::optional<std::chrono::milliseconds>;

struct QueueLimits {
  std::int64_t max_jobs = 10'000;                    ///< Waiting.
  std::int64_t max_bytes = std::int64_t{256} << 20;  ///< Of the requests that have not ended.
  Retention retention;

  /// How long what is left of a job stays: its webhook's log, or a segment that no session needs.
  std::chrono::milliseconds afterlife() const;
};

/// A job as library/accepting.lua takes it.
nlohmann::json to_accept(const NewJob& job, const QueueLimits& limits);

struct PageRequest {
  std::optional<std::string> after;
  int limit = 20;
  bool ascending = false;
  std::optional<std::string> status;  ///< Of jobs, as clients see it.
};

struct JobPage {
  std::vector<Job> jobs;
  bool more = false;
};

struct Overview {
  Instant now = 0;
  int waiting = 0;
  int running = 0;
  std::string leader;
  std::vector<Group> groups;
  bool paused = false;
  int held = 0;
};

/// A scheduler's time in the lead.
struct Term {
  std::string holder;
  std::int64_t number = 0;

  bool operator==(const Term&) const = default;
};

/// An ended or removed job that may have objects which nothing needs.
struct PendingCleanup {
  std::string job;
  std::int64_t mark = 0;
  std::string discarded;  ///< Why its video and inputs are to go too. Empty: they stay.
};

struct Sweep {
  std::vector<PendingCleanup> cleanups;
  bool more = false;  ///< Another sweep may find more at once.
};

/// All shared state, in Redis: each method is one atomic script in scripts/. Any thread may call it, and it blocks.
///
/// A Failure that blames the dependency means "unknown": the write may have happened. Repeating it is always safe.
class JobStore {
public:
  explicit JobStore(RedisUrl url, StoreOptions options = {}) : scripts_{std::move(url), std::move(options)} {}

  /// For the stores of keys and webhooks, which share the connections.
  ScriptRunner& scripts() { return scripts_; }

  const RedisUrl& url() const { return scripts_.url(); }
  std::chrono::milliseconds lease() const { return scripts_.options().lease; }

  // For clients. With no tenant, any tenant's job is found.
  JobAnswer submit(const NewJob& job, const QueueLimits& limits) { return submit_takes({&job, 1}, limits); }
  /// All of them or none. The first has the idempotency key, and is the answer.
  JobAnswer submit_takes(std::span<const NewJob> jobs, const QueueLimits& limits);
  JobAnswer find(const std::optional<std::string>& tenant, const std::string& job);
  /// A job whose video has this checksum.
  JobAnswer find_by_video(const std::string& tenant, const std::string& sha256);
  JobPage list(const std::string& tenant, const PageRequest& page);
  /// Answers with the job as it then is: cancelled, unless it had already ended.
  JobAnswer cancel(const std::string& tenant, const std::string& job);
  Verdict remove(const std::string& tenant, const std::string& job);
  /// Finds the job, and asks for its previews for some seconds. `watched` if somebody already had.
  JobAnswer watch(const std::string& job);
  /// Lets it go past its pause. `stale` if it has none, or has ended there.
  JobAnswer resume(const std::string& tenant, const std::string& job);
  std::vector<JobEvent> history(const std::string& job);
  /// The groups of a large fleet may be as they were a tenth of a lease ago.
  Overview overview();
  /// With this group alone, as it is now.
  Overview overview_of(const std::string& group);

  // For the scheduler.
  std::optional<Term> lead(const std::string& holder, std::chrono::milliseconds duration);
  Changes changes(const ChangeCursor& cursor, const GroupQuery& groups);
  Verdict commit(const Term& term, const Proposal& proposal);
  /// Many in each round trip, with a verdict for each.
  std::vector<Verdict> grant(const Term& term, std::span<const Grant> grants);
  void announce(const Forecast& forecast);

  // For workers.
  /// `holding` is the fence that the group is working on and `finished` the last that it is done with. Answers with a
  /// job if the group has a lease that is neither; that lease then runs for a whole period from this call.
  GroupOrders report_group(const GroupReport& report, const std::string& holding, const std::string& finished);
  void remove_group(const std::string& group);
  /// `serial` rises with each call of an attempt.
  Verdict renew(const Lease& lease, const Progress& progress, int serial);
  Verdict record_resume_point(const Lease& lease, const ResumePoint& resume_point);
  /// The error's blame decides: the job fails, is retried at the cost of an attempt, or waits out `delay` for free.
  Verdict end_attempt(const Lease& lease, const Error& error, std::chrono::milliseconds delay = {});
  Verdict record_preview(const Lease& lease, const StoredPreview& preview);
  Verdict pause(const Lease& lease, const ResumePoint& resume_point, const StoredPreview& preview,
                const Progress& progress);
  /// The job succeeds, unless it has formats to be made first.
  Verdict publish(const Lease& lease, const Rendered& rendered, const Progress& progress);

  /// Lets each profile take its weights from the next group to load it.
  void forget_weights();

  // For the janitor.
  Sweep sweep(Retention retention = {});
  void finish_cleanup(const PendingCleanup& cleanup);
  /// It comes up again after a few leases.
  void postpone_cleanup(const PendingCleanup& cleanup);

  /// A value that all processes agree on: the first that any of them offered under that name.
  std::string get_or_set(const std::string& name, const std::string& offer);

  /// For audit.hpp.
  nlohmann::json dump();

private:
  ScriptRunner scripts_;
  SharedGroupList large_fleet_;
};

BACKLOT_DECLARE_JSON(Verdict);
BACKLOT_DECLARE_JSON(JobAnswer);
BACKLOT_DECLARE_JSON(WebhookTarget);

}  // namespace backlot
