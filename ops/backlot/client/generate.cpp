#include "ops/backlot/client/generate.hpp"

#include <fmt/core.h>

#include "ops/backlot/client/clip_file.hpp"
#include "ops/backlot/client/interrupt.hpp"
#include "ops/backlot/client/video_service.hpp"
#include "scheduler/base/crypto.hpp"
#include "scheduler/base/error.hpp"
#include "scheduler/base/printable.hpp"
#include "workers/media/recording/recording.hpp"

namespace backlot::client {
namespace {

/// Nothing for a URL or an id, which the server opens.
std::optional<Content> file_named(const std::string& input) {
  std::error_code error;
  const bool is_elsewhere =
      input.find("://") != std::string::npos || input.starts_with("asset_") || input.starts_with("video_");
  if (input.empty() || (is_elsewhere && !std::filesystem::exists(input, error))) return std::nullopt;
  if (!std::filesystem::is_regular_file(input, error)) {
    throw Failure{Blame::request, errc::unreadable_file,
                  fmt::format("{} is not a file; check the path, or give a URL or asset://NAME", input)};
  }
  Content file = Content::of_file(input);
  check_recording_bytes(file.size());
  return file;
}

std::string media_for(const std::string& input) {
  const std::optional<Content> file = file_named(input);
  return file ? "data:;base64," + to_base64(file->read()) : input;
}

Json lora_for(const std::string& choice) {
  const std::size_t equals = choice.rfind('=');
  if (equals == std::string::npos) return {{"name", choice}};
  return {{"name", choice.substr(0, equals)}, {"scale", choice.substr(equals + 1)}};
}

void add_field(Json& request, const std::string& field) {
  const std::size_t equals = field.find('=');
  const std::string name = field.substr(0, equals);
  if (equals == std::string::npos || name.empty() || request.contains(name)) {
    throw Failure{Blame::request, errc::invalid_option,
                  fmt::format("--set {} must be NAME=VALUE, for a field that no other flag has given", field)};
  }
  request[name] = field.substr(equals + 1);
}

Json request_for(const GenerateOptions& options) {
  Json request{{"prompt", options.prompt}};
  if (options.enhance_prompt) request["enhance_prompt"] = true;
  if (!options.profile.empty()) request["model"] = options.profile;
  if (!options.size.empty()) request["size"] = options.size;
  // As text, since JSON would turn NaN into null, and the server would take that for its default.
  if (options.seconds) request["seconds"] = fmt::format("{}", *options.seconds);
  if (options.steps) request["num_inference_steps"] = *options.steps;
  if (options.step_skipping) request["step_skipping"] = true;
  if (!options.sampler.empty()) request["sampler"] = options.sampler;
  if (options.seed) request["seed"] = *options.seed;
  if (!options.first_frame.empty()) request["first_frame"] = media_for(options.first_frame);
  if (!options.last_frame.empty()) request["last_frame"] = media_for(options.last_frame);
  for (const std::string& reference : options.references) request["references"].push_back(media_for(reference));
  if (!options.reference_resize_mode.empty()) request["reference_resize_mode"] = options.reference_resize_mode;
  for (const std::string& lora : options.loras) request["loras"].push_back(lora_for(lora));
  for (const std::string& field : options.fields) add_field(request, field);
  try {
    request.dump();
  } catch (const Json::type_error&) {
    throw Failure{Blame::request, errc::invalid_encoding, "the prompt is not valid UTF-8; use a UTF-8 locale",
                  "prompt"};
  }
  return request;
}

}  // namespace

void check_files(const GenerateOptions& options) {
  for (const std::string& input : {options.first_frame, options.last_frame}) file_named(input);
  for (const std::string& input : options.references) file_named(input);
}

int generate(const Endpoint& endpoint, const GenerateOptions& options) {
  check_writable(options.output);
  const std::optional<Video> video =
      order_video(endpoint, request_for(options), std::chrono::seconds{options.retry_seconds});
  if (!video) return interrupted_status;
  save_clip(options.output, video->mp4);

  const auto field = [&](const char* name) {
    const Json value = video->job.value(name, Json("?"));
    return value.is_string() ? value.get<std::string>() : to_text(value);
  };
  if (video->job.contains("original_prompt"))
    fmt::print(stderr, "backlot: the prompt was written out as {}\n", printable(field("prompt")));
  fmt::print(stderr, "backlot: wrote {} ({}, {} frames, {} steps, seed {})\n", options.output, field("size"),
             field("num_frames"), field("total_steps"), field("seed"));
  if (field("synthetic") == "true") fmt::print(stderr, "backlot: {}\n", synthetic_notice);
  return 0;
}

}  // namespace backlot::client
