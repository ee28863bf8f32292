#include <charconv>

#include <fmt/format.h>

#include "api/admin/retry.hpp"
#include "api/admin/routes.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

constexpr std::chrono::milliseconds bulk_patience{500};
constexpr int most_jobs_in_a_call = 1000;

/// What is done to each job that a filter finds.
struct BulkAction {
  std::vector<std::string> states;  ///< Those that it applies to, in the order in which they are gone through.
  int jobs_at_a_time;               ///< Between two looks at the clock.
  bool (*applies)(const Call&, const Job&);
  bool (*carry_out)(const Call&, const Job&);  ///< False if there turned out to be nothing to do.
};

// A sequence goes before its shots, which would fail it, and a waiting job before the one whose group it would get.
const BulkAction cancelling{{"shooting", "paused", "waiting", "running", "finishing"},
                            100,
                            [](const Call&, const Job&) { return true; },
                            [](const Call& call, const Job& job) {
                              return act(call, "job.cancel", job.status.id, "by filter") == Verdict::done;
                            }};

const BulkAction retrying{{"failed", "cancelled"}, 10, awaits_retry, [](const Call& call, const Job& job) {
                            retry(call, job);
                            return true;
                          }};

[[noreturn]] void refuse_query(const char* name, const std::string& rule) {
  throw Failure{Blame::request, errc::invalid_value, fmt::format("{} must be {}.", name, rule), name};
}

/// One call's part of the jobs. Its cursor is a state, a dot, and where the search of that state goes on.
class BulkCall {
public:
  BulkCall(const Call& call, const BulkAction& action)
      : call_{call}, action_{action}, search_{requested_filters(call.request)}, states_{action.states} {
    if (const auto state = search_.fields.find("state"); state != search_.fields.end()) {
      if (std::ranges::count(states_, state->second) == 0)
        refuse_query("state", fmt::format("one of these for this action: {}", fmt::join(states_, ", ")));
      states_ = {state->second};
      only_running_ = state->second == "running";
    }
    const std::string confirm = query_value(call.request, "confirm").value_or("false");
    if (confirm != "true" && confirm != "false") refuse_query("confirm", "true or false");
    confirmed_ = confirm == "true";
    const std::optional<std::string> after = query_value(call.request, "after");
    if (after) go_on_from(*after);
    as_of_ = stated_time(confirmed_ || after).value_or(0);
  }

  Answer answer() {
    if (as_of_ == 0) as_of_ = call_.api.store.overview().now;
    const auto deadline = std::chrono::steady_clock::now() + bulk_patience;
    search_.limit = action_.jobs_at_a_time;
    for (int seen = 0; !states_.empty() && seen < most_jobs_in_a_call && std::chrono::steady_clock::now() < deadline;) {
      search_.fields["state"] = states_.front();
      FoundJobs found = call_.api.operations.search(search_, bulk_patience / 2);
      for (const Job& job : found.jobs) take(job);
      seen += static_cast<int>(found.jobs.size());
      search_.after = std::move(found.next);
      if (search_.after.empty()) states_.erase(states_.begin());
    }
    return http::json_response({{"count", count_},
                                {"confirmed", confirmed_},
                                {"skipped", skipped_},
                                {"as_of", as_of_},
                                {"next", states_.empty() ? Json{} : Json(states_.front() + "." + search_.after)}});
  }

private:
  void go_on_from(const std::string& cursor) {
    const std::size_t dot = cursor.find('.');
    states_.erase(states_.begin(), std::ranges::find(states_, cursor.substr(0, dot)));
    search_.after = cursor.substr(dot + 1);
    if (states_.empty() || !(search_.after.empty() || is_search_cursor(search_.after)))
      refuse_query("after", "the `next` of an earlier call");
  }

  std::optional<Instant> stated_time(bool is_needed) const {
    const std::string text = query_value(call_.request, "as_of").value_or("");
    if (text.empty() && !is_needed) return std::nullopt;
    Instant time = 0;
    if (*std::from_chars(text.data(), text.data() + text.size(), time).ptr != '\0' || time <= 0)
      refuse_query("as_of", "that of the count, which the same call gives without confirm and after");
    return time;
  }

  /// A job that has arrived, ended or (if that is the filter) started since the count was no part of it.
  bool was_counted(const JobStatus& job) const {
    return std::max({job.created_at, job.ended_at, only_running_ ? job.granted_at : 0}) < as_of_;
  }

  void take(const Job& job) {
    if (!was_counted(job.status) || !action_.applies(call_, job)) return;
    try {
      if (!confirmed_ || action_.carry_out(call_, job)) ++count_;
    } catch (const Failure& failure) {
      const Error& error = failure.error();
      if (error.blame != Blame::request && error.code != errc::newer_record) throw;
      skipped_.push_back({{"id", job.status.id}, {"code", error.code}, {"message", error.message}});
    }
  }

  Call call_;
  const BulkAction& action_;
  JobSearch search_;
  std::vector<std::string> states_;  ///< Still to be gone through.
  bool only_running_ = false;
  bool confirmed_ = false;
  Instant as_of_ = 0;
  int count_ = 0;
  Json skipped_ = Json::array();
};

Answer act_in_bulk(const Call& call, const BulkAction& action) {
  return Deferred{SlowPool::files, [bulk = BulkCall{call, action}]() mutable { return bulk.answer(); }};
}

}  // namespace

Answer cancel_jobs(const Call& call) { return act_in_bulk(call, cancelling); }

Answer retry_jobs(const Call& call) { return act_in_bulk(call, retrying); }

}  // namespace backlot
