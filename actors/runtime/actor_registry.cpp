#include "actors/runtime/actor_registry.hpp"

#include <map>

#include "actors/runtime/actor_activity.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON_ENUM(ActorState, "idle", "busy", "stuck")
BACKLOT_JSON(ActorReport, id, parent, role, state, silent_seconds, backlog, messages, restarts, detail, job, group)
BACKLOT_JSON(ProcessIdentity, id, role, host, pid, started_at)
BACKLOT_JSON(ProcessStatus, version, process, actors)

namespace {

using Members = std::map<caf::actor_id, std::shared_ptr<ActorActivity>>;

std::mutex members_mutex;
Members members;

ActorReport examine(ActorActivity& activity, Clock::duration patience) {
  const std::int64_t taken = activity.taken;
  std::unique_lock lock{activity.mutex};
  const Clock::time_point now = Clock::now();
  const Clock::duration silence = now - activity.asked_at.value_or(now);
  ActorReport report{.id = activity.id,
                     .parent = activity.parent,
                     .role = activity.role,
                     .silent_seconds = std::chrono::duration<double>{silence}.count(),
                     .backlog = std::max<std::int64_t>(0, activity.arrived - taken) + activity.details.waiting,
                     .messages = taken,
                     .restarts = activity.details.restarts,
                     .detail = activity.details.detail,
                     .job = activity.subject.job,
                     .group = activity.subject.group};
  if (activity.in_handler || report.backlog > 0) report.state = ActorState::busy;
  if (silence > patience + activity.allowance) report.state = ActorState::stuck;
  if (activity.asked_at) return report;

  activity.asked_at = now;
  lock.unlock();
  if (const auto actor = caf::actor_cast<caf::actor>(activity.address)) tell(actor, StatusProbe{});
  return report;
}

using Families = std::multimap<caf::actor_id, ActorReport>;

void add_descendants(const Families& families, caf::actor_id parent, std::vector<ActorReport>& ordered) {
  for (auto [child, end] = families.equal_range(parent); child != end; ++child) {
    ordered.push_back(child->second);
    add_descendants(families, child->second.id, ordered);
  }
}

}  // namespace

void ActorActivity::answer(ActorDetails new_details) {
  const std::lock_guard lock{mutex};
  asked_at.reset();
  details = std::move(new_details);
}

void register_actor(const std::shared_ptr<ActorActivity>& activity) {
  const std::lock_guard lock{members_mutex};
  members[activity->id] = activity;
}

void unregister_actor(const ActorActivity& activity) {
  const std::lock_guard lock{members_mutex};
  members.erase(activity.id);
}

ProcessStatus process_status(const ProcessIdentity& process, std::chrono::milliseconds patience) {
  std::unique_lock lock{members_mutex};
  const Members present = members;
  lock.unlock();

  Families families;
  for (const auto& [id, activity] : present) {
    ActorReport report = examine(*activity, patience);
    if (!present.contains(report.parent)) report.parent = 0;
    families.emplace(report.parent, report);
  }
  ProcessStatus status{.process = process};
  add_descendants(families, 0, status.actors);
  return status;
}

}  // namespace backlot
