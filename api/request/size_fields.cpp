#include "api/request/size_fields.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "api/request/text.hpp"

namespace backlot::request {
namespace {

struct Sides {
  double width = 0;
  double height = 0;
};

/// Two numbers with one of `separators` between them.
std::optional<Sides> parse_sides(std::string_view text, std::initializer_list<std::string_view> separators) {
  for (const std::string_view separator : separators) {
    const std::size_t at = text.find(separator);
    if (at == std::string_view::npos) continue;
    const auto width = parse_number(text.substr(0, at));
    const auto height = parse_number(text.substr(at + separator.size()));
    if (width && height) return Sides{*width, *height};
  }
  return std::nullopt;
}

std::optional<Sides> parse_size(const Field& field) {
  return parse_sides(field.value.is_string() ? field.word() : "", {"x", "*", "\u00D7"});
}

/// Nothing for one that is left open.
std::optional<double> ratio_in(const Field& field, const CanvasRule& canvas) {
  const std::string ratio = field.value.is_string() ? field.word() : "";
  if (ratio == "auto" || ratio == "adaptive") return std::nullopt;
  const auto sides = parse_sides(ratio, {":", "/"});
  if (!sides || !canvas.allows_ratio(sides->width, sides->height)) {
    field.reject(fmt::format("auto or a ratio like 16:9, from 1:{0} to {0}:1", canvas.max_ratio));
  }
  return sides->width / sides->height;
}

/// From 720 or "720p".
int short_edge_in(const Field& field, const CanvasRule& canvas) {
  std::string name = field.value.is_string() ? field.word() : to_text(field.value);
  if (name.ends_with('p')) name.pop_back();
  const auto edge = Field{"", name}.as_integer();
  const int longest = static_cast<int>(std::sqrt(canvas.max_pixels()));
  if (!edge || *edge < canvas.multiple || *edge > longest) {
    field.reject(fmt::format("a short edge from {} that fits the model's area of {}x{}, like {}p", canvas.multiple,
                             canvas.largest.width, canvas.largest.height, canvas.short_edge));
  }
  return static_cast<int>(*edge);
}

/// A size as it was given, with the field that gave each side.
struct StatedSize {
  Sides sides;
  Field width;
  Field height;
};

std::optional<StatedSize> take_size(Fields& fields) {
  auto size = fields.take("size");
  if (!size && fields.mentions("resolution") && parse_size({"", fields.peek("resolution")})) {
    size = fields.take("resolution");
  }
  const auto width = fields.take("width");
  const auto height = fields.take("height");
  if (size) {
    const auto sides = parse_size(*size);
    if (!sides) size->reject("a width and a height, like 1280x720 (a name like 720p goes in resolution)");
    if (width && width->number() != sides->width) fields.warn_overridden("width", size->name);
    if (height && height->number() != sides->height) fields.warn_overridden("height", size->name);
    return StatedSize{*sides, *size, *size};
  }
  if (width && height) return StatedSize{{width->number(), height->number()}, *width, *height};
  if (width || height) {
    refuse(errc::invalid_value, width ? "height" : "width", "width and height go together: give both, or give size");
  }
  return std::nullopt;
}

/// An error is laid on the field that gave the side at fault.
Size checked(const StatedSize& size, const CanvasRule& canvas) {
  const auto& [asked, width, height] = size;
  const std::string rule =
      fmt::format("even and at least {}{}", canvas.multiple, width.name == height.name ? " on each side" : "");
  if (!canvas.allows_side(asked.width)) width.reject(rule);
  if (!canvas.allows_side(asked.height)) height.reject(rule);
  if (!canvas.allows_ratio(asked.width, asked.height)) {
    refuse(errc::invalid_value, width.name,
           fmt::format("{0}x{1} is too narrow: the sides must be from 1:{2} to {2}:1", asked.width, asked.height,
                       canvas.max_ratio));
  }
  return {static_cast<int>(asked.width), static_cast<int>(asked.height)};
}

Size within_area(Size asked, const CanvasRule& canvas, const std::string& param, Fields& fields) {
  if (1.0 * asked.width * asked.height <= canvas.max_pixels()) return asked;
  const Size reduced = canvas.fit(asked.width, asked.height);
  fields.warn("size_reduced", param,
              fmt::format("{}x{} is more than the model makes, so the video is {}x{}", asked.width, asked.height,
                          reduced.width, reduced.height));
  return reduced;
}

}  // namespace

Framing take_framing(Fields& fields, const CanvasRule& canvas) {
  const auto ratio_of_field = [&](const Field& field) { return ratio_in(field, canvas); };
  const auto edge_of_field = [&](const Field& field) { return short_edge_in(field, canvas); };
  const std::optional<StatedSize> stated = take_size(fields);
  Framing framing;
  if (const auto ratio = fields.take_first({"target.aspect_ratio", "aspect_ratio", "ratio"}, ratio_of_field)) {
    framing.ratio = ratio_of_field(*ratio);
    framing.ratio_field = ratio->name;
  }
  if (const auto edge = fields.take_first({"target.short_edge", "short_edge", "resolution"}, edge_of_field)) {
    framing.short_edge = edge_of_field(*edge);
    framing.edge_field = edge->name;
  }
  if (!stated) return framing;

  const Size size = checked(*stated, canvas);
  const std::string& param = stated->width.name;
  const bool other_ratio = !framing.ratio || !has_ratio(size, *framing.ratio, canvas);
  const bool other_edge = framing.short_edge && !has_short_edge(size, *framing.short_edge, canvas);
  if ((other_ratio && is_target(framing.ratio_field)) || (other_edge && is_target(framing.edge_field))) {
    fields.warn_overridden(param, "target");
    if (!framing.ratio_field.empty()) return framing;
    framing.ratio = ratio_of(size);
    framing.ratio_field = framing.edge_field;
    return framing;
  }
  if (other_ratio && framing.ratio) fields.warn_overridden(framing.ratio_field, param);
  if (other_edge) fields.warn_overridden(framing.edge_field, param);
  return {.size = within_area(size, canvas, param, fields), .size_field = param};
}

}  // namespace backlot::request
