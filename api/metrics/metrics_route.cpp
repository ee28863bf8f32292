#include "api/admin/routes.hpp"

namespace backlot {
namespace {

using Values = std::map<std::string, double>;

constexpr const char* priority_names[] = {"low", "normal", "high"};

/// A series that appears with its first event hides that event from increase().
Values with_zeros(Values values, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) values.try_emplace(std::string{name}, 0);
  return values;
}

std::pair<std::string, std::string> without_last_word(const std::string& words) {
  const std::size_t space = words.rfind(' ');
  return {words.substr(0, space), words.substr(space + 1)};
}

std::map<std::string, Histogram> histograms(Figures& figures, const char* name) {
  std::map<std::string, Histogram> all;
  for (const auto& [field, value] : figures.tallies[name]) {
    const auto [labels, bucket] = without_last_word(field);
    Histogram& histogram = all.try_emplace(labels, figures.bucket_seconds).first->second;
    (bucket == "sum" ? histogram.sum : histogram.buckets[std::stod(bucket)]) = value;
  }
  return all;
}

void expose_queue(Exposition& out, const ApiContext& api, const Overview& overview, const Forecast& forecast) {
  out.gauge("scheduler_up", "1 if a scheduler leads.").sample(!overview.leader.empty());
  out.gauge("queue_paused", "1 if an operator has paused the queue.").sample(overview.paused);
  out.gauge("queue_limit", "The most jobs that this node lets wait.").sample(api.settings.limits.max_jobs);
  out.gauge("jobs_waiting", "Jobs that wait for a group.").sample(overview.waiting);
  out.gauge("jobs_running", "Jobs that hold a lease.").sample(overview.running);

  struct Line {
    int waiting = 0;
    double longest = 0;
  };
  std::map<Exposition::Labels, Line> lines;
  const auto line_of = [&](const std::string& profile, const char* priority) -> Line& {
    return lines[{{"profile", profile}, {"priority", priority}}];
  };
  for (const ModelProfile& profile : api.settings.profiles) {
    for (const char* priority : priority_names) line_of(profile.name, priority);
  }
  for (const Backlog& backlog : forecast.backlogs) {
    Line& line = line_of(backlog.profile, priority_names[static_cast<int>(backlog.priority)]);
    line.waiting += backlog.waiting;
    line.longest = std::max(line.longest, seconds_between(backlog.oldest, overview.now));
  }
  out.gauge("queue_depth", "Waiting jobs, by the scheduler's count.");
  for (const auto& [labels, line] : lines) out.sample(line.waiting, labels);
  out.gauge("queue_longest_wait_seconds", "The age of the oldest waiting job.");
  for (const auto& [labels, line] : lines) out.sample(line.longest, labels);
}

void expose_jobs(Exposition& out, Figures& figures) {
  auto& tallies = figures.tallies;
  out.counter("jobs_accepted_total", "Jobs that were accepted.")
      .samples("priority", with_zeros(tallies["accepted"], {"low", "normal", "high"}));
  out.counter("jobs_ended_total", "Jobs that reached a final state.")
      .samples("state", with_zeros(tallies["ended"], {"succeeded", "failed", "cancelled"}));
  out.counter("retries_total", "Attempts that failed, and whose jobs were queued again.")
      .samples("code", with_zeros(tallies["retried"], {errc::rank_died.name(), errc::worker_lost.name()}));
  out.counter("handbacks_total", "Attempts that ended at no charge to their jobs.")
      .samples("code", with_zeros(tallies["handed_back"], {errc::preempted.name(), errc::worker_stopped.name()}));
  out.counter("leases_granted_total", "Attempts that began.").sample(tallies["leases"]["granted"]);
  out.counter("leases_expired_total", "Leases whose holders fell silent.").sample(tallies["leases"]["expired"]);

  out.histogram("job_wait_seconds", "From a job's acceptance to its first lease.");
  for (const auto& [priority, waits] : histograms(figures, "wait")) out.sample(waits, {{"priority", priority}});
  out.histogram("job_latency_seconds", "From a job's acceptance to its video.");
  for (const auto& [priority, times] : histograms(figures, "latency")) out.sample(times, {{"priority", priority}});
  out.histogram("stage_seconds", "Of the attempts that succeeded: a mean step, denoise, decode and finalize.");
  for (const auto& [labels, times] : histograms(figures, "stage")) {
    const auto [profile, stage] = without_last_word(labels);
    out.sample(times, {{"profile", profile}, {"stage", stage}});
  }

  double gpu_seconds = 0;
  for (const auto& [user, seconds] : tallies["gpu_seconds"]) gpu_seconds += seconds;
  out.counter("gpu_busy_seconds_total", "For which jobs held GPUs, summed over the GPUs.").sample(rounded(gpu_seconds));
}

/// The ids of groups and processes begin with their host's name, which only operators are told.
std::string shown_id(const std::string& id, const std::string& host, bool to_operator) {
  return to_operator || !id.starts_with(host + "-") ? id : id.substr(host.size() + 1);
}

void expose_groups(Exposition& out, const Overview& overview, bool to_operator) {
  const auto id_of = [&](const Group& group) { return shown_id(group.report.id, group.report.host, to_operator); };
  Values states = with_zeros({}, {"loading", "ready", "busy", "failed", "draining", "drained", "stopping",
                                  "quarantined", "mismatched", "lost"});
  std::size_t gpus = 0;
  for (const Group& group : overview.groups) {
    ++states[state_of(group, overview.now)];
    if (group.alive(overview.now)) gpus += group.report.ranks.size();
  }
  out.gauge("groups", "Worker groups.").samples("state", states);
  out.gauge("gpus", "Ranks that have their model loaded.").sample(gpus);
  out.counter("group_restarts_total", "Times that a group's ranks were started again.");
  for (const Group& group : overview.groups) out.sample(group.report.restarts, {{"group", id_of(group)}});

  const auto each_rank = [&](const char* name, const char* help, std::int64_t MemoryUse::*bytes) {
    out.gauge(name, help);
    for (const Group& group : overview.groups) {
      for (std::size_t rank = 0; rank < group.report.ranks.size(); ++rank) {
        const std::int64_t value = group.report.ranks[rank].memory.*bytes;
        if (value > 0) out.sample(value, {{"group", id_of(group)}, {"rank", std::to_string(rank)}});
      }
    }
  };
  each_rank("rank_resident_bytes", "A rank's host memory.", &MemoryUse::resident);
  each_rank("rank_gpu_used_bytes", "The memory in use on a rank's GPU.", &MemoryUse::gpu_used);
  each_rank("rank_gpu_size_bytes", "The memory that a rank's GPU has.", &MemoryUse::gpu_total);
}

void expose_webhooks(Exposition& out, Figures& figures) {
  out.counter("webhook_deliveries_total", "Tries, by the state that they left: pending will be tried again.")
      .samples("outcome", with_zeros(figures.tallies["deliveries"], {"delivered", "pending", "failed"}));
  out.gauge("webhooks_pending", "Webhooks that are neither delivered nor given up.").sample(figures.webhooks_pending);
  out.gauge("webhook_overdue_seconds", "How late the latest webhook's next try is.")
      .sample(figures.webhook_overdue_seconds);
}

void expose_tenants(Exposition& out, Figures& figures, const Forecast& forecast) {
  Values waiting;
  for (const Backlog& backlog : forecast.backlogs) waiting[backlog.tenant] += backlog.waiting;
  out.gauge("tenant_jobs_waiting", "A tenant's waiting jobs.").samples("tenant", waiting);
  Values used;
  for (const auto& [user, seconds] : figures.tallies["gpu_seconds"]) used[without_last_word(user).first] += seconds;
  for (auto& [tenant, seconds] : used) seconds = rounded(seconds);  // A fall in the last digit would pass for a reset.
  out.counter("tenant_gpu_seconds_total", "A tenant's use of GPUs.").samples("tenant", used);
}

void expose_actors(Exposition& out, ActorStatuses& actor_statuses, bool to_operator) {
  Values stuck;
  Values backlog;
  Values silent;
  for (const ActorStatuses::Entry& entry : actor_statuses.entries()) {
    const std::string process = shown_id(entry.status.process.id, entry.status.process.host, to_operator);
    silent[process] = entry.silent;
    if (entry.silent) continue;
    for (const ActorReport& actor : entry.status.actors) {
      stuck[process] += actor.state == ActorState::stuck;
      backlog[process] += actor.backlog;
    }
  }
  out.gauge("process_silent", "1 if a process has stopped reporting without a goodbye.").samples("process", silent);
  out.gauge("actors_stuck", "Actors that do not answer.").samples("process", stuck);
  out.gauge("actor_backlog", "Messages and tasks that wait for a process's actors.").samples("process", backlog);
}

void expose_replicas(Exposition& out, const RedisStanding& redis) {
  out.gauge("redis_replicas", "Replicas that follow the primary.").sample(redis.replicas);
  out.gauge("redis_confirming", "1 unless writes are refused because replicas do not confirm them.")
      .sample(redis.state != RedisStanding::State::unconfirmed);
}

std::optional<std::pair<Overview, Figures>> ask_redis(ApiContext& api) {
  try {
    return std::pair{api.store.overview(), api.operations.figures()};
  } catch (const Failure&) {
    return std::nullopt;
  }
}

}  // namespace

Answer show_metrics(const Call& call) {
  Exposition out;
  auto shared = ask_redis(call.api);
  out.gauge("redis_up", "1 if Redis's primary answered this node. Without it, only the node's own metrics follow.")
      .sample(shared.has_value());
  if (shared) {
    auto& [overview, figures] = *shared;
    expose_replicas(out, call.api.store.scripts().primary().standing());
    const Forecast forecast = current_forecast(call.api, overview.now);
    expose_queue(out, call.api, overview, forecast);
    expose_jobs(out, figures);
    expose_groups(out, overview, call.key.is_operator());
    expose_webhooks(out, figures);
    // The route needs no key, and who the tenants are is not for everyone.
    if (call.key.is_operator()) expose_tenants(out, figures, forecast);
  }
  expose_actors(out, call.api.actor_statuses, call.key.is_operator());
  call.api.traffic.expose(out);
  return http::Response{.headers = {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}, .body = out.text()};
}

}  // namespace backlot
