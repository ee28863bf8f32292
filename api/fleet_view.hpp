#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "actors/workflow/sequence.hpp"
#include "scheduler/models/family.hpp"
#include "storage/jobs/job_store.hpp"
#include "storage/objects/object_store.hpp"
#include "workers/text/token_counter.hpp"

namespace backlot {

/// What this API node last heard of the workers and from the scheduler, so that a request need not ask. It is a
/// second or so old. Any thread may use it.
class FleetView {
public:
  /// `max_rows` is the operator's limit on a clip, or 0.
  FleetView(ObjectStore& objects, int max_rows) : objects_{objects}, max_rows_{max_rows} {}

  /// Several threads read overviews, so one may arrive after a newer one. It is then ignored.
  void update(const Overview& overview);
  void update(Forecast forecast);

  Forecast forecast() const;
  Forecast::Place place_of(const Job& job) const;
  QueueEstimate queue_estimate() const;

  /// Of the roomiest group that serves the profile, if any has been seen to load it.
  std::optional<Capabilities> model(const std::string& profile) const;

  /// The profiles, with the defaults of the models that workers have loaded for them.
  std::vector<ModelProfile> refine(std::vector<ModelProfile> profiles) const;

  /// All that the clip takes. It may block, to fetch a tokenizer.
  Work work_of(const JobRequest& request);

  /// The same, but it throws a Failure for a clip that is over the limit, or that no group has room for.
  Work admit(const JobRequest& request);

  /// Throws a Failure if the request's model would not read all of the text. Until a group has loaded that model,
  /// only the job can tell. It may block too.
  void check_length(const JobRequest& request, const std::string& field, std::string_view text);

private:
  std::optional<GroupReport> roomiest(const std::string& profile) const;
  int least_room(const GroupReport& roomiest) const;
  int tokens_in(std::string_view text, const ModelFamily& family, const GroupReport& group);

  ObjectStore& objects_;
  int max_rows_;
  mutable std::mutex mutex_;
  Forecast forecast_;
  Instant heard_at_ = 0;
  std::map<std::string, GroupReport> roomiest_;
  std::map<std::string, int> least_room_;          ///< By profile, in rows.
  std::map<std::string, Parameters> input_sizes_;  ///< By profile, as any group last stated them.
  std::map<std::string, TokenCounter> tokenizers_;
};

}  // namespace backlot
