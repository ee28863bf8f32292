#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "workers/group/rank_group.hpp"

namespace backlot {

/// What a group needs to load one profile.
struct ProfileLaunch {
  std::string profile;
  std::string tokenizer;  ///< The prefix of its files in the object store.
  RankGroupOptions ranks;
  Features features;
  Parameters input_sizes;
  bool takes_references = false;

  /// The two are the halves of one model, so ranks that have either can keep its shared parts.
  bool is_other_half_of(const ProfileLaunch& other) const {
    const auto model = [](const EngineOptions& engine) {
      return std::tie(engine.family, engine.model, engine.revision);
    };
    return takes_references != other.takes_references && model(ranks.engine) == model(other.ranks.engine);
  }
};

/// The profiles that a group can load, and which of them it is on. One that fails to load is left alone for a time that
/// doubles with each failure, so that it cannot keep the group from the others.
class LoadableProfiles {
public:
  using Clock = std::chrono::steady_clock;

  LoadableProfiles(std::vector<ProfileLaunch> launches, std::size_t first, Clock::duration first_rest);

  const ProfileLaunch& current() const { return entries_[current_].launch; }
  std::vector<std::string> offered(Clock::time_point now) const;
  std::map<std::string, Parameters> input_sizes() const;

  /// False if it is on that profile already, or does not offer it.
  bool turn_to(const std::string& profile, Clock::time_point now);

  void loaded(Clock::time_point now);
  /// Moves on to the profile that last loaded, or else to the next.
  void failed(const std::string& reason);

  /// How many times over all the profiles have failed since one loaded.
  int failed_rounds() const { return failures_in_a_row_ / static_cast<int>(entries_.size()); }
  /// What is wrong with the profiles whose last load failed. Empty if none did.
  std::string troubles() const;

private:
  struct Entry {
    ProfileLaunch launch;
    int failures = 0;
    std::string reason;
    std::optional<Clock::time_point> rested_at;  ///< The rest begins only once another profile has loaded.

    bool offered(Clock::time_point now) const { return failures == 0 || (rested_at && now >= *rested_at); }
  };

  std::vector<Entry> entries_;
  std::size_t current_;
  std::optional<std::size_t> last_loaded_;
  Clock::duration first_rest_;
  int failures_in_a_row_ = 0;
};

}  // namespace backlot
