#include "storage/jobs/job_store.hpp"

#include "actors/control/leader.hpp"
#include "storage/jobs/invariants.hpp"
#include "storage/jobs/operations.hpp"
#include "storage/objects/object_names.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/redis/test_redis.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

const Error crash{Blame::group, errc::rank_died, "a rank died"};

struct Store {
  test::TestRedis redis;
  JobStore store = redis.store(10s);
  Term term = store.lead("scheduler", 100h).value();
  QueueLimits limits;

  ~Store() {
    for (const std::string& finding : audit(store, nullptr)) FAIL_CHECK(finding);
  }

  static NewJob new_job(const std::string& id, const std::string& tenant = "a") {
    return {
        .id = id,
        .request = {.tenant = tenant, .profile = "h3", .family = "h3", .spec = {"a ball", {64, 64}, 124, 4, INT64_MAX}},
        .work = {562, 4, 124}};
  }
  void submit(const std::string& id) { REQUIRE(store.submit(new_job(id), limits).verdict == Verdict::done); }
  JobStatus status(const std::string& id) { return store.find(std::nullopt, id).job.value().status; }

  std::optional<Job> report(const std::string& group, const std::string& finished = {},
                            const std::string& model = "m") {
    return store
        .report_group({.id = group, .profile = "h3", .state = GroupState::ready, .ranks = {{}, {}}, .model = {{model}}},
                      "", finished)
        .job;
  }
  Verdict grant(const std::string& job, const std::string& group) {
    return store.commit(term, Grant{.job = job, .attempt = status(job).attempts + 1, .group = group});
  }
  Lease start(const std::string& job, const std::string& group = "g", const std::string& model = "m") {
    report(group, "", model);
    REQUIRE(grant(job, group) == Verdict::done);
    return report(group, "", model).value().status.lease();
  }
  Verdict publish(const Lease& lease) { return store.publish(lease, {{attempt_key(lease, "video.mp4")}}, {}); }
};

TEST_CASE_METHOD(Store, "a take that other weights finish says that it is not its preview") {
  const std::string model = GENERATE("m", "other");
  NewJob job = new_job("j");
  job.request.pause_after_step = 1;
  store.submit(job, limits);
  const Lease first = start("j");
  REQUIRE(store.pause(first, {{"latents"}, 1, "m"}, {"preview", 1}, {}) == Verdict::done);
  CHECK(grant("j", "g") == Verdict::stale);

  store.resume("a", "j");
  store.forget_weights();
  const Lease second = start("j", "g", model);
  CHECK(status("j").resume_point.has_value() == (model == "m"));
  publish(second);
  CHECK(status("j").warnings.size() == (model == "m" ? 0 : 1));
}

TEST_CASE_METHOD(Store, "a request comes back exactly, and only to its tenant") {
  NewJob job = new_job("j");
  job.request.spec.prompt = std::string{"\"雨\"\0\\/\n", 9};
  job.request.spec.parameters.set("flow_shift", 0.1 + 0.2);
  job.request.metadata = {{"k", ""}};
  store.submit(job, limits);
  CHECK(store.find("a", "j").job.value().request == job.request);
  CHECK(store.find("b", "j").verdict == Verdict::missing);
  CHECK(store.cancel("b", "j").verdict == Verdict::missing);
  CHECK(store.remove("b", "j") == Verdict::missing);
  CHECK(store.list("b", {}).jobs.empty());
}

TEST_CASE_METHOD(Store, "an idempotency key belongs to a tenant, for as long as its job is kept") {
  const auto submit_keyed = [&](const std::string& id, const std::string& tenant) {
    NewJob job = new_job(id, tenant);
    job.idempotency_key = "key";
    return store.submit(job, limits).job.value().status.id;
  };
  CHECK(submit_keyed("1", "a") == "1");
  CHECK(submit_keyed("2", "a") == "1");
  CHECK(submit_keyed("3", "b") == "3");
  store.remove("a", "1");
  CHECK(submit_keyed("4", "a") == "4");
}

