#pragma once

#include <map>

#include "storage/jobs/job_store.hpp"

namespace backlot {

/// Something that an operator did: a line of the audit log.
struct Action {
  std::string action;  ///< Such as job.cancel. scripts/operate.lua has those that it carries out.
  std::string subject;
  std::string detail;
  std::string by;
  std::string request_id;
  Instant at = 0;
  std::int64_t number = 0;  ///< Rises.
};

struct JobSearch {
  std::map<std::string, std::string> fields;  ///< Of the status, and the values that they must have.
  std::string text;                           ///< In the id, the prompt, the metadata or the error, among others.
  std::string after;                          ///< An earlier answer's `next`.
  int limit = 20;
};

struct FoundJobs {
  std::vector<Job> jobs;
  std::string next;  ///< Empty if no job is left to look at.
};

/// The deployment's running totals.
struct Figures {
  /// By name, and then by their labels with spaces between. A histogram's last label is a bucket's bound, or "sum".
  std::map<std::string, std::map<std::string, double>> tallies;
  std::vector<double> bucket_seconds;
  int webhooks_pending = 0;
  double webhook_overdue_seconds = 0;
};

/// What happened in one stretch of time.
struct Period {
  Instant at = 0;
  int accepted = 0;
  int started = 0;
  int succeeded = 0;
  int failed = 0;
  int cancelled = 0;
  double started_seconds = 0;  ///< The sum of their ages at the time.
  double succeeded_seconds = 0;
};

/// What operators ask of Redis. It blocks and fails as JobStore does. No script takes longer with more jobs.
class Operations {
public:
  explicit Operations(ScriptRunner& scripts) : scripts_{scripts} {}

  /// Carries it out and records it, or does neither: `missing` if there is no such subject, and `stale` if that is in
  /// the wrong state.
  Verdict act(const Action& action);
  /// Newest first.
  std::vector<Action> audit_log(std::optional<std::int64_t> before, int limit);

  /// Looks until it has `limit` jobs or `patience` has run out, so a short answer may still have a `next`.
  FoundJobs search(JobSearch search, std::chrono::milliseconds patience);
  /// Those that exist, in the same order.
  std::vector<Job> find(const std::vector<std::string>& jobs);
  std::optional<WebhookTarget> webhook_target(const std::string& job);

  Figures figures();
  /// Up to the present one. `width` is one of TREND_WIDTHS in library/figures.lua.
  std::vector<Period> trend(std::chrono::milliseconds width, int count);

private:
  ScriptRunner& scripts_;
};

BACKLOT_DECLARE_JSON(Action);

}  // namespace backlot
