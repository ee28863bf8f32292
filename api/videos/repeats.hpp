#pragma once

#include <string>

#include "api/context.hpp"
#include "api/request/submission.hpp"
#include "storage/jobs/idempotency.hpp"

/// Tells a repeated request from another one with the same idempotency key.
///
/// A job's digest has two halves. One is of what the request came to, with its defaults and its fitted pictures. The
/// other is of what it said, so a plain retry is known with nothing fetched, decoded or looked up. The first release
/// stored only the first half.
namespace backlot {

std::string stated_digest(const Order& order);

/// For a route on which a request is a repeat only if it says the same.
std::string plain_digest(const nlohmann::json& said);

/// `request` has its keyframes, but no seed has been picked for it, nor its prompt enhanced.
std::string job_digest(const JobRequest& request, bool seed_given, const std::string& stated);

inline bool said_the_same(const KeyedJob& earlier, const std::string& stated) {
  return earlier.digest.ends_with(stated);
}

/// For an order that is put otherwise, such as with a link in place of an upload. It may download and decode images.
bool comes_to_the_same(const Call& call, const KeyedJob& earlier, Order order);

}  // namespace backlot
