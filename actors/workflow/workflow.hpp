#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheduler/job/job.hpp"

namespace backlot {

/// One clip of a longer video.
struct Shot {
  std::string prompt;      ///< Once it is finished, this is only in its job.
  bool continued = false;  ///< It goes on from the end of what is before it. If not, it is a cut.
  int first_frame = 0;
  std::string job;        ///< Empty until it is submitted, and again if that job was stopped to be redone.
  bool stopping = false;  ///< Set before that job is cancelled, so that a new owner takes it for no failure.
};

/// A frame that each cut leads up to.
struct Ending {
  StoredObject image;
  int shots = 1;  ///< That it takes to get there, counting the cut's own. Any later shot goes on freely.
};

/// A video that is made shot by shot. It is a value with no I/O: a source adds shots, next() says what to render, and
/// a WorkflowRunner has that done. A live session is a source that adds shots for as long as its client stays.
/// An extension is one that has a finished video and a single shot, whose job therefore does the joining too.
struct Workflow {
  std::string video;                    ///< The id that it will have.
  JobRequest request;                   ///< What its shots have in common, with the first one's seed.
  std::string session;                  ///< The live session that is sent each shot, if any.
  std::optional<EarlierVideo> follows;  ///< What comes before the first shot, if anything.
  std::optional<StoredObject> image;    ///< That each cut starts on.
  std::optional<Ending> ending;
  std::optional<StoredObject> tail;  ///< Of all that is finished.
  int tail_frames = 0;               ///< As a family's. 0: the tail is the last frame, and the next shot's first.
  std::vector<Shot> finished;
  std::optional<Shot> current;
  int frames = 0;  ///< Of all that is finished.

  /// Adds the request's clip to a video of so many frames, which ends on `last_frame`.
  static Workflow extending(EarlierVideo earlier, int frames, StoredObject last_frame, JobRequest request);

  /// There must be no current shot.
  void add_shot(std::string prompt, bool continued);

  /// What to render for the current shot, if there is one.
  std::optional<JobRequest> next() const;

  /// Takes in the current shot's job, which has succeeded.
  void finish_shot(const JobStatus& job);
};

}  // namespace backlot
