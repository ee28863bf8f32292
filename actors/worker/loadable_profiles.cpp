#include "actors/worker/loadable_profiles.hpp"

#include <algorithm>
#include <utility>

namespace backlot {
namespace {

constexpr int max_doublings = 5;

}  // namespace

LoadableProfiles::LoadableProfiles(std::vector<ProfileLaunch> launches, std::size_t first, Clock::duration first_rest)
    : current_{first}, first_rest_{first_rest} {
  for (ProfileLaunch& launch : launches) entries_.push_back({.launch = std::move(launch)});
}

std::vector<std::string> LoadableProfiles::offered(Clock::time_point now) const {
  std::vector<std::string> profiles;
  for (const Entry& entry : entries_) {
    if (entry.offered(now)) profiles.push_back(entry.launch.profile);
  }
  return profiles;
}

std::map<std::string, Parameters> LoadableProfiles::input_sizes() const {
  std::map<std::string, Parameters> sizes;
  for (const Entry& entry : entries_) {
    if (!entry.launch.input_sizes.values.empty()) sizes[entry.launch.profile] = entry.launch.input_sizes;
  }
  return sizes;
}

bool LoadableProfiles::turn_to(const std::string& profile, Clock::time_point now) {
  for (std::size_t index = 0; index < entries_.size(); ++index) {
    const Entry& entry = entries_[index];
    if (entry.launch.profile == profile && entry.offered(now)) return std::exchange(current_, index) != index;
  }
  return false;
}

void LoadableProfiles::loaded(Clock::time_point now) {
  entries_[current_].failures = failures_in_a_row_ = 0;
  last_loaded_ = current_;
  for (Entry& entry : entries_) {
    if (entry.failures == 0 || entry.rested_at) continue;
    entry.rested_at = now + first_rest_ * (1 << std::min(entry.failures - 1, max_doublings));
  }
}

void LoadableProfiles::failed(const std::string& reason) {
  Entry& entry = entries_[current_];
  ++entry.failures;
  ++failures_in_a_row_;
  entry.reason = reason;
  entry.rested_at.reset();
  const bool can_go_back = last_loaded_ && entries_[*last_loaded_].failures == 0;
  current_ = can_go_back ? *last_loaded_ : (current_ + 1) % entries_.size();
}

std::string LoadableProfiles::troubles() const {
  std::string text;
  for (const Entry& entry : entries_) {
    if (entry.failures == 0) continue;
    if (entries_.size() > 1) text += (text.empty() ? "cannot load " : "; cannot load ") + entry.launch.profile + ": ";
    text += entry.reason;
  }
  return text;
}

}  // namespace backlot
