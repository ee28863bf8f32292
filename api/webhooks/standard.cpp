#include "api/webhooks/standard.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>

#include <curl/curl.h>
#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;
using std::chrono::seconds;

constexpr std::string_view secret_prefix = "whsec_";
constexpr std::size_t least_secret_bytes = 24;
constexpr std::string_view job_id_prefix = "video_";
constexpr std::string_view event_prefix = "evt_";

/// About three days in all.
constexpr std::array<seconds, 11> gaps{1s, 5s, 30s, 5min, 30min, 2h, 5h, 10h, 14h, 20h, 24h};
constexpr double jitter = 0.2;
constexpr seconds longest_retry_after = 6h;

std::string_view without(std::string_view prefix, std::string_view text) {
  return text.starts_with(prefix) ? text.substr(prefix.size()) : text;
}

/// The header is a number of seconds, or a date.
seconds asked_wait(std::string_view retry_after) {
  std::int64_t wait = 0;
  if (std::from_chars(retry_after.begin(), retry_after.end(), wait).ptr != retry_after.end()) {
    wait = curl_getdate(std::string{retry_after}.c_str(), nullptr) - std::time(nullptr);
  }
  return std::clamp(seconds{wait}, 0s, longest_retry_after);
}

}  // namespace

std::string new_webhook_secret() { return std::string{secret_prefix} + to_base64(random_bytes(32)); }

void check_webhook_secret(std::string_view secret) {
  const std::size_t bytes = from_base64(without(secret_prefix, secret)).value_or("").size();
  // Without the prefix, OpenAI's SDK would take the text itself for the key.
  if (secret.starts_with(secret_prefix) && bytes >= least_secret_bytes) return;
  throw Failure{Blame::request, errc::invalid_option,
                "--webhook-secret must be whsec_ and then at least 24 bytes in base64; make one with: echo "
                "whsec_$(openssl rand -base64 32)"};
}

std::string sign_webhook(std::span<const std::string> secrets, std::string_view id, std::int64_t timestamp,
                         std::string_view body) {
  const std::string message = fmt::format("{}.{}.{}", id, timestamp, body);
  std::string header;
  for (const std::string& secret : secrets) {
    const std::string key = from_base64(without(secret_prefix, secret)).value();
    header += (header.empty() ? "v1," : " v1,") + to_base64(hmac_sha256(key, message));
  }
  return header;
}

std::string event_id(std::string_view job) { return fmt::format("{}{}", event_prefix, without(job_id_prefix, job)); }

std::string job_of_event(std::string_view event) {
  if (const std::string_view id = without(event_prefix, event); id.starts_with("batch_")) return std::string{id};
  return fmt::format("{}{}", job_id_prefix, without(job_id_prefix, without(event_prefix, event)));
}

NextStep after_delivery(int tries, int status, std::string_view retry_after, double chance) {
  if (status / 100 == 2) return {WebhookState::delivered};
  if (status == 410 || tries > std::ssize(gaps)) return {WebhookState::failed};
  const auto gap =
      std::chrono::duration_cast<std::chrono::milliseconds>(gaps[tries - 1] * (1 + jitter * (2 * chance - 1)));
  return {WebhookState::pending, std::max<std::chrono::milliseconds>(gap, asked_wait(retry_after))};
}

}  // namespace backlot
