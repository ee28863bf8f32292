#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "actors/runtime/log.hpp"
#include "actors/worker/lora_shelf.hpp"
#include "storage/jobs/job_store.hpp"
#include "workers/group/protocol.hpp"
#include "workers/media/video/mp4_encoder.hpp"

/// What the three parts of a worker say to each other. A group owns the ranks and the group's fence. For each job it
/// starts an attempt, which owns the job's fence and a sink, and which outlives the render.
namespace backlot {

/// Which of a worker's pools carries out a call.
enum class Lane { heartbeat, store, objects };

using Clock = std::chrono::steady_clock;

struct WorkerSettings {
  std::chrono::milliseconds lease{10'000};
  std::filesystem::path scratch;
  LoraShelf loras;
  EncoderSettings encoder;
  double resume_point_seconds = 5;
  std::chrono::milliseconds stall_limit{600'000};  ///< For a step or a chunk of frames.
  std::chrono::milliseconds upload_limit{60'000};  ///< For retrying an upload.
  int sinks_per_group = 3;
};

/// Time has passed. It comes several times a lease.
struct Tick {};

/// The process is stopping. Finish or hand back what is in hand by the deadline.
struct StopBy {
  Clock::time_point deadline;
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

using SinkStored = Rendered;

struct SinkFailed {
  Error error;
};

// From an attempt or a group to whatever drives it.

struct LogLine {
  logging::Level level;
  std::string text;
};
/// It has nothing more to do.
struct Quit {};

}  // namespace backlot
