#include "api/ingest/keyframes.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <utility>

#include <fmt/core.h>

#include "api/ingest/fitting.hpp"
#include "api/outbound/outbound.hpp"
#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

constexpr std::chrono::seconds download_timeout{20};
constexpr int max_redirects = 5;
constexpr double unremarkable_crop = 1.05;

/// The largest image takes about 800 MB to decode, however small its file.
class DecodingTurn {
public:
  DecodingTurn() {
    std::unique_lock lock{mutex_};
    freed_.wait(lock, [] { return free_ > 0; });
    --free_;
  }
  DecodingTurn(const DecodingTurn&) = delete;
  ~DecodingTurn() {
    const std::lock_guard lock{mutex_};
    ++free_;
    freed_.notify_one();
  }

private:
  // Not std::counting_semaphore, which can miss a release in libstdc++ (GCC bug 104928).
  static inline std::mutex mutex_;
  static inline std::condition_variable freed_;
  static inline int free_ = 2;
};

/// Lays whatever `action` refuses on a field.
template <class Action>
void for_field(const std::string& param, Action action) {
  try {
    action();
  } catch (const Failure& failure) {
    const Error& error = failure.error();
    throw Failure{error.blame, error.code, fmt::format("{}: {}", param, error.message), param};
  }
}

std::string download(const std::string& url, const UrlPolicy& policy, const std::stop_token& stop) {
  OutboundReply reply;
  try {
    reply = send({.url = url,
                  .headers = {{"Accept", "image/png, image/jpeg, image/webp, */*;q=0.1"}},
                  .timeout = download_timeout,
                  .max_bytes = max_image_bytes,
                  .redirects = max_redirects,
                  .stop = stop},
                 policy);
  } catch (const Failure& failure) {
    const Error& error = failure.error();
    if (error.blame == Blame::request || error.code == errc::stopped) throw;
    throw Failure{Blame::request, error.code == errc::reply_too_large ? errc::invalid_image : errc::download_failed,
                  error.message};
  }
  if (reply.status / 100 == 2) return std::move(reply.body);
  throw Failure{Blame::request, errc::download_failed,
                fmt::format("the URL was answered with HTTP {}; check that it is public and has not expired, or "
                            "upload the image",
                            reply.status)};
}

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

void open_image(ImageInput& input, const UrlPolicy& policy, const std::stop_token& stop,
                const std::function<void(const Image&, std::string_view file)>& use) {
  for_field(input.param, [&] {
    const std::string bytes = input.url.empty() ? std::move(input.bytes) : download(input.url, policy, stop);
    const DecodingTurn turn;
    use(decode_image(bytes), bytes);
  });
}

std::vector<Image> fit_keyframes(Submission& submission, const UrlPolicy& policy, const std::stop_token& stop) {
  JobRequest& job = submission.request;
  std::vector<Image> fitted;
  for (ImageInput& input : submission.images) {
    open_image(input, policy, stop, [&](const Image& image, std::string_view /*file*/) {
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
