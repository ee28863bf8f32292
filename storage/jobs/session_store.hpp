#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "storage/jobs/job_store.hpp"

namespace backlot {

/// The right to run a live session. Every write of its owner carries it.
struct SessionClaim {
  std::string id;
  std::string owner;
};

struct ClaimedSession {
  SessionClaim claim;
  std::string state;
};

/// What a session wants of the GPUs.
enum class SessionNeed {
  none,
  waiting,  ///< To be let in.
  busy,     ///< It has a segment under way.
};

struct SessionLine {
  int ahead = 0;  ///< Of the session that asked: those that are busy, and those whose turn comes first.
  int waiting = 0;
};

/// One of the pieces of a segment's file.
struct Piece {
  std::string_view job;
  int number = 0;
  std::string_view bytes;
};

/// Reads the subject of a "piece" hint.
std::optional<Piece> parse_piece(std::string_view subject);

/// Live sessions in Redis, which keeps each one's state as text. It blocks and fails as JobStore does.
///
/// A session's channel carries the hints "job" (one of its segments changed), "owner" (it was claimed) and "piece".
/// Its objects are under job_prefix() of its id.
class SessionStore {
public:
  explicit SessionStore(ScriptRunner& scripts) : scripts_{scripts} {}

  /// `secret` lets its client claim it later. Until `hold` has passed nobody else can.
  void create(const SessionClaim& claim, const std::string& tenant, const std::string& secret, const std::string& state,
              std::chrono::milliseconds hold);

  /// False if the session is another's, or gone. An empty `state` leaves it as it is.
  bool save(const SessionClaim& claim, const std::string& state, SessionNeed demand, std::chrono::milliseconds hold);

  /// Takes a session from its owner, for a client that is back.
  std::optional<ClaimedSession> claim(const std::string& id, const std::string& secret, std::chrono::milliseconds hold);

  /// Takes a session whose hold has run out. No client can claim it after that.
  std::optional<ClaimedSession> claim_lapsed(std::chrono::milliseconds hold);

  SessionLine line(const std::string& id = {});

  /// Makes a job that has already succeeded. `like` is one of the segments that `video` was joined from.
  bool record_video(const SessionClaim& claim, const NewJob& job, const StoredObject& video, const JobStatus& like,
                    const QueueLimits& limits);

  /// The janitor then removes its objects.
  void remove(const SessionClaim& claim);

  /// Published, never stored.
  void relay(const std::string& session, const Piece& piece);

private:
  std::optional<ClaimedSession> claim(nlohmann::json args, std::chrono::milliseconds hold);

  ScriptRunner& scripts_;
};

}  // namespace backlot
