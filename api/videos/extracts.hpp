#pragma once

#include "api/context.hpp"

namespace backlot {

/// A picture or a sound that is taken from a finished video.
struct Extract {
  std::string_view variant;
  const char* file;
  const char* media_type;
  Content (*make)(const std::filesystem::path& video, const JobRequest& request);
};

/// Null if no extract has that name.
const Extract* extract_named(std::string_view variant);

/// It is made when it is first asked for, since few ever are, and is then kept beside the video. It blocks.
Content extract_of(ApiContext& api, const Job& job, const Extract& extract);

}  // namespace backlot
