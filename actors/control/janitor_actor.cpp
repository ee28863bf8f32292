#include "actors/control/janitor_actor.hpp"

#include <algorithm>
#include <map>

#include "actors/runtime/log.hpp"
#include "actors/runtime/removal.hpp"
#include "scheduler/base/json.hpp"
#include "storage/jobs/batch_store.hpp"
#include "storage/jobs/kept_objects.hpp"
#include "storage/jobs/packer.hpp"
#include "storage/objects/listed_part.hpp"
#include "storage/objects/object_names.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

constexpr int leases_between_searches = 360;  // An hour, by default.
constexpr int leases_before_packing = 60;     // Ten minutes.

constexpr std::size_t jobs_in_a_search = 20'000;  // The next goes on from there, whichever server makes it.

/// Longer than a submit can be under way, or a live session can last.
constexpr std::chrono::milliseconds orphan_age = std::chrono::days{7};

/// What the store has of one job.
struct Holding {
  std::vector<std::string> temporaries;
  std::vector<std::string> inputs;
  bool has_video = false;
  Instant modified = 0;
};

std::map<std::string, Holding> holdings(std::vector<ListedObject> objects) {
  std::map<std::string, Holding> by_job;
  for (ListedObject& object : objects) {
    const std::optional<OwnObject> own = recognise(object.key);
    if (!own) continue;
    Holding& holding = by_job[own->job];
    holding.modified = std::max(holding.modified, object.modified);
    if (own->kind == ObjectKind::video) {
      holding.has_video = true;
    } else {
      (own->kind == ObjectKind::input ? holding.inputs : holding.temporaries).push_back(std::move(object.key));
    }
  }
  return by_job;
}

class JanitorActor : public Actor {
public:
  JanitorActor(caf::actor_config& config, JobStore* store, ObjectStore* objects, Retention retention,
               const std::atomic<Custody>* custody)
      : Actor{config, "janitor"}, store_{*store}, objects_{*objects}, retention_{retention}, custody_{*custody} {}

private:
  caf::message_handler start() override {
    sweep();
    return {};
  }

  bool may_remove() const { return custody_ == Custody::held; }

  void sweep() {
    if (!may_remove()) return after(200ms, [this] { sweep(); });
    bool more = false;
    outage_.attempt([&] {
      const Sweep found = store_.sweep(retention_);
      const Clock::time_point deadline = Clock::now() + 1s;  // A store that hangs must not hold the actor for ever.
      for (const PendingCleanup& cleanup : found.cleanups) {
        if (may_remove() && Clock::now() < deadline) tidy(cleanup);
      }
      more = BatchStore{store_.scripts()}.tidy(retention_) || found.more;
      remove_doomed(Clock::now() + 1s);
      more = pack_jobs(Clock::now() + 200ms) || more;
      if (Clock::now() >= next_search_) {
        next_search_ = Clock::now() + leases_between_searches * store_.lease();
        remove_orphans();
      }
    });
    after(more ? 50ms : 1000ms, [this] { sweep(); });
  }

  void tidy(const PendingCleanup& cleanup) {
    try {
      cleanup.discarded.empty() ? remove_temporaries(objects_, cleanup.job)
                                : remove_job_objects(objects_, cleanup.job, cleanup.discarded);
    } catch (const Failure& failure) {
      logging::warning("{}: cannot be tidied, and will be tried again: {}", cleanup.job, failure.what());
      return store_.postpone_cleanup(cleanup);
    }
    store_.finish_cleanup(cleanup);
  }

  /// Whether it ran out of time.
  bool pack_jobs(Clock::time_point deadline) {
    while (pack_some_jobs(store_.scripts(), {.age = leases_before_packing * store_.lease()}) > 0) {
      if (Clock::now() >= deadline) return true;
    }
    return false;
  }

  void remove_doomed(Clock::time_point deadline) {
    const std::vector<std::string> doomed = doomed_objects(store_.scripts(), removed_);
    removed_.clear();
    for (const std::string& key : doomed) {
      if (!may_remove() || Clock::now() >= deadline) return;
      removals_.attempt([&] {
        remove_kept_object(objects_, key);
        removed_.push_back(key);
      });
    }
  }

  /// Finds what nothing marked as cleanup: the resume point of a writer that died, or the inputs of a submit that was
  /// never committed. It leaves every video, since one that Redis does not know may be one that a restore forgot.
  void remove_orphans() {
    const Instant cutoff = store_.overview().now - orphan_age.count();
    const std::string from = store_.scripts().run("store_search", Json::object())["place"];
    ListedPart part = list_part(objects_, "jobs/", from, jobs_in_a_search);
    for (const auto& [id, holding] : holdings(std::move(part.objects))) {
      const bool old = holding.modified < cutoff;
      const bool abandoned = old && !holding.has_video;
      if (!may_remove() || (holding.temporaries.empty() && !abandoned)) continue;
      try {
        const std::optional<Job> job = store_.find(std::nullopt, id).job;
        if (job ? job->status.ended() : old) remove_objects(objects_, holding.temporaries, "no attempt needs it");
        if (!job && abandoned) remove_objects(objects_, holding.inputs, "no job came of it");
      } catch (const Failure& failure) {
        if (is_redis_fault(failure.error().code)) throw;
        logging::warning("{}: cannot be tidied: {}", id, failure.what());
      }
    }
    if (part.next != from) store_.scripts().run("store_search", {{"next", part.next}});
  }

  JobStore& store_;
  ObjectStore& objects_;
  Retention retention_;
  const std::atomic<Custody>& custody_;
  Clock::time_point next_search_;
  std::vector<std::string> removed_;  ///< Since Redis was last told.
  Outage outage_{"janitor"};
  Outage removals_{"janitor"};
};

}  // namespace

void start_janitor(Supervisor& supervisor, JobStore& store, ObjectStore& objects, Retention retention,
                   const std::atomic<Custody>& custody) {
  supervisor.adopt(
      {.name = "janitor",
       .actor = supervisor.system().spawn<JanitorActor, caf::detached>(&store, &objects, retention, &custody)});
}

}  // namespace backlot
