#include "api/request/output_fields.hpp"

#include <fmt/format.h>

#include "api/request/found_media.hpp"
#include "api/request/limits.hpp"
#include "api/request/text.hpp"

namespace backlot::request {
namespace {

constexpr const char* some_formats = "mp4, prores, h265, webm or wav, with a size if wanted, like prores-1920x1080";

std::optional<Size> size_named(std::string_view text) {
  static constexpr int least_side = 32;
  static constexpr int most_side = 4096;
  const auto width = Field{"", take_before(text, 'x')}.as_integer();
  const auto height = Field{"", text}.as_integer();
  const auto fits = [](std::optional<std::int64_t> side) {
    return side >= least_side && side <= most_side && *side % 2 == 0;
  };
  return fits(width) && fits(height) ? std::optional{Size{static_cast<int>(*width), static_cast<int>(*height)}}
                                     : std::nullopt;
}

Deliverable deliverable_of(const Field& field, std::string_view name, std::string_view size) {
  const std::optional<FileFormat> format = format_named(name);
  if (!format) field.reject(some_formats);
  if (size.empty()) return {*format};
  if (format == FileFormat::wav) field.reject("wav alone, since sound has no size");
  if (!size_named(size)) field.reject("a format with even sides from 32 to 4096, like mp4-1920x1080");
  return {*format, *size_named(size)};
}

/// "prores", "prores-1920x1080", or a size alone for an MP4.
Deliverable deliverable_named(const Field& field, std::string_view text) {
  if (format_named(text)) return deliverable_of(field, text, "");
  const std::size_t end = text.find_last_of("-@: ");
  if (end != std::string_view::npos) return deliverable_of(field, trimmed(text.substr(0, end)), text.substr(end + 1));
  if (!size_named(text)) field.reject(some_formats);
  return deliverable_of(field, "mp4", text);
}

Deliverable deliverable_in(Field object) {
  const auto format = take_member(object, "format");
  const auto size = take_member(object, "size");
  if (!is_absent(object.value)) object.reject("a format and a size, and nothing else");
  const std::string name = format ? format->word() : "mp4";
  return deliverable_of(size && format_named(name) ? *size : format.value_or(object), name, size ? size->word() : "");
}

std::optional<std::vector<Deliverable>> take_formats(Fields& fields) {
  const bool wants_none = fields.is_empty_list("formats");
  auto field = fields.take_structure("formats");
  if (!field && !wants_none) return std::nullopt;
  std::vector<Deliverable> all;
  const auto add = [&](const Deliverable& one) {
    if (one == Deliverable{} || std::ranges::count(all, one) > 0) return;  // Every video has its plain MP4.
    if (all.size() == request_limits::formats) {
      refuse(errc::invalid_value, "formats",
             fmt::format("a video may have {} formats at most", request_limits::formats));
    }
    all.push_back(one);
  };
  for (const Field& item : field ? elements_of(std::move(*field)) : std::vector<Field>{}) {
    if (item.value.is_object()) {
      add(deliverable_in(item));
      continue;
    }
    const std::string names = item.word();
    for (std::string_view rest = names; !rest.empty();) {
      if (const std::string_view name = trimmed(take_before(rest, ',')); !name.empty())
        add(deliverable_named(item, name));
    }
  }
  return all;
}

int count_within(const Field& field, int least, int most) {
  const auto count = field.as_integer();
  if (!count || count < least || count > most) field.reject(fmt::format("a whole number from {} to {}", least, most));
  return static_cast<int>(*count);
}

}  // namespace

void take_outputs(Fields& fields, Order& order) {
  // Clients send 1 unasked under one name, and what their user chose under another.
  for (const char* name :
       {"n", "num_outputs_per_prompt", "num_videos_per_prompt", "num_videos", "number_of_videos", "sample_count"}) {
    const auto field = fields.take(name);
    const int takes = field ? count_within(*field, 1, request_limits::takes) : 1;
    if (takes > 1 && order.takes > 1 && takes != order.takes)
      field->reject(fmt::format("{}, as another field says", order.takes));
    order.takes = std::max(order.takes, takes);
  }
  if (const auto step = fields.take("pause_after_step"))
    order.pause_after_step = count_within(*step, 1, request_limits::steps);
  order.formats = take_formats(fields);
  const Field single{"format", fields.mentions("format") ? fields.peek("format") : Json{}};
  if (single.value.is_string() && format_named(single.word()).value_or(FileFormat::mp4) != FileFormat::mp4) {
    refuse(errc::unsupported_parameter, "format", "format would not be followed; give it as formats");
  }
}

void require_one_take(const Order& order, std::string_view subject) {
  if (order.takes == 1 && order.pause_after_step == 0) return;
  const char* const param = order.takes > 1 ? "n" : "pause_after_step";
  refuse(errc::unsupported_parameter, param,
         fmt::format("{} makes one video and does not pause; leave {} out, and choose among takes with POST /v1/videos",
                     subject, param));
}

}  // namespace backlot::request
