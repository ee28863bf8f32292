#include "api/fleet_view.hpp"

#include <algorithm>
#include <climits>

#include <fmt/core.h>

namespace backlot {

void FleetView::update(const Overview& overview) {
  std::map<std::string, GroupReport> roomiest;
  std::map<std::string, int> least_room;
  for (const Group& group : overview.groups) {
    if (!group.alive(overview.now) || !group.report.model || !group.expected_weights.empty()) continue;
    GroupReport& best = roomiest[group.report.profile];
    if (!best.model || best.model->max_rows < group.report.model->max_rows) best = group.report;
    int& least = least_room.try_emplace(group.report.profile, group.report.model->max_rows).first->second;
    least = std::min(least, group.report.model->max_rows);
  }
  const std::lock_guard lock{mutex_};
  // A group that has turned to another profile will load the same model when it turns back.
  for (const Group& group : overview.groups) {
    for (const auto& [profile, sizes] : group.report.input_sizes) {
      if (group.alive(overview.now) && group.expected_weights.empty()) input_sizes_[profile] = sizes;
    }
    const auto seen_here = [&](const auto& entry) { return entry.second.id == group.report.id; };
    if (group.alive(overview.now)) std::ranges::copy_if(roomiest_, std::inserter(roomiest, roomiest.end()), seen_here);
  }
  roomiest_ = std::move(roomiest);
  least_room_ = std::move(least_room);
}

void FleetView::update(Forecast forecast) {
  const std::lock_guard lock{mutex_};
  forecast_ = std::move(forecast);
}

Forecast FleetView::forecast() const {
  const std::lock_guard lock{mutex_};
  return forecast_;
}

Forecast::Place FleetView::place_of(const Job& job) const {
  const std::lock_guard lock{mutex_};
  return forecast_.place_of(job);
}

std::optional<GroupReport> FleetView::roomiest(const std::string& profile) const {
  const std::lock_guard lock{mutex_};
  const auto found = roomiest_.find(profile);
  return found == roomiest_.end() ? std::nullopt : std::optional{found->second};
}

std::optional<Capabilities> FleetView::model(const std::string& profile) const {
  const auto group = roomiest(profile);
  return group ? group->model : std::nullopt;
}

std::vector<ModelProfile> FleetView::refine(std::vector<ModelProfile> profiles) const {
  for (ModelProfile& profile : profiles) {
    if (const auto loaded = model(profile.name)) profile = profile.refined_by(*loaded);
    const std::lock_guard lock{mutex_};
    if (const auto stated = input_sizes_.find(profile.name); stated != input_sizes_.end())
      profile.input_sizes = stated->second;
  }
  return profiles;
}

std::shared_ptr<const Tokenizer> FleetView::tokenizer(const std::string& prefix) {
  if (const std::lock_guard lock{mutex_}; tokenizers_.contains(prefix)) return tokenizers_[prefix];
  const auto loaded =
      std::make_shared<const Tokenizer>(Tokenizer::read([&](const char* file) { return objects_.get(prefix + file); }));
  const std::lock_guard lock{mutex_};
  return tokenizers_[prefix] = loaded;
}

Work FleetView::work_of(const JobRequest& request) {
  const ModelFamily& family = family_named(request.family);
  const std::vector<std::string> texts = family.texts(request.spec);
  Work work = family.work(request.spec);
  // A token is at least a byte, so the tokenizer is loaded only for a request that is near some group's limit.
  for (const std::string& text : texts) work.prompt_rows += static_cast<int>(text.size());
  const auto group = roomiest(request.profile);
  if (!group || work.rows >= group->model->max_rows || work.fits(least_room(*group))) return work;

  work.prompt_rows = 0;
  if (group->tokenizer.empty()) return work;
  for (const std::string& text : texts)
    work.prompt_rows += static_cast<int>(tokenizer(group->tokenizer)->encode(text).size());
  return work;
}

int FleetView::least_room(const GroupReport& roomiest) const {
  const std::lock_guard lock{mutex_};
  const auto found = least_room_.find(roomiest.profile);
  const int room = found == least_room_.end() ? roomiest.model->max_rows : found->second;
  return max_rows_ > 0 ? std::min(room, max_rows_) : room;
}

Work FleetView::admit(const JobRequest& request) {
  const Work work = work_of(request);
  const std::optional<Capabilities> loaded = model(request.profile);
  const bool is_limited = max_rows_ > 0 && (!loaded || max_rows_ < loaded->max_rows);
  const int most = is_limited ? max_rows_ : loaded ? loaded->max_rows : INT_MAX;
  if (work.fits(most)) return work;

  const bool prompt_decides = work.rows < most;
  ClipSpec bare = request.spec;
  if (bare.has_references()) bare.inputs.clear();
  const int of_references = work.rows - family_named(request.family).work(bare).rows;
  const std::string remedy = of_references == 0
                                 ? "Ask for a smaller size, fewer seconds or a shorter prompt."
                                 : fmt::format(
                                       "Its references take {} of them. Send fewer, or shorter videos, set "
                                       "reference_resize_mode to match, or ask for a smaller size or fewer seconds.",
                                       of_references);
  throw Failure{
      Blame::request, errc::too_large,
      fmt::format("This clip needs {} rows, and {} {}. {}", work.rows + (prompt_decides ? work.prompt_rows : 0),
                  is_limited ? "this server allows" : "the workers have memory for", most, remedy),
      prompt_decides                     ? "prompt"
      : work.rows - of_references < most ? "references"
                                         : "size"};
}

}  // namespace backlot
