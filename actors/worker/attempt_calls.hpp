#pragma once

#include <variant>

#include "actors/worker/messages.hpp"
#include "storage/jobs/job_store.hpp"
#include "storage/objects/object_store.hpp"

/// What an attempt needs done in Redis and the object store. Each may be repeated.
namespace backlot::attempt {

/// Gets the job's inputs and its LoRAs, and its resume point if that is whole.
struct Fetch {
  ClipSpec spec;
  LoraShelf shelf;
  std::optional<ResumePoint> resume_point;

  bool is_essential() const { return !spec.inputs.empty() || !spec.loras.empty(); }
};
struct Renew {
  Progress progress;
  int serial = 0;
};
struct SaveResumePoint {
  rank::ResumePointMade made;
  std::string key;
  std::string fingerprint;
  std::string older_key;  ///< Of the one that it replaces, if any.
};
struct SavePreview {
  rank::Preview preview;
  double seconds = 0;  ///< Of the clip.
};

/// Stores both, and ends the attempt with them.
struct Pause {
  SaveResumePoint resume_point;
  SavePreview preview;
  Progress progress;
};

struct Publish {
  SinkStored stored;
  Progress progress;
};
struct End {
  Error error;
  std::chrono::milliseconds rest{};
};
/// Removes a video, and what goes with it, that was never published. Only its writer can be sure of that, so the
/// janitor leaves it alone.
struct Withdraw {
  std::vector<std::string> keys;
};

using Call = std::variant<Fetch, Renew, SaveResumePoint, SavePreview, Pause, Publish, End, Withdraw>;

/// What came of a call.
struct Reply {
  Verdict verdict = Verdict::done;
  std::optional<Error> error;

  // Of a Fetch.
  Blob inputs;
  Blob resume;
  std::optional<Error> resume_error;
};

Lane lane_of(const Call& call);

/// Blocks, and throws Failures.
Reply carry_out(const Call& call, const Lease& lease, JobStore& store, ObjectStore& objects);

}  // namespace backlot::attempt
