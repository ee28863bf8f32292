#include "tests/simulation/simulator.hpp"

#include <list>

#include <fmt/core.h>

#include "actors/control/leader.hpp"
#include "scheduler/base/json.hpp"
#include "storage/jobs/invariants.hpp"
#include "storage/jobs/operations.hpp"
#include "tests/simulation/replica.hpp"
#include "tests/simulation/workflows.hpp"

namespace backlot::test {
namespace {

constexpr int ticks_to_recover = 250;
constexpr std::int64_t hour_ms = 3'600'000;

/// A candidate for the lead, which can crash or fall asleep between any two proposals.
class SchedulerNode {
public:
  SchedulerNode(World& world, JobStore& store, std::string name)
      : world_{world}, store_{store}, name_{std::move(name)} {
    restart();
  }

  void act() {
    if (world_.tick < wakes_at_) return;
    if (pending_.empty()) {
      if (!leader_->campaign(simulated_lease / 2)) return;
      pending_ = world_.attempt([&] { return leader_->plan(); }).value_or(std::vector<Proposal>{});
    }
    for (; !pending_.empty(); pending_.erase(pending_.begin())) {
      if (world_.fault("scheduler paused", 60)) {
        wakes_at_ = world_.tick + world_.below(2 * lease_ticks);
        return;
      }
      world_.call([leader = leader_, proposal = pending_.front()] {
        leader->commit(proposal);
        return true;
      });
      if (world_.fault("scheduler crashed", 60)) return restart();
    }
  }

private:
  void restart() {
    name_ += "'";
    leader_ = std::make_shared<Leader>(store_, name_,
                                       SchedulingPolicy{.lease_ms = simulated_lease.count(), .ageing_ms = 5000});
    pending_.clear();
  }

  World& world_;
  JobStore& store_;
  std::string name_;
  std::shared_ptr<Leader> leader_;
  std::vector<Proposal> pending_;
  int wakes_at_ = 0;
};

/// Submit with retries, poll and cancel, and remember what they were told.
class Clients {
public:
  Clients(World& world, JobStore& store) : world_{world}, store_{store}, orders_(4 + world.below(8)) {
    for (Order& order : orders_) order.due = world.below(faulty_ticks * 2 / 3);
  }

  void act() {
    for (std::size_t number = 0; number < orders_.size(); ++number) {
      if (!orders_[number].seen && world_.tick >= orders_[number].due) submit(number);
    }
    Order& order = orders_[world_.below(static_cast<int>(orders_.size()))];
    if (!order.seen) return;
    if (world_.fault("priority changed", 150)) {
      const Action change{"job.priority", order.seen->id, std::array{"low", "normal", "high"}.at(world_.below(3))};
      world_.call([&store = store_, change] { return Operations{store.scripts()}.act(change); });
    }
    const bool cancel = world_.fault("cancel", 80);
    const auto answer = world_.call([&store = store_, cancel, job = *order.seen] {
      return cancel ? store.cancel(job.tenant, job.id) : store.find(job.tenant, job.id);
    });
    if (!answer) return;
    see(order, *answer);
    if (cancel) world_.require(order.seen->ended(), order.seen->id + ": it runs on after a cancel");
  }

  bool all_accepted() const {
    return std::ranges::all_of(orders_, [](const Order& order) { return order.seen.has_value(); });
  }

  void last_look() {
    for (Order& order : orders_) {
      if (order.seen) see(order, store_.find(order.seen->tenant, order.seen->id));
    }
    const Json stored = store_.dump()["jobs"];
    const auto is_ordered = [](const Json& job) { return job["status"].value("id", "").starts_with("job-"); };
    world_.require(std::count_if(stored.begin(), stored.end(), is_ordered) == std::ssize(orders_),
                   "there is not one job for each order");
  }

private:
  struct Order {
    int due = 0;
    std::optional<JobRequest> request;
    std::optional<JobStatus> seen;
    int failovers = 0;  ///< Before it was seen.
  };

  void submit(std::size_t number) {
    Order& order = orders_[number];
    if (!order.request) {
      order.request = {
          .tenant = std::to_string(world_.below(3)),
          .profile = world_.profiles[number % world_.profiles.size()],
          .priority = static_cast<Priority>(world_.below(3)),
          .spec = {world_.fault("poison job", 60) ? "poison" : "a ball", {64, 64}, 124, 1 + world_.below(8)}};
    }
    // A retry may reach another API node, which makes up another id.
    const NewJob job{fmt::format("job-{}-{}", number, world_.tick),
                     *order.request,
                     {100, order.request->spec.steps, order.request->spec.frames},
                     std::to_string(number),
                     "digest",
                     {.max_running = static_cast<int>(number % 3)},
                     number % 2 == 0 ? std::optional<WebhookTarget>{{"http://receiver"}} : std::nullopt};
    const auto answer = world_.call([&store = store_, job] { return store.submit(job, {.max_jobs = 4}); });
    if (answer && answer->job) order.seen = answer->job->status;
    order.failovers = world_.failovers;
    if (answer && answer->verdict == Verdict::queue_full) ++world_.result.counts["queue full"];
  }

