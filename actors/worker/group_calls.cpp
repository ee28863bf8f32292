#include "actors/worker/group_calls.hpp"

namespace backlot::group {
namespace {

/// About a video's worth, since a store that is nearly full still takes a small object.
constexpr std::size_t probe_bytes = 16 << 20;

}  // namespace

Lane lane_of(const Call& call) {
  if (std::holds_alternative<Report>(call)) return Lane::heartbeat;
  return std::holds_alternative<ProbeStore>(call) ? Lane::objects : Lane::store;
}

GroupOrders carry_out(const Call& call, JobStore& store, ObjectStore& objects) {
  if (const auto* const report = std::get_if<Report>(&call)) {
    return store.report_group(report->report, report->holding, report->finished);
  }
  if (const auto* const decline = std::get_if<Decline>(&call)) {
    store.end_attempt(decline->lease, {Blame::dependency, errc::not_delivered, decline->reason}, decline->rest);
  }
  if (const auto* const probe = std::get_if<ProbeStore>(&call)) {
    objects.put(probe->key, std::string(probe_bytes, '\0'));
    objects.get(probe->key);
    objects.remove(probe->key);
  }
  if (const auto* const leave = std::get_if<Leave>(&call)) store.remove_group(leave->id);
  return {};
}

}  // namespace backlot::group
