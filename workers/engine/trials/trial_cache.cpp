#include "workers/engine/trials/trial_cache.hpp"

#include <algorithm>
#include <fstream>

#include <fcntl.h>
#include <sys/file.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/descriptor.hpp"
#include "scheduler/base/json.hpp"

namespace backlot::tensor {

std::filesystem::path TrialCache::usual_folder() {
  for (const auto& [variable, below] :
       {std::pair{"XDG_CACHE_HOME", "backlot/kernels"}, {"HOME", ".cache/backlot/kernels"}}) {
    if (const char* folder = std::getenv(variable); folder && *folder) return std::filesystem::path{folder} / below;
  }
  return {};
}

std::string TrialCache::name_for(const Contest& contest) const {
  return name_of(contest.operation) + "-" + sha256_hex(to_text({gpu_, conditions_, contest})).substr(0, 32) + ".json";
}

std::optional<Standings> TrialCache::find(const Contest& contest) const try {
  const std::string name = name_for(contest);
  if (remembered_->contains(name)) return remembered_->at(name);
  if (folder_.empty()) return std::nullopt;
  const auto standings = Json::parse(std::ifstream{folder_ / name}).get<Standings>();
  if (!std::ranges::equal(standings, contest.candidates, {}, &KernelTrial::kernel)) return std::nullopt;
  return (*remembered_)[name] = standings;
} catch (const std::exception&) {
  return std::nullopt;
}

void TrialCache::keep(const Contest& contest, const Standings& standings) const {
  const auto any_is = [&](Verdict verdict) {
    return std::ranges::count(standings, verdict, &KernelTrial::verdict) > 0;
  };
  // If all were faulty, the GPU may have been, and it may recover.
  const bool all_faulty = !any_is(Verdict::right) && std::ranges::any_of(standings, &KernelTrial::is_faulty);
  if (any_is(Verdict::untried) || all_faulty) return;
  (*remembered_)[name_for(contest)] = standings;
  if (!folder_.empty()) std::ofstream{folder_ / name_for(contest)} << to_text(standings);
}

std::vector<Standings> TrialCache::find_or_hold(const std::vector<Contest>& contests, const Referee& referee) const {
  Descriptor turn;
  const bool has_all = std::ranges::all_of(contests, [&](const Contest& contest) { return find(contest).has_value(); });
  if (std::error_code unwritable; !has_all && !folder_.empty()) {
    std::filesystem::create_directories(folder_, unwritable);
    turn = Descriptor{::open((folder_ / (gpu_ + ".lock")).c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0666)};
    TEMP_FAILURE_RETRY(::flock(turn.get(), LOCK_EX));
  }

  std::vector<std::optional<Standings>> found;
  std::vector<Contest> missing;
  for (const Contest& contest : contests) {
    if (!found.emplace_back(find(contest))) missing.push_back(contest);
  }
  const std::vector<Standings> held = referee.hold(missing);
  for (std::size_t index = 0; index < held.size(); ++index) keep(missing[index], held[index]);

  std::vector<Standings> all;
  all.reserve(found.size());
  for (auto fresh = held.begin(); const auto& standings : found) all.push_back(standings ? *standings : *fresh++);
  return all;
}

}  // namespace backlot::tensor
