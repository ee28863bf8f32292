#include "api/fleet_view.hpp"

#include <algorithm>
#include <climits>

#include <fmt/core.h>

namespace backlot {
namespace {

/// An overview that seems older than this was not overtaken: Redis's clock has been set back.
constexpr Instant longest_delay_ms = 10'000;

}  // namespace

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
  if (overview.now < heard_at_ && heard_at_ - overview.now < longest_delay_ms) return;
  heard_at_ = overview.now;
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

QueueEstimate FleetView::queue_estimate() const {
  return [this](const JobStatus& job) {
    const std::lock_guard lock{mutex_};
    const auto found = forecast_.places.find(job.id);
    return found == forecast_.places.end() ? std::nullopt : found->second.seconds;
  };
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
  drop_repeated_names(profiles);
  return profiles;
}

int FleetView::tokens_in(std::string_view text, const ModelFamily& family, const GroupReport& group) {
  TokenCounter count;
  if (const std::lock_guard lock{mutex_}; tokenizers_.contains(group.tokenizer)) count = tokenizers_[group.tokenizer];
  if (!count) {
    count = token_counter(family.tokenizer, [&](const char* file) { return objects_.get(group.tokenizer + file); });
    const std::lock_guard lock{mutex_};
    tokenizers_[group.tokenizer] = count;
  }
  return count(text);
}

void FleetView::check_length(const JobRequest& request, const std::string& field, std::string_view text) {
  const ModelFamily& family = family_named(request.family);
  if (family.most_tokens == 0 || std::ssize(text) <= family.most_tokens) return;
  const auto group = roomiest(request.profile);
  const int tokens = group && !group->tokenizer.empty() ? tokens_in(text, family, *group) : 0;
  if (tokens <= family.most_tokens) return;
  throw Failure{
      Blame::request, errc::prompt_too_long,
      fmt::format("{} has {} tokens, and this model reads at most {}; shorten it", field, tokens, family.most_tokens),
      field};
}

Work FleetView::work_of(const JobRequest& request) {
  const ModelFamily& family = family_named(request.family);
  const std::vector<std::string> texts = family.texts(request.spec);
  const auto group = roomiest(request.profile);
  // The model's own defaults, such as its guidance, bear on the time too.
  ClipSpec spec = request.spec;
  if (group) spec.parameters = spec.parameters.over(group->model->parameters);
  Work work = family.work(spec);
  // A token is at least a byte, so the tokenizer is loaded only for a request that is near some group's limit.
  for (const std::string& text : texts) work.prompt_rows += static_cast<int>(text.size());
  if (!group || work.rows >= group->model->max_rows || work.fits(least_room(*group))) return work;

  work.prompt_rows = 0;
  if (group->tokenizer.empty()) return work;
  for (const std::string& text : texts) work.prompt_rows += tokens_in(text, family, *group);
  return work;
}

int FleetView::least_room(const GroupReport& roomiest) const {
  const std::lock_guard lock{mutex_};
  const auto found = least_room_.find(roomiest.profile);
  const int room = found == least_room_.end() ? roomiest.model->max_rows : found->second;
  return max_rows_ > 0 ? std::min(room, max_rows_) : room;
}

Work FleetView::admit(const JobRequest& request) {
  check_length(request, "prompt", request.spec.prompt);
  for (const Parameter& row : family_named(request.family).parameters) {
    if (row.type == Parameter::Type::text) check_length(request, row.name, request.spec.parameters.text(row.name));
  }
  const Work work = work_of(request);
  const std::optional<Capabilities> loaded = model(request.profile);
  const bool is_limited = max_rows_ > 0 && (!loaded || max_rows_ < loaded->max_rows);
  const int most = is_limited ? max_rows_ : loaded ? loaded->max_rows : INT_MAX;
  if (work.fits(most)) return work;

  const bool prompt_decides = work.rows < most;
  ClipSpec bare = request.spec;
  if (bare.has_references()) bare.inputs.clear();
  const int of_references = work.rows - family_named(request.family).work(bare).rows;
  const char* const plain_remedy = family_named(request.family).texts(bare).empty()
                                       ? "Ask for a smaller size or fewer seconds."
                                       : "Ask for a smaller size, fewer seconds or a shorter prompt.";
  const std::string remedy = of_references == 0
                                 ? plain_remedy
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