TEST_CASE_METHOD(Store, "the queue is bounded in bytes") {
  limits.max_bytes = 400;
  submit("1");
  CHECK(store.submit(new_job("2"), limits).verdict == Verdict::queue_full);
  store.cancel("a", "1");
  submit("2");
}

TEST_CASE_METHOD(Store, "a job and a group each take one lease at a time") {
  submit("1");
  submit("2");
  const Lease first = start("1");
  report("other");
  CHECK(grant("1", "other") == Verdict::stale);
  CHECK(grant("2", "g") == Verdict::stale);

  redis.advance(3000);
  report("g", first.fence);
  CHECK(status("1").gpu_seconds == 6);
  CHECK(grant("2", "g") == Verdict::done);
  CHECK(report("g", first.fence).value().status.id == "2");  // A late release does not free the next lease.
  CHECK(publish(first) == Verdict::done);
}

TEST_CASE_METHOD(Store, "a group that is told to reload is granted nothing, until it has done so or has given up") {
  GroupReport group{
      .id = "g", .profile = "h3", .state = GroupState::ready, .model = {{"m"}}, .profiles = {"h3", "fast"}};
  store.report_group(group, "", "");
  submit("j");
  CHECK(store.commit(term, Reload{"g", "h3", "unknown"}) == Verdict::stale);
  CHECK(store.commit(term, Reload{"g", "h3", "fast"}) == Verdict::done);
  CHECK(store.report_group(group, "", "").profile == "fast");
  CHECK(grant("j", "g") == Verdict::stale);

  group.profiles = {"h3"};
  CHECK(store.report_group(group, "", "").profile.empty());
  CHECK(grant("j", "g") == Verdict::done);
  group.profiles = {"h3", "fast"};
  store.report_group(group, "", "");
  CHECK(store.commit(term, Reload{"g", "h3", "fast"}) == Verdict::stale);
}

