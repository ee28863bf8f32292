#pragma once

#include <filesystem>

#include "actors/runtime/actor.hpp"
#include "storage/jobs/job_store.hpp"
#include "storage/objects/object_store.hpp"
#include "workers/group/rank_group.hpp"
#include "workers/media/video/mp4_encoder.hpp"

/// What the three actors of a worker share. A group actor owns the ranks and the group's fence. For each job it
/// starts an attempt actor, which owns the job's fence and a sink actor, and which outlives the render.
namespace backlot {

struct WorkerSettings {
  std::filesystem::path scratch;
  EncoderSettings encoder;
  double resume_point_seconds = 5;
  std::chrono::milliseconds stall_limit{600'000};  ///< For a step or a chunk of frames.
  std::chrono::milliseconds upload_limit{60'000};  ///< For retrying an upload.
  int sinks_per_group = 3;
};

struct Worker {
  JobStore* store;
  ObjectStore* objects;
  caf::actor store_pool;  ///< Apart from the other, so that no upload can delay a heartbeat.
  caf::actor object_pool;
  WorkerSettings settings;
};

// From an attempt to its group.

struct ToRanks {
  std::string fence;
  rank::Command command;
};

/// The object store has failed it.
struct StoreTrouble {};

// From a group to an attempt, beside the steps, resume points and media of rank 0.

/// The group has no more to do with the attempt.
struct LeftGroup {
  std::optional<Error> error;
};
struct RenewNow {};

// From a sink to its attempt, beside ChunkEncoded.

struct SinkStored {
  StoredObject video;
  std::optional<StoredObject> last_frame;
  std::vector<Warning> warnings;  ///< About the video.
};
struct SinkFailed {
  Error error;
};

}  // namespace backlot

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::GroupEvent)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::ToRanks)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::StoreTrouble)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::LeftGroup)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::RenewNow)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::SinkStored)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::SinkFailed)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::rank::StepFinished)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::rank::ResumePointMade)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::rank::Audio)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::rank::Frames)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::rank::LastFrame)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::rank::ChunkEncoded)
