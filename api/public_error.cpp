#include "api/public_error.hpp"

#include <algorithm>

namespace backlot {
namespace {

/// The API makes these itself, from nothing that is private.
constexpr ErrorCode safe_codes[] = {errc::no_ready_group,    errc::outcome_unknown, errc::segment_failed,
                                    errc::server_busy,       errc::session_taken,   errc::shutting_down,
                                    errc::enhancement_failed};

std::string_view cause_of(ErrorCode code) {
  if (code == errc::disk_full) return "A disk of the server is full.";
  if (code == errc::redis_full) return "The server's job database is full.";
  if (is_redis_fault(code)) return "The server's job database is not available.";
  if (code == errc::newer_record)
    return "A later release wrote this record, and this server must be upgraded to read it.";
  if (code == errc::object_missing) return "The file is not in this server's object store.";
  if (is_object_store_fault(code)) return "The server could not use its object store.";
  if (code == errc::unreadable_clip) return "The stored video is damaged.";
  if (code == errc::decoder_missing) return "This server cannot read that kind of picture. PNG, JPEG and WebP work.";
  if (code == errc::no_temporary_folder) return "The server's TMPDIR is not a folder.";
  if (code == errc::non_finite_output) return "The model's output was not finite. Another seed or prompt may work.";
  if (code == errc::out_of_memory) return "The GPUs ran out of memory. A smaller or shorter clip may work.";
  if (code == errc::worker_lost || is_rank_fault(code)) return "The worker that had the job stopped or hung.";
  return "The server met a fault of its own.";
}

}  // namespace

Error public_error(Error error) {
  const bool clients_own = error.blame == Blame::request && error.code != errc::unreadable_clip;
  if (clients_own || std::ranges::count(safe_codes, error.code) > 0) return error;
  error.message = std::string{cause_of(error.code)} + " The server's operator can see the details.";
  return error;
}

}  // namespace backlot
