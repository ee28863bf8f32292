#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace backlot::tensor {

/// Where NCCL looks for the settings that are not in the environment.
std::vector<std::filesystem::path> nccl_files();

/// The variables that suit a group, less those that the operator has set in the environment or in these files.
std::map<std::string, std::string> nccl_defaults(const std::vector<std::filesystem::path>& files);

}  // namespace backlot::tensor
