#pragma once

#include "api/routes.hpp"

namespace backlot {

// submit.cpp
using Acknowledge = Answer (*)(const Call& call, const Job& job, ReplyForm form);

/// Makes a job of a request in any dialect, and once it is committed answers as `acknowledge` does.
Answer submit(const Call& call, Acknowledge acknowledge);

// list_route.cpp
Answer list_videos(const Call& call);

// model_routes.cpp
Answer list_models(const Call& call);
Answer get_model(const Call& call);

// take_routes.cpp
Answer continue_video(const Call& call);
Answer rerun_video(const Call& call);

// video_routes.cpp
Answer create_video(const Call& call);
Answer get_video(const Call& call);
Answer cancel_video(const Call& call);
Answer delete_video(const Call& call);
Answer follow_video(const Call& call);
Answer refuse_operation(const Call& call);

/// Removes the job that the call names, with its files, and then answers with `reply`.
Answer remove_video(const Call& call, http::Response reply);
http::Response job_response(const Call& call, const Job& job);
/// The job in a store's answer. Throws if it has none.
Job job_or_refuse(JobAnswer answer, const std::string& id);
PageRequest requested_page(const http::Request& request);
/// OpenAI's list, of objects that have ids.
nlohmann::json page_object(nlohmann::json items, bool more);
std::optional<std::string> query_value(const http::Request& request, std::string_view name);
bool query_flag(const http::Request& request, const std::string& name);

// content_routes.cpp
Answer download_video(const Call& call);
Answer download_input(const Call& call);

/// The preview that the job has now. Throws if it has none.
http::Response preview_reply(ApiContext& api, const http::Request& request, const Job& job);
/// The reply to a blocking request whose job has ended.
http::Response blocking_reply(ApiContext& api, const http::Request& request, const Job& job, ReplyForm form);

}  // namespace backlot
