#include "storage/objects/aws/keyring.hpp"

#include <algorithm>
#include <limits>

#include <fmt/core.h>

namespace backlot::aws {
namespace {

constexpr std::time_t longest_pause_after_failure = 30;

/// A source may give credentials that seem to have expired, as an instance's does while AWS cannot renew them. They are
/// used, since the service is the judge of that.
std::time_t halfway(const Credentials& credentials, std::time_t now) {
  if (!credentials.expires) return std::numeric_limits<std::time_t>::max();
  return now + std::max<std::time_t>(1, (*credentials.expires - now) / 2);
}

Credentials fetch_checked(const Source& source) {
  Credentials credentials = source.fetch();
  if ((credentials.access_key + credentials.session_token).find_first_of("\r\n") != std::string::npos) {
    refuse("the access key or the session token has a line break; remove it");
  }
  return credentials;
}

}  // namespace

Credentials Keyring::get(std::time_t now) {
  std::unique_lock lock{mutex_};
  if (now < renew_at_ && !error_) return *held_;
  if (lasts(now) && (now < renew_at_ || is_fetching_)) return *held_;
  fetch(lock, now);
  if (error_ && !lasts(now)) throw Failure{*error_};
  return *held_;
}

std::optional<Credentials> Keyring::held() const {
  const std::lock_guard lock{mutex_};
  return held_;
}

bool Keyring::replace(const Credentials& refused, std::time_t now) {
  std::unique_lock lock{mutex_};
  if (held_ == refused && (is_fetching_ || now != fetched_at_)) fetch(lock, now);
  return held_ != refused;
}

bool Keyring::lasts(std::time_t now) const { return held_ && (!held_->expires || now < *held_->expires); }

void Keyring::fetch(std::unique_lock<std::mutex>& lock, std::time_t now) {
  if (is_fetching_) return fetched_.wait(lock, [this] { return !is_fetching_; });
  is_fetching_ = true;
  lock.unlock();
  std::optional<Credentials> fresh;
  std::optional<Error> error;
  try {
    fresh = fetch_checked(source_);
  } catch (...) {
    error = current_error();
    error->message = fmt::format("getting AWS credentials from {}: {}", source_.name, error->message);
  }
  lock.lock();
  if (fresh) held_ = std::move(fresh);
  error_ = std::move(error);
  fetched_at_ = now;
  if (held_) renew_at_ = halfway(*held_, now);
  if (error_) renew_at_ = std::min(renew_at_, now + longest_pause_after_failure);
  is_fetching_ = false;
  fetched_.notify_all();
}

}  // namespace backlot::aws
