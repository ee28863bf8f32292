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
enum class Lane { lookups, downloads, pictures, files };

/// The rest of a route, which is too slow for the API's threads.
struct Deferred {
  Lane lane;
  std::function<Answer()> rest;
};

/// Finds the route, checks the key, and turns a Failure into its response.
Answer route(ApiContext& api, const http::Request& request);

/// Runs all or part of a route, and turns a Failure into its response.
Answer guarded(const ApiContext& api, const http::Request& request, const std::function<Answer()>& work);

http::Response failure_response(const Error& error);

/// Such as "GET /v1/videos/{id}", or "other". There are only so many, whatever clients send.
std::string route_name(const http::Request& request);

// submit.cpp
using Acknowledge = Answer (*)(const Call& call, const Job& job, ReplyForm form);

/// Makes a job of a request in any dialect, and once it is committed answers as `acknowledge` does.
Answer submit(const Call& call, Acknowledge acknowledge);

// minimax_routes.cpp
Answer create_task(const Call& call);
Answer query_task(const Call& call);

// live/live_routes.cpp
Answer open_socket(const Call& call);
Answer show_studio(const Call& call);
Answer show_status(const Call& call);
http::Response health_response();
http::Response ready_response(const Call& call, const Overview& overview);

// home.cpp
Answer show_home(const Call& call);

// schema.cpp
Answer show_schema(const Call& call);

// video_routes.cpp
Answer create_video(const Call& call);
Answer get_video(const Call& call);
Answer list_videos(const Call& call);
Answer cancel_video(const Call& call);
Answer delete_video(const Call& call);
Answer follow_video(const Call& call);
Answer refuse_operation(const Call& call);
Answer list_models(const Call& call);
Answer get_model(const Call& call);

/// The job in a store's answer. Throws if it has none.
Job job_or_refuse(JobAnswer answer, const std::string& id);
PageRequest requested_page(const http::Request& request);
std::optional<std::string> query_value(const http::Request& request, std::string_view name);

// content_routes.cpp
Answer download_video(const Call& call);
Answer download_input(const Call& call);

/// The reply to a blocking request whose job has ended.
http::Response blocking_reply(ApiContext& api, const http::Request& request, const Job& job, ReplyForm form);

// access/key_routes.cpp
Answer create_key(const Call& call);
Answer list_keys(const Call& call);
Answer revoke_key(const Call& call);
Answer rotate_webhook_secret(const Call& call);

// webhooks/webhook_routes.cpp
Answer show_webhook(const Call& call);
Answer replay_webhook(const Call& call);
Answer list_webhooks(const Call& call);
Answer show_webhook_secret(const Call& call);

}  // namespace backlot
