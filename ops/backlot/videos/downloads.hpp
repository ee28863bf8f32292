#pragma once

#include <filesystem>
#include <string>

#include "ops/backlot/client/deliverables.hpp"
#include "ops/backlot/videos/videos.hpp"

namespace backlot::client {

bool has_ended(const Json& video);

/// Saves videos' files where the options say. A file appears under its name only when it is whole and checked.
class Downloads {
public:
  /// Makes the folder, if the output is to be one. Throws a Failure if nothing can be written there.
  Downloads(PatientClient& server, const VideosOptions& options);

  /// Throws the Failure "name_taken" if a file is in the way, so that nobody waits for a video in vain.
  void require_room_for(const std::string& id, const Json& video) const;
  /// Returns the file. One that is there already stays: that is "name_taken", unless it has the same bytes.
  std::filesystem::path save(const std::string& id, const Json& video);

private:
  Deliverable wanted_of(const Json& video) const;
  std::filesystem::path path_of(const std::string& id, const Json& video) const;

  PatientClient& server_;
  const VideosOptions& options_;
  bool is_folder_ = false;
};

}  // namespace backlot::client
