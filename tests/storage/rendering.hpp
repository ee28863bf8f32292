#pragma once

#include "storage/jobs/job_store.hpp"
#include "storage/objects/object_store.hpp"
#include "tests/support/catch.hpp"

namespace backlot::test {

/// Takes a waiting job through its first attempt, and publishes its video.
inline void render_job(JobStore& store, const std::string& id) {
  const GroupReport group{.id = "g", .profile = "h3", .state = GroupState::ready, .ranks = {{}}, .model = {{"m"}}};
  store.report_group(group, "", "");
  REQUIRE(store.commit(store.lead("s", std::chrono::seconds{10}).value(), Grant{id, 1, "g"}) == Verdict::done);
  const Lease lease = store.report_group(group, "", "").job.value().status.lease();
  REQUIRE(store.publish(lease, {{attempt_key(lease, "video.mp4")}}, {}) == Verdict::done);
}

}  // namespace backlot::test
