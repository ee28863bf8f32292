#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "ops/backlot/client/input_files.hpp"
#include "scheduler/base/json.hpp"

namespace backlot::client {

/// A film's TOML file, as the body of POST /v1/sequences.
struct Film {
  std::filesystem::path path;
  Json request = Json::object();
  std::map<std::string, std::string> places;  ///< In the file, by the `param` that a server would name.
  InputFiles files{path.parent_path()};

  /// Like "film.toml, line 12, shot 3, key 'seconds'".
  std::string place_of(const std::string& param) const;
};

/// Throws a Failure that names the line and the key of each mistake.
Film read_film(const std::filesystem::path& path);

}  // namespace backlot::client
