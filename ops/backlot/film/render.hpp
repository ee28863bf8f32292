#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "ops/backlot/client/endpoint.hpp"
#include "ops/backlot/client/journal.hpp"
#include "ops/backlot/film/film_file.hpp"

namespace backlot::client {

class PatientClient;
class ProgressDisplay;

/// Brings a film's MP4 up to date with its file. What it remembers is in a folder beside the output, so a run after an
/// edit or a crash renders only the shots that are missing.
class Render {
public:
  /// Runs with another `maker` share no shots. Throws a Failure if the output cannot be written.
  Render(Film film, const std::filesystem::path& output, const std::string& maker);

  /// For a private server's data.
  const std::filesystem::path& folder() const { return folder_; }

  /// Whether the output and its formats are this very film, as `server` made it. It then says so on stderr.
  bool is_up_to_date(const std::string& server) const;

  /// Returns 0, or 130 after SIGINT. Throws a Failure if the film is refused or fails. `server` is empty for a private
  /// one, which nobody else uses.
  int run(const Endpoint& endpoint, const std::string& server);

private:
  void apply(const Json& record);
  std::optional<Error> send_order(PatientClient& server);
  Json sequence_for_film(PatientClient& server, ProgressDisplay& display);
  void retire_earlier(PatientClient& server, bool removes);
  void require_own(const std::filesystem::path& path) const;
  void save(const Json& sequence, PatientClient& server, const std::string& server_name);
  std::filesystem::path path_for(const std::string& suffix) const;

  Film film_;
  std::string digest_;
  std::filesystem::path output_;
  std::filesystem::path folder_;

  Json pending_;                      ///< An order whose answer has not been noted.
  std::string sequence_;              ///< The last that was accepted.
  std::string sequence_digest_;       ///< Of the film that it was ordered for.
  std::vector<std::string> earlier_;  ///< Those before it, until it has been saved.
  std::set<std::string> written_;     ///< The checksum of each file that a run has put in place.
  Json saved_;                        ///< What was last saved under this output's name.
  Journal journal_;                   ///< Last, since it fills the others.
};

}  // namespace backlot::client
