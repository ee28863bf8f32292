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
  const auto family_of = [](const Order& order) -> const ModelFamily& {
    return family_of_model(order.model, builtin_profiles());
  };
  const Submission submission =
      fill_in(read_order({type, Content{std::string{input.substr(1)}}}, family_of), builtin_profiles());

  const ClipSpec& spec = submission.request.spec;
  const ModelFamily& family = submission.profile.family();
  const auto [width, height] = spec.size;
  invariant(family.canvas.allows_side(width) && family.canvas.allows_side(height) &&
                width * height < 1.1 * family.canvas.max_pixels(),
            "an accepted size can be made");
  invariant(spec.frames % family.frames.stride == family.frames.offset, "an accepted length can be made");
  invariant(spec.steps >= 1 && spec.steps <= request_limits::steps, "the steps are in range");
  invariant(submission.images.size() <= 2, "there are two keyframes at most");
  invariant(Json::parse(Json(submission.request).dump()).get<JobRequest>() == submission.request,
            "a job can be stored");
}
