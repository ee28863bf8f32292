#include "api/public_error.hpp"

#include <algorithm>

namespace backlot {
namespace {

/// The API makes these itself, from nothing that is private.
constexpr std::string_view safe_codes[] = {"no_ready_group", "outcome_unknown", "segment_failed",
                                           "server_busy",    "session_taken",   "shutting_down"};

std::string_view cause_of(std::string_view code) {
  if (code == "redis_full") return "The server's job database is full.";
  if (code.starts_with("redis_")) return "The server's job database is not available.";
  if (code == "newer_record") return "A later release wrote this record, and this server must be upgraded to read it.";
  if (code == "object_missing") return "The file is not in this server's object store.";
  if (code.starts_with("store_")) return "The server could not use its object store.";
  if (code == "unreadable_clip") return "The stored video is damaged.";
  if (code == "decoder_missing") return "This server cannot read that kind of picture. PNG, JPEG and WebP work.";
  if (code == "no_temporary_folder") return "The server's TMPDIR is not a folder.";
  if (code == "non_finite_output") return "The model's output was not finite. Another seed or prompt may work.";
  if (code == "out_of_memory") return "The GPUs ran out of memory. A smaller or shorter clip may work.";
  if (code == "worker_lost" || code.starts_with("rank_")) return "The worker that had the job stopped or hung.";
  return "The server met a fault of its own.";
}

}  // namespace

Error public_error(Error error) {
  const bool clients_own = error.blame == Blame::request && error.code != "unreadable_clip";
  if (clients_own || std::ranges::count(safe_codes, error.code) > 0) return error;
  error.message = std::string{cause_of(error.code)} + " The server's operator can see the details.";
  return error;
}

}  // namespace backlot
