#include "actors/control/leader.hpp"

namespace backlot {
namespace {

constexpr int reads_per_renewal = 10;

std::string job_of(const Grant& grant) { return grant.job; }
std::string job_of(const Reload& /*reload*/) { return {}; }
std::string job_of(const auto& about_lease) { return about_lease.lease.job; }

}  // namespace

bool Leader::campaign(std::chrono::milliseconds duration) {
  term_length_ = duration;
  const std::optional<Term> term = store_.lead(name_, duration);
  if (!term) {
    reign_.reset();
  } else if (!reign_ || reign_->term != *term) {
    reign_.emplace(Reign{*term, Scheduler{policy_}, store_.scripts().primary().number()});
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
    for (int reads = 1;; ++reads) {
      Changes changes = store_.changes(scheduler.cursor(), scheduler.group_query());
      if (const std::int64_t primary = store_.scripts().primary().number(); primary != reign_->primary) {
        // Its count of changes may have gone back, and passed the cursor again since.
        reign_->primary = primary;
        scheduler = Scheduler{policy_};
        continue;
      }
      scheduler.observe(std::move(changes));
      if (scheduler.caught_up()) break;
      // A long queue can take more than a term to read. A standby would then take over, and fare no better.
      if (reads % reads_per_renewal == 0 && store_.lead(name_, term_length_) != reign_->term) {
        reign_.reset();
        return {};
      }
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
  heed(proposal, verdict);
  return verdict == Verdict::done;
}

void Leader::commit(std::span<const Grant> grants) {
  if (!reign_) return;
  const std::vector<Verdict> verdicts = store_.grant(reign_->term, grants);
  for (std::size_t index = 0; index < grants.size() && reign_; ++index) heed(grants[index], verdicts[index]);
}

void Leader::heed(const Proposal& proposal, Verdict verdict) {
  if (verdict == Verdict::deposed) return reign_.reset();
  if (const auto* grant = std::get_if<Grant>(&proposal)) doubt(grant->group);
  if (const auto* reload = std::get_if<Reload>(&proposal)) doubt(reload->group);
  if (verdict == Verdict::missing)
    reign_->scheduler.forget(std::visit([](const auto& p) { return job_of(p); }, proposal));
}

void Leader::doubt(const std::string& group) {
  if (reign_) reign_->scheduler.doubt(group);
}

std::size_t Leader::fleet_size() const { return reign_ ? reign_->scheduler.fleet_size() : 0; }

bool Leader::has_backlog() const { return reign_ && reign_->scheduler.has_backlog(); }

void Leader::announce_forecast() {
  if (reign_) store_.announce(reign_->scheduler.forecast());
}

}  // namespace backlot