  void see(Order& order, const JobAnswer& answer) {
    const JobStatus& before = *order.seen;
    world_.require(answer.job.has_value(), before.id + ": an acknowledged job is lost");
    if (!answer.job) return;
    const JobStatus& now = answer.job->status;
    const bool same_attempt = now.state == JobState::running && now.fence == before.fence;
    const bool less_done = now.attempts < before.attempts || (same_attempt && now.progress.step < before.progress.step);
    const bool failed_over = std::exchange(order.failovers, world_.failovers) != world_.failovers;
    world_.require(!less_done || failed_over, before.id + ": a client saw it go backwards");
    world_.require(!before.ended() || (now.state == before.state && now.video == before.video),
                   before.id + ": an end that a client saw was undone");
    order.seen = now;
  }

  World& world_;
  JobStore& store_;
  std::vector<Order> orders_;
};

}  // namespace

SimulationResult simulate(TestRedis& redis, JobStore& store, std::uint64_t seed) {
  redis.reset();
  World world{seed};
  Replica replica{world, redis};
  Clients clients{world, store};
  std::vector<SchedulerNode> schedulers{{world, store, "s0"}, {world, store, "s1"}};
  MemoryStore objects{world};
  std::list<WorkerHost> workers;
  for (int i = 0, count = 1 + world.below(3); i < count; ++i) {
    workers.emplace_back(world, store, objects, fmt::format("g{}", i), i == 1 && world.fault("broken group", 300));
  }

  std::optional<WorkflowClient> studio;
  std::list<WorkflowNode> nodes;
  if (seed % 2 == 1) {
    studio.emplace(world, store);
    for (int i = 0; i < 2; ++i) nodes.emplace_back(world, store, objects);
  }
  std::int64_t clock_behind = 0;
  for (bool at_rest = false; !at_rest && world.tick < faulty_ticks + ticks_to_recover; ++world.tick) {
    std::int64_t elapsed = tick_ms;
    if (world.fault("clock stepped forward", 5)) elapsed += hour_ms;
    if (world.fault("clock stepped back", 5)) {
      elapsed -= hour_ms;
      clock_behind += hour_ms;
    }
    if (!world.faulty()) elapsed += std::exchange(clock_behind, 0);  // Or leases would end an hour late.
    if (world.fault("Redis away", 10)) elapsed += 3 * simulated_lease.count();
    redis.advance(elapsed);

    world.deliver_delayed();
    replica.act();
    const auto operate = [&](const char* action) {
      world.attempt([&] { return Operations{store.scripts()}.act({action}); });
    };
    if (world.fault("queue paused", 20)) operate("queue.pause");
    if (world.tick == faulty_ticks || world.fault("queue resumed", 200)) operate("queue.resume");
    clients.act();
    if (studio) studio->act();
    for (WorkflowNode& node : nodes) node.act();
    for (SchedulerNode& scheduler : schedulers) scheduler.act();
    for (WorkerHost& worker : workers) worker.act();

    if (world.faulty() || !world.quiet() || !clients.all_accepted() || !std::ranges::all_of(workers, &WorkerHost::idle))
      continue;
    store.sweep();
    const Overview overview = store.overview();
    at_rest = overview.waiting + overview.running + overview.held == 0 && (!studio || studio->is_done()) &&
              std::ranges::none_of(overview.groups, [](const Group& group) { return group.lease.has_value(); });
    for (const Group& group : overview.groups)
      world.result.counts["quarantined"] += at_rest && group.quarantined_until > 0;
  }
  world.require(world.tick < faulty_ticks + ticks_to_recover, "the work did not come to an end");

  clients.last_look();
  if (studio) studio->last_look();
  const Json all_jobs = store.dump()["jobs"];
  for (const Json& stored : all_jobs) {
    const JobStatus job = stored["status"];
    std::set<std::string> publishers;
    for (WorkerHost& worker : workers) publishers.merge(worker.published[job.id]);
    std::set<std::string> finishers;
    for (WorkflowNode& node : nodes) finishers.merge(node.published[job.id]);
    const bool was_stored = job.video || stored["status"].contains("draft");
    world.require(publishers.size() <= (was_stored ? 1U : 0U) && finishers.size() <= (job.video ? 1U : 0U),
                  job.id + ": more were told that they published than did");
    world.require(!job.video || objects.has(job.video->key), job.id + ": its video was removed");
    const std::vector<JobEvent> history = stored["history"];
    for (const JobEvent& event : history)
      ++world.result.counts[event.error ? fmt::format("{}: {}", event.type, event.error->code.name()) : event.type];
    world.result.trace += to_text(history);
  }
  for (const std::string& finding : audit(store, nullptr)) world.require(false, finding);
  return world.result;
}

}  // namespace backlot::test
