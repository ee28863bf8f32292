#pragma once

#include "api/context.hpp"

namespace backlot {

/// A job as clients see it: OpenAI's video object, with Dynamo's fields and our own beside it.
nlohmann::json video_object(const ApiContext& api, const http::Request& request, const Job& job);
/// For a reader who is no operator.
nlohmann::json video_object(const ApiContext& api, const std::string& origin, const Job& job, const KeySecret& reader);

/// Only OpenAI's four, so that hand-written polling loops end. A job between attempts stays in progress.
const char* status_name(JobState state, bool begun);

/// These two are null for nothing.
nlohmann::json unix_seconds(Instant instant);
nlohmann::json error_object(const std::optional<Error>& error);

/// What links for this request's client start with.
std::string origin_of(const ApiContext& api, const http::Request& request);

}  // namespace backlot
