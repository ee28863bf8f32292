#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/live/director.hpp"
#include "storage/jobs/job_store.hpp"

namespace backlot::live {

/// A segment as a job.
struct Shot {
  Take take;  ///< Once it is finished, the prompt is only in the job.
  int first_frame = 0;
  std::string job;        ///< Empty until it is submitted, and again if that job was stopped for the client's absence.
  bool stopping = false;  ///< Set before that job is cancelled, so that a new owner takes it for no failure.
};

/// What a client makes between two init messages. It becomes one video.
struct Project {
  std::string video;                  ///< The id that it will have.
  JobRequest request;                 ///< What its segments have in common, with the first one's seed.
  std::optional<StoredObject> image;  ///< That each stream starts on.
  std::optional<StoredObject> last_frame;
  std::vector<Shot> finished;
  std::optional<Shot> current;
  int frames = 0;
};

/// All that another process needs to go on with a session. It is stored as the session's record.
struct SessionState {
  std::string tenant;
  Priority priority = Priority::high;
  Allowance allowance;
  std::optional<WebhookTarget> webhook;
  std::string key;  ///< The id of the stored API key that its GPU-seconds count for, if any.

  Instant ends_at = 0;       ///< 0 while it waits to be let in.
  bool over = false;         ///< All that is left is to store its video.
  int earlier_segments = 0;  ///< Of earlier projects.
  std::string last_video;    ///< Of the last of those.
  Project project;
  Story story;

  int segments() const { return earlier_segments + static_cast<int>(project.finished.size()); }
};

BACKLOT_DECLARE_JSON(SessionState);

}  // namespace backlot::live
