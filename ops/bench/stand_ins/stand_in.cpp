#include "ops/bench/stand_ins/stand_in.hpp"

#include <fmt/core.h>

#include "actors/runtime/cadence.hpp"
#include "scheduler/base/json.hpp"
#include "storage/objects/object_store.hpp"

namespace backlot::bench {
namespace {

using namespace std::chrono_literals;

// The proportions of a FastH3 clip, and the workers' default intervals.
constexpr double share_of_denoising = 0.65;
constexpr double share_for_upload = 0.04;
constexpr int frames_per_chunk = 17;
constexpr auto resume_point_interval = 5s;

const std::string digest(64, 'f');

Clock::duration part_of(Seconds length, double share) { return std::chrono::round<Clock::duration>(length * share); }

/// About as long as that of a group on real GPUs.
GroupReport report_of(int number) {
  const std::string host = fmt::format("gpu-host-{:05}", number);
  GroupReport report{.id = host + "-0f3a9c-g0",
                     .host = host,
                     .profile = "h3",
                     .state = GroupState::ready,
                     .model = Capabilities{.fingerprint = digest.substr(0, 16),
                                           .max_rows = 150'000,
                                           .weights = "stand-ins/no-model@" + digest.substr(0, 40),
                                           .precision = "fp8",
                                           .adapters = {{"stand-ins/no-adapter", digest}},
                                           .version = "0.1.0"},
                     .tokenizer = "tokenizers/0123456789abcdef/",
                     .profiles = {"h3"},
                     .room = {{"h3", 150'000}},
                     .load_ms = 30'000};
  report.features.insert({lora_feature, version_2_feature});
  for (int rank = 0; rank < 4; ++rank) {
    report.ranks.push_back(
        {10'000 + rank, fmt::format("cuda:{}", rank), "stand-in", {9LL << 30, 67LL << 30, 140LL << 30}});
  }
  for (int fact = 0; fact < 16; ++fact) report.setup[fmt::format("setup_fact_{}", fact)] = digest.substr(0, 48);
  return report;
}

/// What a worker's reporter publishes of its actors.
std::string census_of(const GroupReport& group) {
  Json status{{"version", 1}, {"process", {{"id", group.id}, {"role", "worker"}, {"host", group.host}}}};
  for (const char* role : {"store", "objects", "group", "attempt", "sink", "reporter"}) {
    status["actors"].push_back({{"id", status["actors"].size() + 1},
                                {"parent", 0},
                                {"role", role},
                                {"state", "idle"},
                                {"silent_seconds", 0},
                                {"backlog", 0},
                                {"messages", 123'456},
                                {"restarts", 0},
                                {"detail", ""},
                                {"job", digest.substr(0, 38)},
                                {"group", group.id}});
  }
  return fmt::format("census {} {}", group.id, to_text(status));
}

Progress progress_after(const Work& work, int step, int frames, Seconds length) {
  const bool decoded = frames >= work.frames;
  return {.stage = decoded             ? Stage::finalizing
                   : step < work.steps ? Stage::denoising
                                       : Stage::decoding,
          .step = step,
          .frames = std::min(frames, work.frames),
          .measured = {.step = step > 0 ? length.count() * share_of_denoising / work.steps : 0,
                       .decode = decoded ? length.count() * (1 - share_of_denoising) : 0}};
}

}  // namespace

StandIn::StandIn(JobStore& store, int number, Seconds job_length, Counts& counts)
    : store_{store},
      job_length_{job_length},
      counts_{counts},
      random_(number),
      report_{report_of(number)},
      hints_{store.scripts().primary(), group_channel(store.url(), report_.id),
             [this](std::string_view topic, std::string_view /*subject*/) {
               if (topic == "group") at(Clock::now(), [this] { report(); });
             }},
      thread_{[this](const std::stop_token& stop) { run(stop); }} {}

std::vector<Gap> StandIn::gaps() {
  const std::lock_guard lock{mutex_};
  return gaps_;
}

void StandIn::run(const std::stop_token& stop) {
  const auto some_time_soon = [&] { return Clock::now() + random_() % 1000 * 1ms; };
  every(cadence::tick(store_.lease()), some_time_soon(), [this] {
    if (Clock::now() >= next_report_at_) report();
  });
  every(cadence::census(store_.lease()), some_time_soon(), [this, census = census_of(report_)] {
    store_.scripts().call({"PUBLISH", hint_channel(store_.url()), census});
  });

  while (!stop.stop_requested()) {
    std::unique_lock lock{mutex_};
    const Clock::time_point next = agenda_.begin()->first;
    if (agenda_changed_.wait_until(lock, stop, next, [&] { return agenda_.begin()->first < next; })) continue;
    const Action action = std::move(agenda_.extract(agenda_.begin()).mapped());
    lock.unlock();
    try {
      action();
    } catch (const Failure&) {
      ++counts_.failed_calls;
    }
  }
}

void StandIn::at(Clock::time_point time, Action action) {
  const std::lock_guard lock{mutex_};
  agenda_.emplace(time, std::move(action));
  agenda_changed_.notify_one();
}

void StandIn::every(Clock::duration period, Clock::time_point first, const Action& action) {
  at(first, [this, period, action] {
    every(period, Clock::now() + period, action);
    action();
  });
}

void StandIn::report() {
  next_report_at_ = Clock::now() + cadence::silence(store_.lease());
  report_.state = holding_.empty() ? GroupState::ready : GroupState::busy;
  const GroupOrders orders = store_.report_group(report_, holding_, finished_);
  if (orders.job) take(orders.job->status, orders.fleet_size);
}

void StandIn::take(const JobStatus& job, int fleet_size) {
  const Clock::time_point start = Clock::now();
  const bool is_first = finished_.empty();
  if (const std::lock_guard lock{mutex_}; !is_first) gaps_.back().to = start;
  counts_.groups_started += is_first;
  ++counts_.jobs_taken;
  holding_ = job.fence;

  // First jobs of many lengths spread the groups out in time.
  const double stretch = std::uniform_real_distribution{is_first ? 0.5 : 0.9, is_first ? 1.5 : 1.1}(random_);
  const Clock::duration length = part_of(job_length_, stretch);
  at(start, [this] { report(); });
  plan_renewals(job, start, length, fleet_size);
  at(start + length, [this, free_at = start + length] { hand_off(free_at); });
  at(start + part_of(length, 1 + share_for_upload), [this, lease = job.lease(), work = job.work, length] {
    Progress progress = progress_after(work, work.steps, work.frames, length);
    progress.measured.finalize = Seconds{length}.count() * share_for_upload;
    const StoredObject video{.key = attempt_key(lease, "video.mp4"),
                             .bytes = 4 << 20,
                             .sha256 = fmt::format("{:f>64}", lease.job.substr(6))};
    note(store_.publish(lease, {video}, progress));
    ++counts_.jobs_published;
  });
}

/// One follows each step and each chunk of frames, as soon as the cadence allows. A long step has some between.
void StandIn::plan_renewals(const JobStatus& job, Clock::time_point start, Clock::duration length, int fleet_size) {
  const Lease lease = job.lease();
  Clock::time_point renewed_at = start;
  Progress known = progress_after(job.work, 0, 0, length);
  Clock::time_point known_at = start;
  Clock::time_point stage_began_at = start;
  int serial = 0;
  const auto renew = [&](Clock::time_point time) {
    at(renewed_at = time, [this, lease, known, number = ++serial] { note(store_.renew(lease, known, number)); });
  };
  bool has_news = true;
  const auto advance = [&](Clock::time_point time, int step, int frames) {
    while (true) {
      const Clock::duration longest = store_.lease() / 4;
      const Clock::duration soonest = std::min(cadence::progress(known_at - stage_began_at, fleet_size), longest);
      const Clock::time_point due = std::max(known_at, renewed_at + (has_news ? soonest : longest));
      if (due >= time) break;
      renew(due);
      has_news = false;
    }
    const Progress before = std::exchange(known, progress_after(job.work, step, frames, length));
    if (known.stage != before.stage) stage_began_at = time;
    known_at = time;
    has_news = true;
  };

  Clock::time_point saved_at = start;
  for (int step = 1; step <= job.work.steps; ++step) {
    const Clock::time_point time = start + part_of(length, share_of_denoising * step / job.work.steps);
    advance(time, step, 0);
    if (time - saved_at < resume_point_interval && step < job.work.steps) continue;
    const ResumePoint point{
        {.key = attempt_key(lease, fmt::format("step-{}.latents", step)), .bytes = 8 << 20, .sha256 = digest},
        step,
        report_.model->fingerprint};
    at(saved_at = time, [this, lease, point] { note(store_.record_resume_point(lease, point)); });
  }
  const int chunks = (job.work.frames + frames_per_chunk - 1) / frames_per_chunk;
  for (int chunk = 1; chunk <= chunks; ++chunk) {
    const double share = share_of_denoising + (1 - share_of_denoising) * chunk / chunks;
    advance(start + part_of(length, share), job.work.steps, chunk * frames_per_chunk);
  }
}

/// The gap begins when the job was due to end, so a stand-in that is late counts as idle.
void StandIn::hand_off(Clock::time_point free_at) {
  std::unique_lock lock{mutex_};
  gaps_.push_back({free_at});
  lock.unlock();
  finished_ = std::exchange(holding_, {});
  report();
}

void StandIn::note(Verdict verdict) { counts_.refusals += verdict == Verdict::stale; }

}  // namespace backlot::bench
