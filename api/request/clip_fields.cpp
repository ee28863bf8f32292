#include "api/request/clip_fields.hpp"

#include <limits>

#include <fmt/format.h>

#include "api/request/limits.hpp"
#include "api/request/text.hpp"

namespace backlot::request {
namespace {

const std::string& bounded_text(const Field& field) {
  if (const std::size_t bytes = field.text().size(); bytes > request_limits::prompt_bytes) {
    refuse(errc::prompt_too_long, field.name,
           fmt::format("{} has {} bytes of UTF-8; shorten it to {} or fewer", field.name, bytes,
                       request_limits::prompt_bytes));
  }
  return field.text();
}

std::string take_prompt(Fields& fields) {
  if (!fields.mentions("prompt")) {
    refuse(errc::missing_parameter, "prompt", "the request has no field named prompt; describe the video in it");
  }
  const std::optional<Field> prompt = fields.take("prompt");
  if (!prompt || trimmed(prompt->text()).empty()) {
    refuse(errc::invalid_value, "prompt", "prompt is empty; describe the video in it");
  }
  return bounded_text(*prompt);
}

std::optional<bool> take_enhancement(Fields& fields) {
  const auto field = fields.take("enhance_prompt");
  if (field && !field->as_boolean().has_value()) field->reject("true or false");
  return field ? field->as_boolean() : std::nullopt;
}

std::optional<int> take_rate(Fields& fields, const ModelFamily& family) {
  const int usual = family.format.fps;
  if (family.other_rates.empty()) {
    if (const auto fps = fields.take("fps"); fps && fps->number() != usual) {
      fps->reject(fmt::format("{}, the model's only rate", usual));
    }
    return std::nullopt;
  }
  const auto fps = fields.take_first({"fps", "frame_rate"}, [](const Field& field) { return field.number(); });
  if (!fps) return std::nullopt;
  if (!family.has_rate(fps->number()))
    fps->reject(fmt::format("one of {}, {}", usual, fmt::join(family.other_rates, ", ")));
  return static_cast<int>(fps->number());
}

void take_length(Fields& fields, const ModelFamily& family, const Partial& partial, Order& order) {
  const int rate = order.fps.value_or(partial.fps.value_or(family.format.fps));
  const FrameRule rule = partial.exact_length ? family.frames.trimmed() : family.frames;
  const auto frames_of = [&](const Field& length) {
    return rule.playable(length.name == "num_frames" ? length.integer()
                                                     : family.format_at(rate).frames_in(length.number()));
  };
  const auto length = fields.take_first(
      {"target.duration_seconds", "duration_seconds", "duration", "num_frames", "seconds"}, frames_of);
  if (!length) return;
  if (length->name != "num_frames") order.seconds = length->number();
  order.frames = frames_of(*length);
  if (order.frames) return;
  length->reject(order.seconds ? rule.range_in_seconds(rate) : fmt::format("from {} to {}", rule.least, rule.most));
}

ParameterValue value_for(const Parameter& row, const Field& field) {
  using enum Parameter::Type;
  if (row.type == whole) return field.integer();
  if (row.type == number || row.type == positive) return field.number();
  if (row.type == choice) return field.word();
  if (row.type != flag) return bounded_text(field);
  if (const auto value = field.as_boolean()) return *value;
  field.reject(row.expected());
}

Parameters take_parameters(Fields& fields, const ModelFamily& family) {
  Parameters parameters;
  for (const Parameter& row : family.parameters) {
    const auto field = row.by_request ? fields.take(row.name) : std::nullopt;
    if (!field) continue;
    ParameterValue value = value_for(row, *field);
    if (row.type == Parameter::Type::choice && value == ParameterValue{"default"}) continue;
    if (!row.admits(value)) field->reject(row.expected());
    parameters.set(row.name, std::move(value));
  }
  return parameters;
}

/// Nothing if the server is to pick one.
std::optional<std::uint64_t> take_seed(Fields& fields) {
  const auto field = fields.take("seed");
  if (!field || field->as_integer() == -1) return std::nullopt;
  if (const auto seed = field->as_unsigned()) return seed;
  field->reject(fmt::format("a whole number from 0 to {}, or -1 for any", std::numeric_limits<std::uint64_t>::max()));
}

}  // namespace

void take_clip(Fields& fields, const ModelFamily& family, const std::optional<Partial>& partial, Order& order) {
  if (!partial || (fields.mentions("prompt") && !is_absent(fields.peek("prompt")))) order.prompt = take_prompt(fields);
  order.enhance_prompt = take_enhancement(fields);
  order.fps = take_rate(fields, family);
  take_length(fields, family, partial.value_or(Partial{}), order);
  if (const auto steps = fields.take("num_inference_steps")) order.steps = steps->integer();
  order.parameters = take_parameters(fields, family);
  order.seed = take_seed(fields);
}

}  // namespace backlot::request
