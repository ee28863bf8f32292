#include "api/admin/actor_statuses.hpp"

#include "api/admin/routes.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::minutes time_to_forget{5};

}  // namespace

void ActorStatuses::hear(const std::string& hint) {
  const std::size_t space = std::min(hint.find(' '), hint.size());
  const std::string process = hint.substr(0, space);
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock{mutex_};
  if (process != own_.id) heard_[process] = {now, hint.substr(std::min(space + 1, hint.size()))};
  if (space + 1 >= hint.size()) heard_.erase(process);  // Its goodbye.
  if (now - tidied_at_ < std::chrono::seconds{1}) return;
  tidied_at_ = now;
  std::erase_if(heard_, [&](const auto& entry) { return now - entry.second.at > patience_ + time_to_forget; });
}

std::vector<ActorStatuses::Entry> ActorStatuses::entries() {
  std::unique_lock lock{mutex_};
  const std::map<std::string, Heard> others = heard_;
  lock.unlock();

  std::vector<Entry> entries{{process_status(own_, patience_)}};
  for (const auto& [process, heard] : others) {
    const Json status = Json::parse(heard.status, nullptr, false);
    if (!status.is_object() || status.value("version", 0) != ProcessStatus{}.version) continue;
    const std::chrono::duration<double> silence = Clock::now() - heard.at;
    Entry& entry = entries.emplace_back(Entry{status.get<ProcessStatus>(), silence.count(), silence > patience_});
    if (!entry.silent) continue;
    for (ActorReport& actor : entry.status.actors) {
      actor.state = ActorState::stuck;
      actor.silent_seconds += entry.silent_seconds;
    }
  }
  return entries;
}

Answer show_actors(const Call& call) {
  Json processes = Json::array();
  Json actors = Json::array();
  for (const auto& [status, silent_seconds, silent] : call.api.actor_statuses.entries()) {
    processes.push_back(status.process);
    processes.back().update({{"state", silent ? "silent" : "running"}, {"silent_seconds", rounded(silent_seconds)}});
    std::map<std::uint64_t, int> depths{{0, -1}};
    for (const ActorReport& actor : status.actors) {
      const int depth = depths[actor.parent] + 1;
      depths[actor.id] = depth;
      actors.push_back(actor);
      actors.back().update(
          {{"process", status.process.id}, {"depth", depth}, {"silent_seconds", rounded(actor.silent_seconds)}});
    }
  }
  return http::json_response({{"processes", processes}, {"data", actors}});
}

}  // namespace backlot
