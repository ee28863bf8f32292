#pragma once

#include <chrono>
#include <random>
#include <thread>

#include "scheduler/base/content.hpp"
#include "scheduler/base/error.hpp"
#include "storage/objects/aws/xml.hpp"
#include "storage/objects/s3/transfer.hpp"

/// Requests that are repeated while their faults may pass, and the reading of their replies.
namespace backlot::s3 {

/// What they are given must outlive the body.
Body body_of(std::string_view bytes);
Body body_of(const Content& content);

using aws::take_element;
using aws::text_of;
std::string read_xml(Transfer& transfer);

/// Throws as ObjectStore describes, unless the reply is a success.
void check_status(const Bucket& bucket, const Request& request, Transfer& transfer);

/// Rides out a hiccup. An outage is the caller's to wait for, since only it knows how long it may.
template <class Action>
auto retrying(const Bucket& bucket, Action action) {
  using namespace std::chrono_literals;
  constexpr int max_tries = 4;
  const auto deadline = std::chrono::steady_clock::now() + 2 * bucket.settings().stall;
  for (int tries = 1;; ++tries) {
    try {
      return action();
    } catch (const Failure& failure) {
      const bool has_time = tries < max_tries && std::chrono::steady_clock::now() < deadline;
      if (failure.error().code != errc::store_unavailable || !has_time) throw;
    }
    std::this_thread::sleep_for((25ms + 1ms * (std::random_device{}() % 25)) * (1 << tries));
  }
}

/// Makes a request, which must be safe to repeat, and returns its reply's body.
std::string call(Bucket& bucket, const Request& request, const Body* body = nullptr);

}  // namespace backlot::s3
