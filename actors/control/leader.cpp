#include "actors/control/leader.hpp"

namespace backlot {
namespace {

std::string job_of(const Grant& grant) { return grant.job; }
std::string job_of(const Reload& /*reload*/) { return {}; }
std::string job_of(const auto& about_lease) { return about_lease.lease.job; }

}  // namespace

bool Leader::campaign(std::chrono::milliseconds duration) {
  const std::optional<Term> term = store_.lead(name_, duration);
  if (!term) {
    reign_.reset();
  } else if (!reign_ || reign_->term != *term) {
    reign_.emplace(Reign{*term, Scheduler{policy_}});
  }
  return leading();
}

void Leader::resign() {
  if (!reign_) return;
  reign_.reset();
  store_.lead(name_, {});
}

std::vector<Proposal> Leader::plan() {
  if (!reign_) return {};
  Scheduler& scheduler = reign_->scheduler;
  try {
    for (bool more = true; more;) {
      Changes changes = store_.changes(scheduler.cursor());
      more = changes.more;
      scheduler.observe(std::move(changes));
    }
  } catch (const Failure&) {
    // The Redis that answers next may have lost writes, so nothing that is remembered can be trusted.
    scheduler = Scheduler{policy_};
    throw;
  }
  return scheduler.propose();
}

bool Leader::commit(const Proposal& proposal) {
  if (!reign_) return false;
  const Verdict verdict = store_.commit(reign_->term, proposal);
  if (verdict == Verdict::deposed) reign_.reset();
  if (verdict == Verdict::missing)
    reign_->scheduler.forget(std::visit([](const auto& p) { return job_of(p); }, proposal));
  return verdict == Verdict::done;
}

bool Leader::has_backlog() const { return reign_ && reign_->scheduler.has_backlog(); }

void Leader::announce_forecast() {
  if (reign_) store_.announce(reign_->scheduler.forecast());
}

}  // namespace backlot
