#include "storage/jobs/listing.hpp"

#include <cstring>
#include <set>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

/// An id has the time at which it was made, by another host's clock and maybe long before its job was recorded. The two
/// are within a day of each other (scripts/record_video.lua), so ids say where to look and cards say what matches.
std::optional<std::string> id_near(std::optional<Instant> created_at, int days_later) {
  constexpr Instant day = 24 * 3600 * 1000;
  constexpr Instant latest = (Instant{1} << 56) / 1000;
  if (!created_at) return std::nullopt;
  return fmt::format("video_{:014x}", 1000 * std::clamp<Instant>(*created_at + days_later * day, 0, latest));
}

}  // namespace

bool JobFilter::admits(const std::string& id, const JobCard& card) const {
  const auto has_pair = [&](const auto& pair) {
    return std::ranges::any_of(card.metadata,
                               [&](const auto& own) { return own.first == pair.first && own.second == pair.second; });
  };
  const auto has_word = [&](const std::string& word) {
    return word == id || ::memmem(card.words.data(), card.words.size(), word.data(), word.size()) != nullptr;
  };
  return (profile.empty() || card.profile == profile || (!model.empty() && card.model == model)) &&
         (!created_from || card.created_at >= *created_from) &&
         (!created_before || card.created_at < *created_before) && std::ranges::all_of(metadata, has_pair) &&
         std::ranges::all_of(words, has_word);
}

JobListing::JobListing(ScriptRunner& scripts, std::string tenant, PageRequest wanted)
    : scripts_{scripts},
      tenant_{std::move(tenant)},
      wanted_{std::move(wanted)},
      fetched_{wanted_.after},
      sifted_{wanted_.after},
      reached_{wanted_.after} {}

JobListing::JobListing(ScriptRunner& scripts, std::string tenant, PageRequest wanted, JobFilter filter, JobCards& cards)
    : JobListing{scripts, std::move(tenant), std::move(wanted)} {
  filter_ = std::move(filter);
  if (filter_ != JobFilter{}) cards_ = &cards;
  const auto earliest = id_near(filter_.created_from, -1);
  const auto latest = id_near(filter_.created_before, 1);
  if (wanted_.ascending) fetched_ = std::max(fetched_, earliest);
  if (!wanted_.ascending && latest) fetched_ = std::min(fetched_.value_or(*latest), *latest);
  as_far_as_ = wanted_.ascending ? latest : earliest;
}

bool JobListing::read_until(std::chrono::steady_clock::time_point deadline) {
  const std::optional<std::string> start = reached_;
  while (!page_.more && !(to_read_.empty() && to_sift_.empty() && has_fetched_all_)) {
    if (reached_ != start && std::chrono::steady_clock::now() >= deadline) return false;
    if (!to_read_.empty()) {
      read_jobs();
    } else if (!to_sift_.empty()) {
      sift();
    } else if (takes_shortcut_) {
      fetch_candidates();
    } else {
      fetch_ids();
    }
    if (to_read_.empty()) reached_ = sifted_;
  }
  return true;
}

void JobListing::fetch_ids() {
  constexpr int fetches_before_shortcut = 2;
  constexpr int some = 300;
  constexpr int many = 1500;
  const bool wants_all = !cards_ && !wanted_.status;
  const int count = wants_all ? wanted_.limit + 1 : fetches_ < fetches_before_shortcut ? some : many;
  const Json slice = scripts_.run("list_ids", {{"tenant", tenant_},
                                               {"after", fetched_},
                                               {"ascending", wanted_.ascending},
                                               {"status", wanted_.status},
                                               {"as_far_as", as_far_as_},
                                               {"count", count}});
  read_field(slice, "ids", to_sift_);
  if (!to_sift_.empty()) fetched_ = to_sift_.back();
  has_fetched_all_ = std::ssize(to_sift_) < count;
  takes_shortcut_ = ++fetches_ >= fetches_before_shortcut && slice["has_shortcut"] == true;
}

/// Goes on among the jobs that may have the status, rather than through all that the tenant ever had.
void JobListing::fetch_candidates() {
  constexpr int enough_to_sift = 1500;
  Json args{{"tenant", tenant_},
            {"after", fetched_},
            {"ascending", wanted_.ascending},
            {"status", wanted_.status},
            {"limit", cards_ ? enough_to_sift : wanted_.limit}};
  std::set<std::string> ids;
  Json slice{{"cursor", "0"}};
  while (slice.contains("cursor")) {
    args["cursor"] = slice["cursor"];
    slice = scripts_.run("list_candidates", args);
    for (const Json& id : slice["ids"]) ids.insert(id.get<std::string>());
  }
  if (wanted_.ascending) to_sift_.assign(ids.upper_bound(*fetched_), ids.end());
  if (!wanted_.ascending) to_sift_.assign(std::reverse_iterator{ids.lower_bound(*fetched_)}, ids.rend());
  has_fetched_all_ = !slice.contains("last");
  if (has_fetched_all_) return;
  fetched_ = slice["last"].get<std::string>();
  to_sift_.erase(std::ranges::find(to_sift_, *fetched_) + 1, to_sift_.end());
}

void JobListing::sift() {
  // Few, if their cards may have to be read: a common word fills its page from the first of them.
  const auto end = to_sift_.begin() + std::min<std::ptrdiff_t>(cards_ ? 40 : 150, std::ssize(to_sift_));
  std::vector<std::string> ids{std::move_iterator{to_sift_.begin()}, std::move_iterator{end}};
  to_sift_.erase(to_sift_.begin(), end);
  sifted_ = ids.back();
  if (!cards_) {
    to_read_ = std::move(ids);
    return;
  }
  const auto cards = cards_->of(tenant_, ids);
  for (std::size_t index = 0; index < ids.size(); ++index) {
    if (cards[index] && filter_.admits(ids[index], *cards[index])) to_read_.push_back(std::move(ids[index]));
  }
}

void JobListing::read_jobs() {
  // A page that is full asks for no more jobs, and learns whether there are any.
  constexpr std::int64_t most_bytes = 4 << 20;
  const auto room = page_bytes_ < most_bytes ? wanted_.limit - std::ssize(page_.jobs) : 0;
  const Json slice = scripts_.run("list", {{"ids", to_read_}, {"status", wanted_.status}, {"limit", room}});
  for (const Json& job : slice["jobs"]) page_.jobs.push_back(job.get<Job>());
  page_.more = slice["more"];
  page_bytes_ += slice["bytes"].get<std::int64_t>();
  const auto read = slice["read"].get<std::ptrdiff_t>();
  if (read > 0) reached_ = to_read_[read - 1];
  to_read_.erase(to_read_.begin(), to_read_.begin() + read);
}

JobPage JobStore::list(const std::string& tenant, const PageRequest& page) {
  JobListing listing{scripts_, tenant, page};
  listing.read_until(std::chrono::steady_clock::time_point::max());
  return listing.page();
}

}  // namespace backlot
