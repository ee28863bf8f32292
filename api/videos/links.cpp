#include "api/videos/links.hpp"

#include <charconv>

#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"

namespace backlot {
namespace {

/// The video's key is signed too: it holds a nonce, and so the holder of a job's bare token cannot make more links.
std::string token_until(const Job& job, std::time_t end) {
  const std::string signature = hmac_sha256(job.download_token, fmt::format("{} {}", end, job.status.video->key));
  return fmt::format("{}.{}", end, to_hex(signature).substr(0, 32));
}

}  // namespace

std::string link_path(const Job& job, std::time_t now) {
  const std::time_t end = now + std::chrono::seconds{link_lifetime}.count();
  return fmt::format("/v1/videos/{}/content?token={}", job.status.id, token_until(job, end));
}

LinkState check_link(const Job& job, std::string_view token, std::time_t now) {
  if (!job.status.video) return LinkState::wrong;
  std::time_t end = 0;
  if (same_secret(token, job.download_token)) {
    // Links of format 1 that people have stored end when their job was to end.
    end =
        std::max(job.status.expires_at, job.status.ended_at + std::chrono::milliseconds{link_lifetime}.count()) / 1000;
  } else {
    std::from_chars(token.begin(), token.end(), end);
    if (!same_secret(token, token_until(job, end))) return LinkState::wrong;
  }
  return now < end ? LinkState::valid : LinkState::expired;
}

}  // namespace backlot
