#include "storage/jobs/group_records.hpp"

#include <chrono>
#include <map>
#include <set>

#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

/// The rule of expected_weights in library/groups.lua, which decides whether a grant stands.
std::string weights_expected_of(const GroupReport& report, const Json& record, const Json& weights) {
  if (!report.model || !weights.contains(report.profile)) return {};
  std::string served = weights[report.profile].at("fingerprint");
  std::map<std::string, std::string> outgoing;
  read_field(record, "outgoing", outgoing);
  const auto kept = outgoing.find(report.profile);
  const std::string& own = report.model->fingerprint;
  if (own == served || (kept != outgoing.end() && kept->second == own)) return {};
  return served;
}

}  // namespace

std::string take_details(Json& report) {
  Json details;
  for (const char* name : {"setup", "last_restarts"}) {
    details[name] = std::move(report.at(name));
    report.erase(name);
  }
  for (Json& rank : report.at("ranks")) {
    details["ranks"].push_back(rank);
    rank.erase("memory");
  }
  return to_text(details);
}

GroupNews read_fleet(const Json& fleet) {
  GroupNews news;
  read_field(fleet, "size", news.fleet_size);
  read_field(fleet, "next_page", news.next_page);
  read_field(fleet, "page_size", news.page_size);
  std::set<std::string> drained_hosts;
  read_field(fleet, "drained_hosts", drained_hosts);
  const Json& records = fleet.at("records");
  const Json& details = fleet.at("details");
  for (std::size_t index = 0; index < records.size(); ++index) {
    const Json& record = records[index];
    if (record.at("version") != fleet.at("version")) {
      --news.fleet_size;  // A later release's group is no part of this one's fleet, which could never be whole.
      continue;
    }
    Group& group = news.groups.emplace_back(record.get<Group>());
    if (index < details.size()) details[index].get_to(group.report);
    group.drained = group.drained || drained_hosts.contains(group.report.host);
    group.expected_weights = weights_expected_of(group.report, record, fleet.at("weights"));
  }
  return news;
}

std::vector<Group> SharedGroupList::as_of(Instant now, ScriptRunner& scripts) {
  const std::lock_guard lock{mutex_};
  // A reading counts from its end, so that those who waited for a slow one do not each begin another.
  const std::int64_t lease_ms = scripts.options().lease.count();
  const bool clock_was_set_back = read_at_ && now < *read_at_ - 3 * lease_ms;
  if (read_at_ && now < *read_at_ + lease_ms / 4 && !clock_was_set_back) return groups_;

  const auto began = std::chrono::steady_clock::now();
  std::map<std::string, Group> found;  // A group may be on two pages.
  std::string page = first_page;
  do {
    GroupNews news = read_fleet(scripts.run("group_page", {{"page", page}}));
    for (Group& group : news.groups) found.try_emplace(std::string{group.report.id}, std::move(group));
    page = news.next_page.value_or(first_page);
  } while (page != first_page);

  read_at_ = now + (std::chrono::steady_clock::now() - began) / std::chrono::milliseconds{1};
  groups_.clear();
  for (auto& [id, group] : found) groups_.push_back(std::move(group));
  return groups_;
}

}  // namespace backlot
