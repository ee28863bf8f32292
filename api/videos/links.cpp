#include "api/videos/links.hpp"

#include <charconv>

#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"

namespace backlot {
namespace {

/// The video's key is signed too: it holds a nonce, and so the holder of a job's bare token cannot make more links.
std::string token_until(const Job& job, std::time_t end, const KeySecret& reader) {
  const std::string message = fmt::format("{} {}{}", end, job.status.video->key, reader.hash);
  const std::string signature = to_hex(hmac_sha256(job.download_token, message)).substr(0, 32);
  return fmt::format("{}.{}{}{}", end, signature, reader.id.empty() ? "" : ".", reader.id);
}

}  // namespace

std::string link_path(const Job& job, std::time_t now, const KeySecret& reader) {
  const std::time_t end =
      reader.token_expires_at != 0 ? reader.token_expires_at / 1000 : now + std::chrono::seconds{link_lifetime}.count();
  return fmt::format("/v1/videos/{}/content?token={}", job.status.id, token_until(job, end, reader));
}

std::string key_of_link(std::string_view token) {
  const std::size_t dot = token.find(".key_");
  return std::string{dot == std::string_view::npos ? "" : token.substr(dot + 1)};
}

LinkState check_link(const Job& job, std::string_view token, std::time_t now, const std::optional<ApiKey>& key) {
  if (!job.status.video) return LinkState::wrong;
  std::time_t end = 0;
  if (same_secret(token, job.download_token)) {
    // Links of format 1 that people have stored end when their job was to end.
    end =
        std::max(job.status.expires_at, job.status.ended_at + std::chrono::milliseconds{link_lifetime}.count()) / 1000;
  } else {
    std::from_chars(token.begin(), token.end(), end);
    KeySecret reader = key ? KeySecret{key->id, key->hash} : KeySecret{};
    const auto is_genuine = [&] { return same_secret(token, token_until(job, end, reader)); };
    if (key && !is_genuine()) reader.hash = key->old_hash;
    if (!is_genuine()) return LinkState::wrong;
    if (key && (key->role == KeyRole::read_only || !key->accepts(reader.hash, now * 1000))) return LinkState::expired;
  }
  return now < end ? LinkState::valid : LinkState::expired;
}

}  // namespace backlot
