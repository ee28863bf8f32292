#include "api/minimax/task_object.hpp"

#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "api/request/framing.hpp"
#include "api/videos/video_object.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

const char* task_status(const JobStatus& status) {
  if (status.state == JobState::succeeded) return "succeeded";
  if (status.state == JobState::failed) return "failed";
  if (status.state == JobState::cancelled) return "cancelled";
  return status.begun() ? "running" : "queued";
}

/// A canvas is rounded, so 1344x768 stands for 16:9.
std::string ratio_text(Size size) {
  constexpr Size named[] = {{21, 9}, {16, 9}, {4, 3}, {1, 1}, {3, 4}, {9, 16}};
  constexpr double rounding = 0.025;
  const int divisor = std::gcd(size.width, size.height);
  Size ratio{size.width / divisor, size.height / divisor};
  for (const Size each : named) {
    if (std::abs(ratio_of(size) / ratio_of(each) - 1) < rounding) ratio = each;
  }
  return fmt::format("{}:{}", ratio.width, ratio.height);
}

Json usage_of(const JobRequest& request) {
  std::map<MediaKind, double> seconds;
  int images = 0;
  for (const Input& input : request.spec.inputs) {
    if (input.kind != MediaKind::image) seconds[input.kind] += input.shape.seconds(request.spec.format);
    images += input.kind == MediaKind::image && !request.delivery.follows;
  }
  const long input_seconds = std::lround(seconds[MediaKind::video]);
  Json usage{{"total_seconds", input_seconds + duration_of(request)},
             {"input_seconds", input_seconds},
             {"output_seconds", duration_of(request)},
             {"input_image_count", images}};
  if (seconds.contains(MediaKind::audio)) usage["input_audio_seconds"] = std::lround(seconds[MediaKind::audio]);
  return usage;
}

}  // namespace

int duration_of(const JobRequest& request) { return request.frames() / request.spec.format.fps; }

Json task_object(const Job& job, const Json& video) {
  const JobStatus& status = job.status;
  const Size size = job.request.spec.size;
  Json task{{"id", status.id},
            {"model", job.request.model},
            {"status", task_status(status)},
            {"created_at", unix_seconds(status.created_at)},
            {"updated_at", unix_seconds(std::max({status.created_at, status.granted_at, status.ended_at}))},
            {"resolution", fmt::format("{}P", std::min(size.width, size.height))},
            {"duration", duration_of(job.request)},
            {"ratio", ratio_text(size)},
            {"usage", status.video ? usage_of(job.request) : Json::object()},
            {"task_type", "generation"},
            {"modality", "video"}};
  if (status.video) task["content"] = {{"url", video.at("data").at(0).at("url")}};
  if (status.state == JobState::failed) task["error"] = video.at("error");
  return task;
}

Json task_object(const PromptTask& task) {
  return {{"id", task.id},
          {"model", task.model},
          {"status", "succeeded"},
          {"created_at", unix_seconds(task.created_at)},
          {"updated_at", unix_seconds(task.ended_at)},
          {"content", {{"prompt", task.prompt}}},
          {"duration", task.seconds},
          {"ratio", ratio_text(task.size)},
          {"usage",
           {{"total_tokens", task.prompt_tokens + task.completion_tokens},
            {"prompt_tokens", task.prompt_tokens},
            {"completion_tokens", task.completion_tokens}}},
          {"task_type", "h3_context_ir"},
          {"modality", "text"}};
}

}  // namespace backlot
