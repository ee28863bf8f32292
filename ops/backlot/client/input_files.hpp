#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "scheduler/base/json_fwd.hpp"

namespace backlot::client {

class PatientClient;

/// The local files that requests name. Each becomes an asset that is named after its content, so it is uploaded once,
/// and a request changes just when its file does.
class InputFiles {
public:
  /// Paths are relative to `folder`.
  explicit InputFiles(std::filesystem::path folder) : folder_{std::move(folder)} {}

  /// What a request should say for a path. A URL or an id stays as it is. Throws a Failure if there is no such file.
  /// `place` is where the user named it, for messages.
  std::string locator_of(const std::string& input, const std::string& place);
  bool has(const std::string& path) const;

  /// Uploads the files that `requests` mention and the server lacks.
  void upload(PatientClient& server, const nlohmann::json& requests) const;

private:
  struct File {
    std::filesystem::path path;
    std::string place;
  };

  std::filesystem::path path_of(std::string input) const;

  std::filesystem::path folder_;
  std::map<std::filesystem::path, std::string> names_;
  std::map<std::string, File> files_;  ///< By their assets' names.
};

}  // namespace backlot::client