TEST_CASE_METHOD(Store, "a holder whose lease has ended can write nothing") {
  submit("j");
  const Lease old = start("j");
  redis.advance(9'999);
  CHECK(store.commit(term, Expire{old}) == Verdict::stale);
  redis.advance(1);
  CHECK(store.commit(term, Expire{old}) == Verdict::done);
  const Lease current = start("j", "other");

  CHECK(store.renew(old, {}, 1) == Verdict::stale);
  CHECK(store.record_resume_point(old, {}) == Verdict::stale);
  CHECK(store.end_attempt(old, crash) == Verdict::stale);
  CHECK(publish(old) == Verdict::stale);
  CHECK(publish(current) == Verdict::done);
  CHECK(publish(current) == Verdict::done);
  CHECK(publish(old) == Verdict::stale);
}

TEST_CASE_METHOD(Store, "a grant that was never fetched costs the job nothing") {
  submit("j");
  report("g");
  grant("j", "g");
  redis.advance(10'000);
  SECTION("expired") { store.commit(term, Expire{status("j").lease()}); }
  SECTION("the group left") { store.remove_group("g"); }
  CHECK(status("j").state == JobState::waiting);
  CHECK(status("j").charged == 0);
}

TEST_CASE_METHOD(Store, "cancel and publish: the first wins, and the reply says which") {
  submit("1");
  submit("2");
  const Lease cancelled = start("1");
  CHECK(store.cancel("a", "1").job.value().status.state == JobState::cancelled);
  CHECK(publish(cancelled) == Verdict::stale);
  publish(start("2"));
  CHECK(store.cancel("a", "2").job.value().status.state == JobState::succeeded);
}

TEST_CASE_METHOD(Store, "a resume point is resumed only by the model that made it") {
  submit("j");
  const Lease lease = start("j");
  store.record_resume_point(lease, {{"later"}, 3, "m"});
  store.record_resume_point(lease, {{"held up"}, 2, "m"});
  store.end_attempt(lease, crash);
  const Lease second = start("j", "like");
  CHECK(status("j").resume_point.value().object.key == "later");
  CHECK(status("j").progress.step == 3);

  store.end_attempt(second, crash);
  CHECK(grant("j", "like") == Verdict::stale);
  redis.advance(2000);
  store.forget_weights();
  start("j", "unlike", "another precision");
  CHECK(!status("j").resume_point);
}

TEST_CASE_METHOD(Store, "a resume point that the engine cannot read is dropped, and its job is not") {
  submit("j");
  const Lease lease = start("j");
  store.record_resume_point(lease, {{"key"}, 3, "m"});
  store.end_attempt(lease, {Blame::request, errc::bad_resume});
  CHECK((status("j").state == JobState::waiting && !status("j").resume_point));
}

TEST_CASE_METHOD(Store, "a group is quarantined for failing jobs that succeed elsewhere, not for a bad job") {
  const auto quarantined = [&] {
    return std::ranges::count_if(store.overview().groups,
                                 [&](const Group& g) { return g.quarantined_until > redis.now(); });
  };
  submit("poison");
  for (int attempt = 0; attempt < 3; ++attempt, redis.advance(2000)) store.end_attempt(start("poison", "bad"), crash);
  CHECK(status("poison").state == JobState::failed);
  for (const char* job : {"1", "2", "3"}) {
    CHECK(quarantined() == 0);
    submit(job);
    store.end_attempt(start(job, "bad"), crash);
    publish(start(job, "good"));
  }
  CHECK(quarantined() == 1);
}

TEST_CASE_METHOD(Store, "a deposed scheduler's writes are refused") {
  submit("j");
  const Lease lease = start("j");
  CHECK(!store.lead("standby", 1s));
  redis.advance(std::chrono::milliseconds{100h}.count());
  CHECK(store.lead("standby", 1s).value().number == term.number + 1);
  for (const Proposal& proposal : std::vector<Proposal>{Grant{"j"}, Expire{lease}, Preempt{lease}}) {
    CHECK(store.commit(term, proposal) == Verdict::deposed);
  }
}

TEST_CASE_METHOD(Store, "a new scheduler reads a long queue to its end before it decides") {
  for (int i = 0; i < 1200; ++i) submit(std::to_string(i));
  store.remove("a", "0");
  NewJob urgent = new_job("urgent");
  urgent.request.priority = Priority::high;
  store.submit(urgent, limits);
  report("g");
  Leader leader{store, "scheduler", {}};
  REQUIRE(leader.campaign(1s));
  CHECK(std::get<Grant>(leader.plan().at(0)).job == "urgent");
  store.remove("a", "urgent");
  CHECK(std::get<Grant>(leader.plan().at(0)).job == "1");
}

TEST_CASE_METHOD(Store, "a cleanup that arrives while the janitor works is not forgotten") {
  submit("j");
  const Lease zombie = start("j");
  store.cancel("a", "j");
  const PendingCleanup cleanup = store.sweep().cleanups.at(0);
  publish(zombie);
  store.finish_cleanup(cleanup);
  store.finish_cleanup(store.sweep().cleanups.at(0));
  CHECK(store.sweep().cleanups.empty());
}

TEST_CASE_METHOD(Store, "only a deletion or a retention gives a video to the janitor") {
  const auto discarded = [&](Retention retention) {
    std::set<std::string> jobs;
    for (const PendingCleanup& cleanup : store.sweep(retention).cleanups) {
      if (!cleanup.discarded.empty()) jobs.insert(cleanup.job);
      store.finish_cleanup(cleanup);
    }
    return jobs;
  };
  for (const char* job : {"deleted", "kept"}) {
    submit(job);
    publish(start(job));
  }
  publish({"forgotten", "1-1-a"});
  store.remove("a", "deleted");
  redis.advance(std::chrono::milliseconds{24h * 365}.count());
  CHECK(discarded({}) == std::set<std::string>{"deleted"});
  CHECK(discarded(24h * 366).empty());
  CHECK(discarded(24h * 365) == std::set<std::string>{"kept"});
}

TEST_CASE_METHOD(Store, "a job that was stored with its own end is kept until a retention applies") {
  submit("j");
  publish(start("j"));
  redis.call({"RENAME", "{backlot}:finished", "{backlot}:expiry"});
  redis.advance(1000);
  store.sweep();
  CHECK(store.find("a", "j").job);
  store.sweep(1s);
  CHECK(store.find("a", "j").verdict == Verdict::expired);
}

TEST_CASE_METHOD(Store, "an outage of the store fails no job, however many groups meet it") {
  const Error outage{Blame::dependency, errc::store_unavailable};
  submit("j");
  for (int group = 0; group < 20; ++group) store.end_attempt(start("j", std::to_string(group)), outage);
  for (int i = 0; i < 20; ++i) store.end_attempt(start("j", "0"), {Blame::dependency, errc::preempted});
  for (int relapse = 0; relapse < 4; ++relapse) {
    CHECK(status("j").state == JobState::waiting);
    store.end_attempt(start("j", "0"), outage);
  }
  CHECK(status("j").state == JobState::failed);
}

TEST_CASE_METHOD(Store, "a drain and a quarantine outlast a group's silence") {
  for (const char* job : {"1", "2", "3"}) {
    submit(job);
    store.end_attempt(start(job, "bad"), crash);
    publish(start(job, "good"));
  }
  Operations{store.scripts()}.act({"group.drain", "good"});
  redis.advance(45'000);
  store.sweep();
  REQUIRE(store.overview().groups.empty());

  report("good");
  report("bad");
  for (const Group& group : store.overview().groups) {
    CHECK(group.drained == (group.report.id == "good"));
    CHECK((group.quarantined_until > redis.now()) == (group.report.id == "bad"));
  }
}

TEST_CASE_METHOD(Store, "a group with other weights is granted nothing") {
  submit("j");
  report("right");
  report("wrong", "", "other");
  CHECK(grant("j", "wrong") == Verdict::stale);
  CHECK(grant("j", "right") == Verdict::done);
}

TEST_CASE_METHOD(Store, "a stand-in that loads first gives way to a real model, unless an operator chose it") {
  submit("j");
  report("stand-in", "", "null");
  report("real");
  CHECK(grant("j", "stand-in") == Verdict::stale);
  Operations{store.scripts()}.act({"group.roll-out", "stand-in"});
  report("real");
  CHECK(grant("j", "stand-in") == Verdict::done);
}

TEST_CASE_METHOD(Store, "a list by status reads past any number of other jobs") {
  for (int i = 1000; i < 1700; ++i) submit(std::to_string(i));
  for (const char* job : {"1000", "1400", "1699"}) store.cancel("a", job);
  const JobPage first = store.list("a", {.limit = 2, .status = "failed"});
  CHECK((first.more && first.jobs.at(1).status.id == "1400"));
  const JobPage rest = store.list("a", {.after = "1400", .status = "failed"});
  CHECK((!rest.more && rest.jobs.size() == 1));
}

TEST_CASE("every key that backlot writes for a job is recognised, and no other") {
  const Lease lease{new_job_id(), "12-3-0123456789abcdef"};
  const std::string session = job_prefix("session_0123456789abcdef01234567");
  const auto kind = [](const std::string& key) { return recognise(key).value().kind; };
  CHECK(kind(attempt_key(lease, "video.mp4")) == ObjectKind::video);
  CHECK(kind(attempt_key({lease.job, "0123456789abcdef"}, "video.mp4")) == ObjectKind::video);
  CHECK(kind(attempt_key(lease, "video.mp4.0123abcd.partial")) == ObjectKind::temporary);
  CHECK(kind(attempt_key(lease, "step-44.latents")) == ObjectKind::temporary);
  for (const std::string& key : {input_key(lease.job, InputRole::last_frame), source_key(lease.job),
                                 session + lease.job + ".rgb", session + lease.job + "-" + lease.fence + ".rgb"}) {
    CHECK(kind(key) == ObjectKind::input);
  }
  for (const std::string& key :
       {job_prefix(lease.job) + "video.mp4", job_prefix(lease.job) + "edit/source.mp4", source_key(lease.job) + ".bak",
        source_key("video_1"), "old/" + source_key(lease.job)}) {
    CHECK(!recognise(key));
  }
}

}  // namespace
}  // namespace backlot
