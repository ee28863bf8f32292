#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ops/backlot/client/patient_client.hpp"

namespace backlot::client {

/// One file of a finished video.
struct Deliverable {
  std::string variant;  ///< Empty for the MP4.
  std::string suffix;   ///< Such as ".mp4" or ".prores.mov". It is safe in a file's name, whatever the server said.
  std::string sha256;   ///< Empty if the server did not say.
};

/// The MP4, and then its formats.
std::vector<Deliverable> deliverables_of(const Json& video);

/// Downloads it to `path`, checks it and flushes it to the disk. Returns the server's refusal, if there is one.
std::optional<Error> download(PatientClient& server, const std::string& video, const Deliverable& file,
                              const std::filesystem::path& path);

/// Empty unless it is a regular file.
std::string sha256_of_file(const std::filesystem::path& path);

BACKLOT_DECLARE_JSON(Deliverable);

}  // namespace backlot::client
