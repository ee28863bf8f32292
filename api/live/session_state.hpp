#pragma once

#include <string>
#include <vector>

#include "actors/workflow/runner.hpp"
#include "api/live/director.hpp"

namespace backlot::live {

/// All that another process needs to go on with a session. It is stored as the session's record.
struct SessionState {
  Customer customer;
  Priority priority = Priority::high;

  Instant ends_at = 0;       ///< 0 while it waits to be let in.
  bool over = false;         ///< All that is left is to store its video.
  int earlier_segments = 0;  ///< Of earlier projects.
  std::string last_video;    ///< Of the last of those.

  /// What the client makes between two init messages. It becomes one video.
  Workflow project;
  /// How each of its shots was announced. Their prompts are the shots' to keep.
  std::vector<Segment> announced;
  DirectorState director;

  int segments() const { return earlier_segments + static_cast<int>(project.finished.size()); }

  void add_segment(Segment segment);
  /// The project's shot of that number, from 0, as the client knows it.
  Segment segment(std::size_t number) const;
  Segment current_segment() const { return segment(project.finished.size()); }
};

BACKLOT_DECLARE_JSON(SessionState);

}  // namespace backlot::live
