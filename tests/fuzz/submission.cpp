// A letter for the encoding (j for JSON, m for multipart with the boundary "b", else URL-encoded), and then a body.

#include "api/request/submission.hpp"

#include "api/request/limits.hpp"
#include "scheduler/base/error.hpp"
#include "scheduler/base/json.hpp"
#include "tests/fuzz/target.hpp"

void fuzz(std::string_view input) {
  using namespace backlot;
  if (input.empty()) return;
  std::string_view type = "application/x-www-form-urlencoded";
  if (input.front() == 'j') type = "application/json";
  if (input.front() == 'm') type = "multipart/form-data; boundary=b";
  const Submission submission = settle(read_order({type, input.substr(1)}), builtin_profiles());

  const ClipSpec& spec = submission.request.spec;
  const auto [width, height] = spec.size;
  invariant(width >= canvas_multiple && height >= canvas_multiple && width % 2 == 0 && height % 2 == 0 &&
                width * height < 1.1 * max_canvas_pixels,
            "an accepted size can be made");
  invariant(playable_frames(spec.frames) == spec.frames, "an accepted length can be made");
  invariant(spec.steps >= 1 && spec.steps <= request_limits::steps, "the steps are in range");
  invariant(submission.images.size() <= 2, "there are two keyframes at most");
  invariant(Json::parse(Json(submission.request).dump()).get<JobRequest>() == submission.request,
            "a job can be stored");
}
