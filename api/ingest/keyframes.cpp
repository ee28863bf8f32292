#include "api/ingest/keyframes.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "api/ingest/fitting.hpp"
#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

constexpr double unremarkable_crop = 1.05;

void follow_shape(Submission& submission, Size image, const std::string& param) {
  JobRequest& job = submission.request;
  Framing framing = submission.open_framing.value();
  const CanvasRule& canvas = submission.profile.family().canvas;
  if (!canvas.allows_ratio(image.width, image.height)) {
    throw Failure{Blame::request, errc::invalid_image,
                  fmt::format("the image is {0}x{1}, which is outside 1:{2} to {2}:1; crop it, or give a size",
                              image.width, image.height, canvas.max_ratio)};
  }
  const std::optional<double> named = std::exchange(framing.ratio, ratio_of(image));
  job.spec.size = framed_size(framing, submission.profile, job.warnings);
  if (named && !has_ratio(job.spec.size, *named, canvas)) {
    job.warnings.push_back(
        {"field_overridden",
         fmt::format("{} was overridden by the shape of {}; with fit it would stand", framing.ratio_field, param),
         framing.ratio_field});
  }
}

void warn_if_cropped(JobRequest& job, Size image, const std::string& param) {
  const Size size = job.spec.size;
  const double off = ratio_of(image) / ratio_of(size);
  if (std::max(off, 1 / off) <= unremarkable_crop) return;
  job.warnings.push_back(
      {"keyframe_cropped",
       fmt::format("{} is {}x{}, so it was cropped to the shape of {}x{}; fit=contain keeps all of it", param,
                   image.width, image.height, size.width, size.height),
       param});
}

}  // namespace

void open_image(const ImageInput& input, const Fetcher& fetch,
                const std::function<void(const Image&, std::string_view file)>& use) {
  for_field(input.param, [&] { with_image(fetch(input, input.role), use); });
}

std::vector<Image> fit_keyframes(Submission& submission, const Fetcher& fetch) {
  JobRequest& job = submission.request;
  std::vector<Image> fitted;
  for (const ImageInput& input : submission.images) {
    open_image(input, fetch, [&](const Image& image, std::string_view /*file*/) {
      if (fitted.empty() && submission.open_framing) follow_shape(submission, image.size, input.param);
      if (fitted.empty() && !submission.fit) warn_if_cropped(job, image.size, input.param);
      fitted.push_back(fit_to_canvas(image, job.spec, submission.fit.value_or(Fit::cover)));
    });
  }
  return fitted;
}

void check_webhook_url(const JobRequest& request, const UrlPolicy& policy) {
  if (!request.webhook_url.empty()) for_field("webhook_url", [&] { check_url(request.webhook_url, policy); });
}

}  // namespace backlot
