#include "storage/jobs/job_cards.hpp"

#include <fmt/format.h>

#include "scheduler/base/json.hpp"
#include "storage/jobs/job_text.hpp"
#include "storage/redis/script_runner.hpp"

namespace backlot {
namespace {

JobCard card_of(const Json& job) {
  const auto request = job.at("request").get<JobRequest>();
  const std::string text = searched_text(request);
  return {.created_at = job.at("status").at("created_at"),
          .profile = request.profile,
          .model = request.model,
          .metadata = {request.metadata.begin(), request.metadata.end()},
          .words = fmt::format("{}", fmt::join(distinct_words(text), " "))};
}

std::size_t bytes_of_card(const JobCard& card) {
  constexpr std::size_t upkeep = 200;  // Its id, its place in the map, and the allocator's rounding.
  std::size_t bytes = upkeep + sizeof card + card.profile.size() + card.model.size() + card.words.size();
  for (const auto& pair : card.metadata) bytes += sizeof pair + pair.first.size() + pair.second.size();
  return bytes;
}

}  // namespace

std::vector<std::shared_ptr<const JobCard>> JobCards::of(const std::string& tenant, std::span<const std::string> ids) {
  std::vector<std::shared_ptr<const JobCard>> cards = kept(tenant, ids);
  std::vector<std::size_t> lacking;
  for (std::size_t index = 0; index < ids.size(); ++index) {
    if (!cards[index]) lacking.push_back(index);
  }
  for (auto next = lacking.begin(); next != lacking.end();) {
    Json asked = Json::array();
    std::for_each(next, lacking.end(), [&](std::size_t index) { asked.push_back(ids[index]); });
    for (const Json& job : scripts_.run("list_cards", {{"ids", asked}})) {
      const std::size_t index = *next++;
      if (job.is_null()) continue;
      cards[index] = std::make_shared<const JobCard>(card_of(job));
      keep(tenant, ids[index], cards[index]);
    }
  }
  return cards;
}

std::vector<std::shared_ptr<const JobCard>> JobCards::kept(const std::string& tenant,
                                                           std::span<const std::string> ids) {
  std::vector<std::shared_ptr<const JobCard>> cards;
  const std::lock_guard lock{mutex_};
  const Drawer& drawer = drawers_[tenant];
  for (const std::string& id : ids) {
    const auto found = drawer.cards.find(id);
    cards.push_back(found == drawer.cards.end() ? nullptr : found->second);
  }
  return cards;
}

void JobCards::keep(const std::string& tenant, const std::string& id, const std::shared_ptr<const JobCard>& card) {
  const std::lock_guard lock{mutex_};
  Drawer& own = drawers_[tenant];
  if (!own.cards.emplace(id, card).second) return;
  const std::size_t added = bytes_of_card(*card);
  own.bytes += added;
  bytes_ += added;
  while (bytes_ > most_bytes_) {
    Drawer& fullest =
        std::ranges::max_element(drawers_, {}, [](const auto& each) { return each.second.bytes; })->second;
    const std::size_t freed = bytes_of_card(*fullest.cards.begin()->second);
    fullest.cards.erase(fullest.cards.begin());
    fullest.bytes -= freed;
    bytes_ -= freed;
  }
}

}  // namespace backlot
