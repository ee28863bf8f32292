#pragma once

#include <functional>
#include <variant>

#include "api/context.hpp"
#include "api/request/submission.hpp"

/// The routes, as plain functions. They block on Redis, and refuse by throwing a Failure.
namespace backlot {

/// A reply that has to wait for its job.
struct Follow {
  Job job;
  ReplyForm form = ReplyForm::sse;
  bool every_change = false;    ///< For events: not just the end.
  bool cancel_if_left = false;  ///< Nobody else could ever collect this job.
  ApiKey key;                   ///< The wait ends if it is revoked.
};

/// A client that may have a live session.
struct LiveClient {
  ApiKey key;
  std::string origin;                       ///< For links.
  std::shared_ptr<http::WebSocket> socket;  ///< Once the connection has been upgraded.
};

struct Deferred;
using Answer = std::variant<http::Response, Follow, Deferred, LiveClient>;

/// Threads apart from the API's own, and from each other, so that slow work of one kind delays no other.
enum class SlowPool { lookups, downloads, pictures, previews, recordings, files, plans, batches, searches, prompts };

/// The rest of a route, which is too slow for the API's threads.
struct Deferred {
  SlowPool slow_pool;
  std::function<Answer()> rest;
  std::string tenant;  ///< Whose share of the threads it uses, if that is not the caller's.
};

/// Goes on in that pool, or with none at once.
inline Answer run_in(std::optional<SlowPool> slow_pool, std::function<Answer()> rest) {
  return slow_pool ? Deferred{*slow_pool, std::move(rest)} : rest();
}

/// Finds the route, checks the key, and turns a Failure into its response.
Answer route(ApiContext& api, const http::Request& request);

/// Runs all or part of a route, and turns a Failure into its response.
Answer guarded(const ApiContext& api, const http::Request& request, const std::function<Answer()>& work);

http::Response failure_response(const Error& error);

/// Such as "GET /v1/videos/{id}", or "other". There are only so many, whatever clients send.
std::string route_name(const http::Request& request);

}  // namespace backlot
