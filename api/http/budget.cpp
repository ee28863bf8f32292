#include "api/http/budget.hpp"

#include <utility>

namespace backlot::http {

Budget::Share::Share(Share&& other) noexcept
    : budget_{other.budget_}, tenant_{std::move(other.tenant_)}, amount_{std::exchange(other.amount_, 0)} {}

bool Budget::Share::resize(std::int64_t amount) {
  const std::int64_t growth = amount - amount_;
  if (growth == 0) return true;
  const std::lock_guard lock{budget_.mutex_};
  std::int64_t& held = budget_.by_tenant_[tenant_];
  const std::int64_t left_by_others = budget_.total_ - (budget_.used_ - held);
  const bool fits = growth < 0 || held + growth <= (tenant_.empty() ? left_by_others / 8 : left_by_others * 3 / 4);
  if (fits) {
    held += growth;
    budget_.used_ += growth;
    amount_ = amount;
  }
  if (held == 0) budget_.by_tenant_.erase(tenant_);
  return fits;
}

}  // namespace backlot::http
