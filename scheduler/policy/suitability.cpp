#include "scheduler/policy/suitability.hpp"

#include <algorithm>

namespace backlot {

GroupKinds::GroupKinds(const Round& round, const std::string& profile) : now_{round.now}, profile_{profile} {
  for (const Group* group : round.living) {
    const std::size_t kind = kind_of(*group);
    if (kind == kinds_.size()) kinds_.push_back({traits_of(*group), {}});
    kinds_[kind].groups.push_back(group);
  }
}

GroupKinds::Traits GroupKinds::traits_of(const Group& group) const {
  return {.has_profile = group.profile() == profile_,
          .serving = group.serving(now_),
          .loading = group.loading(now_),
          .offers_profile = group.offers(profile_),
          .mismatched = !group.expected_weights.empty(),
          .max_rows = group.max_rows_for(profile_)};
}

std::size_t GroupKinds::kind_of(const Group& group) const {
  const Traits traits = traits_of(group);
  const auto is_alike = [&](const Kind& kind) {
    return kind.traits == traits && kind.example().report.features == group.report.features;
  };
  return std::ranges::find_if(kinds_, is_alike) - kinds_.begin();
}

bool GroupKinds::Kind::may_have_room(const JobStatus& job) const {
  if (traits.mismatched || !example().has_room_for(job)) return false;
  if (!traits.has_profile) return traits.max_rows && traits.offers_profile;
  return example().has_features_for(job) && (traits.max_rows || traits.loading);
}

Suitability::Suitability(const GroupKinds& kinds, const JobStatus& job) : job_{job} {
  using Kind = GroupKinds::Kind;
  const bool waits_for_room =
      std::ranges::any_of(kinds.kinds_, [&](const Kind& kind) { return kind.may_have_room(job); });
  const auto has_failed = [&](const Group* group) { return failed_it(*group); };
  bool some_failed_it = false;
  for (const Kind& kind : kinds.kinds_) {
    const Group& example = kind.example();
    const bool able = kind.serves() && example.has_features_for(job) && (!waits_for_room || example.has_room_for(job));
    able_.push_back(able);
    suits_all_ = suits_all_ && (able || !kind.serves());
    if (!able || job.failed_on.empty()) continue;
    is_choosy_ = is_choosy_ || !std::ranges::all_of(kind.groups, has_failed);
    some_failed_it = some_failed_it || std::ranges::any_of(kind.groups, has_failed);
  }
  suits_all_ = suits_all_ && !(is_choosy_ && some_failed_it);
}

}  // namespace backlot
