#pragma once

#include "actors/runtime/actor.hpp"
#include "actors/worker/messages.hpp"
#include "storage/jobs/job_store.hpp"
#include "storage/objects/object_store.hpp"
#include "workers/group/rank_group.hpp"

namespace backlot {

/// What the actors of a worker share.
struct Worker {
  JobStore* store;
  /// The same Redis, for renewals and reports. They have connections and threads of their own, so that no client's
  /// request, upload or wait for a replica can hold them up.
  JobStore* heartbeats;
  ObjectStore* objects;
  caf::actor heartbeat_pool;
  caf::actor store_pool;
  caf::actor object_pool;
  WorkerSettings settings;

  JobStore* store_for(Lane lane) const { return lane == Lane::heartbeat ? heartbeats : store; }
  const caf::actor& pool_for(Lane lane) const {
    if (lane == Lane::heartbeat) return heartbeat_pool;
    return lane == Lane::store ? store_pool : object_pool;
  }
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
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::rank::Tail)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::rank::Preview)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::rank::ChunkEncoded)
