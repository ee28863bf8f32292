#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "ops/backlot/client/endpoint.hpp"
#include "ops/backlot/client/patient_client.hpp"
#include "scheduler/base/json.hpp"

namespace backlot::client {

struct Video {
  Json job;
  std::string mp4;
};

/// Submits `request`, shows its warnings and progress on stderr, and downloads the result. Jobs outlive their server,
/// so each request is sent again for as long as `patience`, and an idempotency key keeps that to one job.
///
/// On SIGINT it cancels the job and returns nothing. Throws a Failure if the request is refused or the job fails.
std::optional<Video> order_video(const Endpoint& endpoint, const Json& request, std::chrono::seconds patience,
                                 const RetryListener& on_retry = {});

/// For a job that is marked as synthetic.
inline constexpr std::string_view synthetic_notice =
    "this clip is synthetic: it was not made with trained weights, and shows nothing";

}  // namespace backlot::client
