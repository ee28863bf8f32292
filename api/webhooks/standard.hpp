#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "storage/jobs/outbox.hpp"

/// What https://www.standardwebhooks.com asks of a sender.
namespace backlot {

std::string new_webhook_secret();

/// Throws a Failure, which does not repeat the secret, unless it is "whsec_" and then base64.
void check_webhook_secret(std::string_view secret);

/// The webhook-signature header: one signature for each secret, of which a receiver needs to know any one.
std::string sign_webhook(std::span<const std::string> secrets, std::string_view id, std::int64_t timestamp,
                         std::string_view body);

/// A job has one event, so each id follows from the other.
std::string event_id(std::string_view job);
std::string job_of_event(std::string_view event);

struct NextStep {
  WebhookState state = WebhookState::pending;
  std::chrono::milliseconds delay{};
};

/// After try number `tries` (from 1) was answered with `status`, or with 0 if it was not. `chance` lies in [0, 1).
NextStep after_delivery(int tries, int status, std::string_view retry_after, double chance);

}  // namespace backlot
