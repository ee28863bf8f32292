#include "api/request/clip_fields.hpp"

#include <limits>

#include <fmt/core.h>

#include "api/request/limits.hpp"
#include "api/request/text.hpp"

namespace backlot::request {
namespace {

std::string take_prompt(Fields& fields) {
  if (!fields.mentions("prompt")) {
    refuse("missing_parameter", "prompt", "the request has no field named prompt; describe the video in it");
  }
  const std::optional<Field> prompt = fields.take("prompt");
  if (!prompt || trimmed(prompt->text()).empty()) {
    refuse("invalid_value", "prompt", "prompt is empty; describe the video in it");
  }
  if (const std::size_t bytes = prompt->text().size(); bytes > request_limits::prompt_bytes) {
    refuse("prompt_too_long", "prompt",
           fmt::format("prompt has {} bytes of UTF-8; shorten it to {} or fewer", bytes, request_limits::prompt_bytes));
  }
  return prompt->text();
}

std::optional<int> frames_of(const Field& length) {
  return playable_frames(length.name == "num_frames" ? length.integer() : frames_in(length.number()));
}

std::optional<int> take_frames(Fields& fields) {
  if (const auto fps = fields.take("fps"); fps && fps->number() != frames_per_second) {
    fps->reject(fmt::format("{}, the model's only rate", frames_per_second));
  }
  const auto length = fields.take_first(
      {"target.duration_seconds", "duration_seconds", "duration", "num_frames", "seconds"}, frames_of);
  if (!length) return std::nullopt;
  if (const auto frames = frames_of(*length)) return frames;
  const int unit = length->name == "num_frames" ? 1 : frames_per_second;
  length->reject(fmt::format("from {} to {}", min_requested_frames / unit, max_requested_frames / unit));
}

std::optional<double> take_shift(Fields& fields, std::string_view name) {
  const auto field = fields.take(name);
  if (!field) return std::nullopt;
  if (field->number() <= 0) field->reject("positive");
  return field->number();
}

/// Nothing if the server is to pick one.
std::optional<std::uint64_t> take_seed(Fields& fields) {
  const auto field = fields.take("seed");
  if (!field || field->as_integer() == -1) return std::nullopt;
  if (const auto seed = field->as_unsigned()) return seed;
  field->reject(fmt::format("a whole number from 0 to {}, or -1 for any", std::numeric_limits<std::uint64_t>::max()));
}

}  // namespace

void take_clip(Fields& fields, Order& order) {
  order.prompt = take_prompt(fields);
  order.frames = take_frames(fields);
  if (const auto steps = fields.take("num_inference_steps")) order.steps = steps->integer();
  order.flow_shift = take_shift(fields, "flow_shift");
  order.audio_flow_shift = take_shift(fields, "audio_flow_shift");
  order.seed = take_seed(fields);
}

}  // namespace backlot::request
