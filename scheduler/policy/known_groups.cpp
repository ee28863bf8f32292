#include "scheduler/policy/known_groups.hpp"

#include <algorithm>
#include <iterator>

namespace backlot {
namespace {

constexpr std::size_t most_named = 100;

}  // namespace

GroupQuery KnownGroups::query() const {
  GroupQuery query;
  std::copy_n(doubted_.begin(), std::min(doubted_.size(), most_named), std::back_inserter(query.named));
  if (page_is_due()) query.page = pass_.page;
  return query;
}

bool KnownGroups::observe(GroupNews news, Instant now, bool after_silence) {
  now_ = now;
  fleet_size_ = news.fleet_size;
  const bool whole = news.is_whole();
  if (whole) {
    groups_.clear();
    doubted_.clear();
  }
  for (const std::string& id : news.named) {
    doubted_.erase(id);
    groups_.erase(id);
  }
  for (Group& group : news.groups) groups_.insert_or_assign(std::string{group.report.id}, std::move(group));

  if (!whole && after_silence) {
    pass_ = {.began_at = now, .hurried = true};
    return false;
  }
  if (whole || news.next_page == first_page) {
    // A group that the store has removed is on no page, and this is how it goes from here.
    if (!whole) std::erase_if(groups_, [&](const auto& entry) { return !entry.second.alive(now); });
    pass_ = {.began_at = now};
    return true;
  }
  pass_.page = news.next_page.value_or(pass_.page);
  pass_.groups_read += news.page_size;
  return false;
}

bool KnownGroups::page_is_due() const {
  return pass_.hurried || pass_.groups_read * period_ms_ < fleet_size_ * (now_ - pass_.began_at);
}

}  // namespace backlot
