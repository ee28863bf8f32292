#include "scheduler/policy/fair_queue.hpp"

#include <algorithm>

namespace backlot {
namespace {

double reservation(const JobStatus& job) {
  return job.on_gpu ? gpu_seconds_left(job.work, {}, job.estimate) * job.group_size / job.allowance.weight : 0;
}

/// The stages that `after` has timed since `before`.
Cost newly_measured(const JobStatus* before, const JobStatus& after) {
  Cost measured = after.progress.measured;
  if (!before || before->attempts != after.attempts) return measured;
  if (before->progress.step == after.progress.step) measured.step = 0;
  if (before->progress.measured.decode > 0) measured.decode = 0;
  return measured;
}

}  // namespace

double group_seconds(const JobStatus& job, const Cost& cost) {
  return gpu_seconds_left(job.work, {.step = job.resume_point ? job.resume_point->step : 0}, cost);
}

void FairQueue::update(const JobStatus* before, const JobStatus& after, Instant now) {
  if (!before && after.held()) return;
  costs_.learn(after.work.rows, newly_measured(before, after));
  if (after.group_size > 0) group_size_ = after.group_size;
  if (!before && after.ended()) return;

  Tier& tier = tiers_[static_cast<int>(after.priority)];
  Share& share = join(tier, after.tenant);
  if (before) {
    Tier& old_tier = tiers_[static_cast<int>(before->priority)];  // An operator can change a job's priority.
    Share& old_share = join(old_tier, after.tenant);
    old_tier.waiting -= old_share.waiting.erase(before->sequence);
    old_share.reserved -= reservation(*before);
    old_share.settled += (after.gpu_seconds - before->gpu_seconds) / after.allowance.weight;
    --old_share.live_jobs;
    if (&old_tier != &tier && old_tier.waiting == 0) old_tier.passed_over_since.reset();
  }
  if (after.state == JobState::waiting) {
    share.waiting.emplace(after.sequence, &after);
    ++tier.waiting;
  }
  share.reserved += reservation(after);
  if (after.needs_group()) ++share.live_jobs;

  if (before && after.attempts > before->attempts) note_grant(after.priority, now);
  if (tier.waiting == 0) tier.passed_over_since.reset();
}

bool FairQueue::empty() const {
  return std::ranges::all_of(tiers_, [](const Tier& tier) { return tier.waiting == 0; });
}

std::vector<Backlog> FairQueue::backlogs() const {
  std::vector<Backlog> backlogs;
  for (const Tier& tier : tiers_) {
    for (const auto& [tenant, share] : tier.tenants) {
      if (share.waiting.empty()) continue;
      const JobStatus& first = *share.waiting.begin()->second;
      backlogs.push_back(
          {first.profile, first.priority, tenant, static_cast<int>(share.waiting.size()), first.created_at});
    }
  }
  return backlogs;
}

/// A tenant that was away starts level with the least served of those present: idleness earns no credit. With no one
/// present, all debts are forgotten.
FairQueue::Share& FairQueue::join(Tier& tier, const std::string& tenant) {
  if (const auto found = tier.tenants.find(tenant); found != tier.tenants.end() && found->second.live_jobs > 0) {
    return found->second;
  }
  std::optional<double> least;
  for (const auto& [name, other] : tier.tenants) {
    if (other.live_jobs > 0) least = std::min(other.settled, least.value_or(other.settled));
  }
  std::erase_if(tier.tenants, [&](const auto& entry) {
    return entry.second.live_jobs == 0 && (!least || entry.second.settled <= *least);
  });
  return tier.tenants.try_emplace(tenant, Share{.settled = least.value_or(0)}).first->second;
}

void FairQueue::note_grant(Priority priority, Instant now) {
  const int level = static_cast<int>(priority);
  tiers_[level].passed_over_since.reset();
  for (int lower = 0; lower < level; ++lower) {
    Tier& tier = tiers_[lower];
    if (tier.waiting > 0 && !tier.passed_over_since) tier.passed_over_since = now;
  }
}

FairQueue::Walk::Walk(const FairQueue& queue, Instant now) : queue_{queue} {
  for (std::size_t level = 0; level < lanes_.size(); ++level) {
    const Tier& tier = queue.tiers_[level];
    passed_over_ms_[level] = now - tier.passed_over_since.value_or(now);
    for (const auto& [name, share] : tier.tenants) {
      if (share.waiting.empty()) continue;
      lanes_[level].push_back({share.settled + share.reserved, share.waiting.begin(), share.waiting.end()});
    }
  }
}

std::optional<FairQueue::Turn> FairQueue::Walk::next() {
  int top = static_cast<int>(lanes_.size()) - 1;
  while (top >= 0 && lanes_[top].empty()) --top;
  if (top < 0) return std::nullopt;

  int level = 0;
  while (level < top && (lanes_[level].empty() || passed_over_ms_[level] < (top - level) * queue_.ageing_ms_)) ++level;
  passed_over_ms_[level] = 0;

  // On a tie the newer head goes first: it belongs to the tenant that has just arrived.
  std::vector<Lane>& lanes = lanes_[level];
  const auto lane = std::ranges::min_element(lanes, {}, [](const Lane& l) {
    return std::pair{l.used, -l.head->first};
  });
  const JobStatus* job = lane->head->second;
  lane->used +=
      group_seconds(*job, queue_.costs_.estimate(job->work.rows)) * queue_.group_size_ / job->allowance.weight;
  if (++lane->head == lane->end) lanes.erase(lane);
  return Turn{job, level < top, static_cast<Priority>(top)};
}

void FairQueue::Walk::skip_tenant(const std::string& tenant) {
  for (std::vector<Lane>& lanes : lanes_) {
    std::erase_if(lanes, [&](const Lane& lane) { return lane.head->second->tenant == tenant; });
  }
}

}  // namespace backlot
