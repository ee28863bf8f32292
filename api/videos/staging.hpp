#pragma once

#include "api/context.hpp"
#include "api/request/submission.hpp"

namespace backlot {

/// A job's inputs, between their decoding and the object store. Nothing is stored until the job is known to be sound.
class StagedInputs {
public:
  /// Fetches, decodes and fits what the submission names, and lists it in the submission's request, with no keys yet.
  /// It blocks, and throws Failures.
  StagedInputs(const Call& call, Submission& submission);

  /// Stores them as the job's own, and returns the keys. A worker may ask for them as soon as the job exists.
  std::vector<std::string> store(ObjectStore& objects, NewJob& job) const;

  /// Has `keep` store each, and names that in the request.
  void store(JobRequest& request, const std::function<StoredObject(const Content&)>& keep) const;

private:
  std::vector<Content> inputs_;  ///< In the spec's order.
  std::optional<Content> earlier_video_;
};

}  // namespace backlot
