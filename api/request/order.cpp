#include "api/request/order.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "api/request/clip_fields.hpp"
#include "api/request/fields.hpp"
#include "api/request/input_fields.hpp"
#include "api/request/limits.hpp"
#include "api/request/lora_fields.hpp"
#include "api/request/media_source.hpp"
#include "api/request/output_fields.hpp"
#include "api/request/size_fields.hpp"
#include "api/request/text.hpp"
#include "api/request/tree.hpp"
#include "api/request/unread.hpp"

namespace backlot {
namespace {

using namespace request;

bool prefers(std::string_view header, std::string_view wanted) {
  while (!header.empty()) {
    const std::string_view preference = take_before(header, ',');
    if (lowercase(trimmed(preference.substr(0, preference.find_first_of("=;")))) == wanted) return true;
  }
  return false;
}

/// Dynamo's clients wait for the video on the route where all others get a job. Only these fields give them away.
bool waits_for_video(const Tree& tree, std::string_view prefer) {
  if (prefers(prefer, "respond-async")) return false;
  if (prefers(prefer, "wait")) return true;
  constexpr std::array markers{"nvext", "response_format", "output_format", "stream"};
  return tree.was_json && std::ranges::any_of(markers, [&](const char* name) {
           const auto found = tree.root.find(name);
           return found != tree.root.end() && (found->is_object() || !is_absent(*found));
         });
}

/// How to answer a client that waits.
ReplyForm take_blocking_form(Fields& fields) {
  if (const auto format = fields.take("output_format"); format && format->word() != "mp4") format->reject("mp4");

  const auto format = fields.take("response_format");
  const bool inline_video = format && format->word() == "b64_json";
  if (format && !inline_video && format->word() != "url") format->reject("url or b64_json");

  const auto stream = fields.take("stream");
  if (stream && !stream->as_boolean().has_value()) stream->reject("true or false");
  if (stream && stream->as_boolean() == true) return ReplyForm::sse;
  return inline_video ? ReplyForm::blocking_b64 : ReplyForm::blocking_url;
}

std::optional<Priority> take_priority(Fields& fields) {
  const auto field = fields.take("priority");
  if (!field) return std::nullopt;
  for (const Priority priority : {Priority::low, Priority::normal, Priority::high}) {
    if (field->value.is_string() && Json(priority) == field->word()) return priority;
  }
  field->reject("low, normal or high");
}

std::map<std::string, std::string> take_metadata(Fields& fields) {
  const auto field = fields.take("metadata");
  const Json pairs = field ? field->structure() : Json{};
  if (pairs.is_null()) return {};
  if (!pairs.is_object()) field->reject("an object of strings");

  std::map<std::string, std::string> metadata;
  for (const auto& [key, given] : pairs.items()) {
    const Json value = Field{"metadata." + key, given}.as_text().value;
    if (value.is_null()) continue;
    if (value.is_structured()) Field{"metadata." + key, value}.reject("text");
    // A form cannot tell 7 from "7", so neither does JSON.
    std::string text = value.is_string() ? value.get<std::string>() : to_text(value);
    if (metadata.size() == request_limits::metadata_pairs || key.size() > request_limits::metadata_key_bytes ||
        text.size() > request_limits::metadata_value_bytes) {
      refuse(errc::invalid_value, "metadata",
             fmt::format("metadata may have {} pairs at most, with keys of up to {} bytes and values of up to {}",
                         request_limits::metadata_pairs, request_limits::metadata_key_bytes,
                         request_limits::metadata_value_bytes));
    }
    metadata.emplace(key, std::move(text));
  }
  return metadata;
}

/// From {"id": ...}, from the id alone, or from a file, which is all that OpenAI's Python client can send.
VideoReference take_video(Fields& fields, const LongValues& long_values) {
  std::optional<Field> video = fields.take_loose("video");
  if (!video)
    refuse(errc::missing_parameter, "video", R"(name the finished video to extend, as "video": {"id": "..."})");
  if (video->value.is_binary()) return {.file = read_media_source(*video, long_values).file};
  const Json id = video->value.is_object() ? video->value.value("id", Json{}) : video->value;
  if (!id.is_string()) video->reject("the id of a finished video, or an object with that id");
  return {.id = std::string{trimmed(id.get_ref<const std::string&>())}};
}

/// Takes all but what says how to answer.
const ModelFamily& take_order(Fields& fields, const LongValues& long_values, const FamilyChooser& choose_family,
                              const std::optional<Partial>& partial, Order& order) {
  if (const auto model = fields.take("model")) order.model = trimmed(model->text());
  const ModelFamily& family = choose_family(order);
  order.drops_references = fields.is_empty_list("references");
  take_inputs(fields, long_values, order);
  order.fit = take_fit(fields);
  order.loras = take_loras(fields);
  take_clip(fields, family, partial, order);
  order.length_follows_sound = order.length_follows_sound && !order.frames;
  order.framing = take_framing(fields, family.canvas);
  order.shape_follows_image = shape_follows_image(order);
  order.priority = take_priority(fields);
  order.metadata = take_metadata(fields);
  if (const auto url = fields.take("webhook_url")) order.webhook_url = trimmed(url->text());
  take_outputs(fields, order);
  return family;
}

void take_rest(Fields& fields, const ModelFamily& family, Order& order) {
  try {
    take_unread(fields, {family, order.fps.value_or(family.format.fps)});
  } catch (const Failure& failure) {
    order.refusal = failure.error();
  }
  order.warnings = std::move(fields).finish();
}

}  // namespace

/// vLLM-Omni's clients must name a ratio, which it ignores beside an image. One in `target`, or with `fit`, is meant.
bool shape_follows_image(const Order& order) {
  const Framing& framing = order.framing;
  return !order.images.empty() && !framing.size && !(framing.ratio && (is_target(framing.ratio_field) || order.fit));
}

Order read_order(const RawSubmission& raw, const FamilyChooser& choose_family) {
  Tree tree = decode_tree(raw.content_type, raw.body);
  const bool waits = waits_for_video(tree, raw.prefer);
  Fields fields{std::move(tree.root)};

  Order order;
  if (raw.extension_route) order.video = take_video(fields, tree.long_values);
  const ModelFamily& family = take_order(fields, tree.long_values, choose_family, std::nullopt, order);
  const ReplyForm blocking_form = take_blocking_form(fields);
  if (raw.sync_route) {
    order.reply = ReplyForm::mp4;
  } else if (waits) {
    order.reply = blocking_form;
  }
  if (order.pause_after_step > 0 && order.reply != ReplyForm::job) {
    refuse(errc::invalid_value, "pause_after_step",
           "this request waits for its video, which a paused job would not bring; send it to POST /v1/videos with the "
           "header 'Prefer: respond-async'");
  }
  take_rest(fields, family, order);
  return order;
}

Order read_partial_order(Fields fields, const LongValues& long_values, const FamilyChooser& choose_family,
                         const Partial& partial) {
  Order order;
  const ModelFamily& family = take_order(fields, long_values, choose_family, partial, order);
  if (const ReplyForm form = take_blocking_form(fields); form != ReplyForm::blocking_url) {
    refuse(errc::unsupported_parameter, form == ReplyForm::sse ? "stream" : "response_format",
           "this route answers at once; follow the video with GET /v1/videos/{id} or its /events");
  }
  take_rest(fields, family, order);
  if (order.refusal) throw Failure{*order.refusal};
  return order;
}

}  // namespace backlot
