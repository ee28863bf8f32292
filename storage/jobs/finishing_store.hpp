#pragma once

#include "storage/jobs/job_store.hpp"

namespace backlot {

/// What a finisher has put in the object store.
struct Finished {
  std::optional<StoredObject> video;  ///< A sequence's. Any other job has its own from its sink.
  std::vector<StoredObject> files;
  std::vector<Warning> warnings;
};

/// The jobs whose files are to be made from masters. It blocks and fails as JobStore does.
class FinishingStore {
public:
  explicit FinishingStore(ScriptRunner& scripts) : scripts_{scripts} {}

  /// The oldest job of the tenant whose turn it is, under a new lease. Unless `slow_too`, none that needs a slow
  /// encoder. A `host` that is drained gets none.
  std::optional<Job> claim(bool slow_too, const std::string& host = {});
  Verdict renew(const Lease& lease, int frames);
  /// The error's blame decides whether the job fails, or is tried again after about `delay`.
  Verdict release(const Lease& lease, const Error& error, std::chrono::milliseconds delay);
  Verdict publish(const Lease& lease, const Finished& finished);

private:
  ScriptRunner& scripts_;
};

}  // namespace backlot
