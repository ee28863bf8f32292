#include "api/fleet_view.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "workers/contract/keyframes.hpp"

namespace backlot {

void FleetView::update(const Overview& overview) {
  std::map<std::string, GroupReport> roomiest;
  for (const Group& group : overview.groups) {
    if (!group.alive(overview.now) || !group.report.model || !group.expected_weights.empty()) continue;
    GroupReport& best = roomiest[group.report.profile];
    if (!best.model || best.model->max_rows < group.report.model->max_rows) best = group.report;
  }
  const std::lock_guard lock{mutex_};
  // A group that has turned to another profile will load the same model when it turns back.
  for (const Group& group : overview.groups) {
    const auto seen_here = [&](const auto& entry) { return entry.second.id == group.report.id; };
    if (group.alive(overview.now)) std::ranges::copy_if(roomiest_, std::inserter(roomiest, roomiest.end()), seen_here);
  }
  roomiest_ = std::move(roomiest);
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
    const auto loaded = model(profile.name);
    if (loaded) profile = profile.refined_by(*loaded);
    if (loaded && loaded->defaults) profile.prefer(*loaded->defaults);
  }
  return profiles;
}

std::shared_ptr<const Tokenizer> FleetView::tokenizer(const std::string& prefix) {
  if (const std::lock_guard lock{mutex_}; tokenizers_.contains(prefix)) return tokenizers_[prefix];
  const auto loaded =
      std::make_shared<const Tokenizer>(objects_.get(prefix + "vocab.json"), objects_.get(prefix + "merges.txt"),
                                        objects_.get(prefix + "tokenizer_config.json"));
  const std::lock_guard lock{mutex_};
  return tokenizers_[prefix] = loaded;
}

void FleetView::check_fits(const JobRequest& request) {
  const auto group = roomiest(request.profile);
  if (!group) return;
  const ClipSpec& spec = request.spec;
  const std::int64_t media_rows = spec.latents().media_rows() + keyframe_rows(spec);
  const std::int64_t room = group->model->max_rows - media_rows;
  std::vector<std::string> texts{spec.prompt};
  std::int64_t bytes = std::ssize(spec.prompt);
  for (std::size_t index = 0; index < spec.keyframes.size(); ++index) {
    bytes += std::ssize(texts.emplace_back(keyframe_label(index)));
  }

  // A token is at least a byte, so the tokenizer is loaded only for a request that is near the limit.
  std::int64_t tokens = 0;
  if (room > 0 && room < bytes && !group->tokenizer.empty()) {
    for (const std::string& text : texts) tokens += std::ssize(tokenizer(group->tokenizer)->encode(text));
  }
  if (room > 0 && tokens <= room) return;
  throw Failure{Blame::request, "too_large",
                fmt::format("This clip needs {} rows, and the workers have memory for {}. Ask for a smaller size, "
                            "fewer seconds or a shorter prompt.",
                            media_rows + tokens, group->model->max_rows),
                room > 0 ? "prompt" : "size"};
}

}  // namespace backlot
