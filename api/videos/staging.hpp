#pragma once

#include "api/context.hpp"
#include "api/request/submission.hpp"
#include "storage/objects/local_copy.hpp"
#include "workers/media/image/image.hpp"

namespace backlot {

/// A job's inputs, between their decoding and the object store. Nothing is stored until the job is known to be sound.
class StagedInputs {
public:
  /// Fetches, decodes and fits what the submission names, and lists it in the submission's request, under the job's
  /// id. It blocks, and throws Failures.
  StagedInputs(const Call& call, Submission& submission, const std::string& job);

  /// Returns the keys. A worker may ask for them as soon as the job exists.
  std::vector<std::string> store(ObjectStore& objects, const JobRequest& request) const;

private:
  std::vector<Image> images_;
  std::vector<Content> references_;
  std::optional<LocalCopy> earlier_video_;
};

}  // namespace backlot
