#pragma once

#include <map>
#include <string>
#include <vector>

#include "scheduler/models/profile.hpp"

namespace backlot {

struct ConfigFile {
  std::map<std::string, std::string> settings;  ///< As flags would give them: names with dashes, and values as text.
  std::vector<ModelProfile> profiles;           ///< Its [profiles.NAME] tables.
};

/// Reads a TOML file. Throws a Failure that names the file and the line.
ConfigFile read_config_file(const std::string& path);

}  // namespace backlot
