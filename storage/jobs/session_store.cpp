#include "storage/jobs/session_store.hpp"

#include <charconv>

#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"
#include "storage/redis/subscription.hpp"

namespace backlot {

BACKLOT_JSON(SessionClaim, id, owner)
BACKLOT_JSON_ENUM(SessionNeed, "none", "waiting", "busy")
BACKLOT_JSON(SessionLine, ahead, waiting)

std::optional<Piece> parse_piece(std::string_view subject) {
  const std::size_t space = subject.find(' ');
  if (space == std::string_view::npos) return std::nullopt;
  Piece piece{.job = subject.substr(0, space)};
  const auto [end, error] = std::from_chars(subject.begin() + space + 1, subject.end(), piece.number);
  if (error != std::errc{} || end == subject.end()) return std::nullopt;
  piece.bytes = {end + 1, subject.end()};
  return piece;
}

void SessionStore::create(const SessionClaim& claim, const std::string& tenant, const std::string& secret,
                          const std::string& state, std::chrono::milliseconds hold) {
  scripts_.run("save_session",
               {{"claim", claim},
                {"tenant", tenant},
                {"secret", sha256_hex(secret)},
                {"demand", SessionNeed::waiting},
                {"hold_ms", hold.count()}},
               state);
}

bool SessionStore::save(const SessionClaim& claim, const std::string& state, SessionNeed demand,
                        std::chrono::milliseconds hold) {
  return scripts_.run("save_session", {{"claim", claim}, {"demand", demand}, {"hold_ms", hold.count()}},
                      state)["verdict"] == "done";
}

std::optional<ClaimedSession> SessionStore::claim(const std::string& id, const std::string& secret,
                                                  std::chrono::milliseconds hold) {
  return claim({{"id", id}, {"secret", sha256_hex(secret)}}, hold);
}

std::optional<ClaimedSession> SessionStore::claim_lapsed(std::chrono::milliseconds hold) {
  return claim(Json::object(), hold);
}

std::optional<ClaimedSession> SessionStore::claim(Json args, std::chrono::milliseconds hold) {
  const std::string owner = scripts_.options().make_nonce();
  args["owner"] = owner;
  args["hold_ms"] = hold.count();
  const Json reply = scripts_.run("claim_session", std::move(args));
  if (reply["verdict"] != "done") return std::nullopt;
  return ClaimedSession{{reply["id"], owner}, reply["state"]};
}

SessionLine SessionStore::line(const std::string& id) { return scripts_.run("session_line", {{"id", id}}); }

bool SessionStore::record_video(const SessionClaim& claim, const NewJob& job, const StoredObject& video,
                                const JobStatus& like, const QueueLimits& limits) {
  const Json status{{"id", job.id},
                    {"tenant", job.request.tenant},
                    {"profile", job.request.profile},
                    {"priority", job.request.priority},
                    {"allowance", job.allowance},
                    {"key", job.key},
                    {"work", like.work},
                    {"model", like.model},
                    {"video", video},
                    {"retention_ms", limits.afterlife().count()}};
  const Json args{{"claim", claim},
                  {"lease", Lease{job.id, claim.owner}},
                  {"status", status},
                  {"download_token", random_hex(32)},
                  {"webhook", job.webhook}};
  return scripts_.run("record_video", args, to_text(job.request))["verdict"] == "done";
}

void SessionStore::remove(const SessionClaim& claim) { scripts_.run("remove_session", {{"claim", claim}}); }

void SessionStore::relay(const std::string& session, const Piece& piece) {
  const RedisReply reply = scripts_.call({"PUBLISH", session_channel(scripts_.url(), session),
                                          fmt::format("piece {} {} {}", piece.job, piece.number, piece.bytes)});
  if (reply.is_error) throw Failure{Blame::dependency, errc::redis_unavailable, reply.text};
}

}  // namespace backlot
