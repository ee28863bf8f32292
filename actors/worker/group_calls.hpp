#pragma once

#include <variant>

#include "actors/worker/messages.hpp"
#include "storage/jobs/job_store.hpp"
#include "storage/objects/object_store.hpp"

/// What a group needs done in Redis and the object store. Each may be repeated.
namespace backlot::group {

struct Report {
  GroupReport report;
  std::string holding;
  std::string finished;
  Clock::time_point sent_at;
};
/// Hands back a job that the group never began.
struct Decline {
  Lease lease;
  std::string reason;
  std::chrono::milliseconds rest{};
};
/// Writes, reads and removes an object.
struct ProbeStore {
  std::string key;
};
struct Leave {
  std::string id;
};

using Call = std::variant<Report, Decline, ProbeStore, Leave>;

Lane lane_of(const Call& call);

/// Blocks, and throws Failures. Only a Report has orders.
GroupOrders carry_out(const Call& call, JobStore& store, ObjectStore& objects);

}  // namespace backlot::group
