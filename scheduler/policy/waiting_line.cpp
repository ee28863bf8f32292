#include "scheduler/policy/waiting_line.hpp"

namespace backlot {

std::optional<FairQueue::Turn> WaitingLine::head(const TenantCounts& on_gpus) {
  for (;; head_.reset()) {
    if (!head_ && seen_++ < horizon) head_ = walk_.next();
    if (!head_) return std::nullopt;
    const JobStatus& job = *head_->job;
    const auto running = on_gpus.find(job.tenant);
    if (job.allowance.max_running > 0 && running != on_gpus.end() && running->second >= job.allowance.max_running) {
      walk_.skip_tenant(job.tenant);
    } else if (now_ >= job.not_before) {
      return head_;
    }
  }
}

}  // namespace backlot
