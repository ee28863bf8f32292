#pragma once

#include <set>
#include <string>

#include "scheduler/job/request.hpp"

namespace backlot {

/// A job lists what it needs and a group what it has, and a job goes only to a group that has it all.
/// Records ignore fields that they do not know, so without this an older worker would render a part of the request.
using Features = std::set<std::string>;

inline std::string family_feature(const std::string& family) { return "family:" + family; }
inline std::string input_feature(InputRole role) { return "input:" + name_of(role); }
inline std::string parameter_feature(const std::string& name) { return "parameter:" + name; }
inline constexpr const char* lora_feature = "loras";
inline constexpr const char* version_2_feature = "record:2";

/// Where inputs lie that several jobs name.
inline constexpr std::string_view shared_input_prefix = "inputs/";

/// The keys of those, each once.
std::set<std::string> shared_inputs_of(const JobRequest& request);

/// 2 for a job that a process of the first release would get wrong, and so must leave alone. Otherwise 1.
int record_version_of(const JobRequest& request);

/// Any new field of a request that bears on its video belongs here.
Features needs_of(const JobRequest& request);

/// What a group has if its report lists nothing.
Features first_release_features();

}  // namespace backlot
