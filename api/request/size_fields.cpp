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
std::optional<double> ratio_in(const Field& field) {
  const std::string ratio = field.value.is_string() ? field.word() : "";
  if (ratio == "auto" || ratio == "adaptive") return std::nullopt;
  const auto sides = parse_sides(ratio, {":", "/"});
  if (!sides || !canvas_for_ratio(sides->width, sides->height)) {
    field.reject(fmt::format("auto or a ratio like 16:9, from 1:{0} to {0}:1", max_aspect_ratio));
  }
  return sides->width / sides->height;
}

/// From 720 or "720p".
int short_edge_in(const Field& field) {
  std::string name = field.value.is_string() ? field.word() : to_text(field.value);
  if (name.ends_with('p')) name.pop_back();
  const auto edge = Field{"", name}.as_integer();
  const int longest = static_cast<int>(std::sqrt(max_canvas_pixels));
  if (!edge || *edge < canvas_multiple || *edge > longest) {
    field.reject(fmt::format("a short edge from {} that fits the model's area of 1344x768, like 480p, 720p or 768p",
                             canvas_multiple));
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
    refuse("invalid_value", width ? "height" : "width", "width and height go together: give both, or give size");
  }
  return std::nullopt;
}

/// An error is laid on the field that gave the side at fault.
Size checked(const StatedSize& size) {
  const auto& [asked, width, height] = size;
  const auto is_legal = [](double side) { return side >= canvas_multiple && side <= 1e9 && std::fmod(side, 2) == 0; };
  const std::string rule =
      fmt::format("even and at least {}{}", canvas_multiple, width.name == height.name ? " on each side" : "");
  if (!is_legal(asked.width)) width.reject(rule);
  if (!is_legal(asked.height)) height.reject(rule);
  if (!canvas_for_ratio(asked.width, asked.height)) {
    refuse("invalid_value", width.name,
           fmt::format("{0}x{1} is too narrow: the sides must be from 1:{2} to {2}:1", asked.width, asked.height,
                       max_aspect_ratio));
  }
  return {static_cast<int>(asked.width), static_cast<int>(asked.height)};
}

Size within_area(Size asked, const std::string& param, Fields& fields) {
  if (1.0 * asked.width * asked.height <= max_canvas_pixels) return asked;
  const Size reduced = fit_canvas(asked.width, asked.height);
  fields.warn("size_reduced", param,
              fmt::format("{}x{} is more than the model makes, so the video is {}x{}", asked.width, asked.height,
                          reduced.width, reduced.height));
  return reduced;
}

}  // namespace

Framing take_framing(Fields& fields) {
  const std::optional<StatedSize> stated = take_size(fields);
  Framing framing;
  if (const auto ratio = fields.take_first({"target.aspect_ratio", "aspect_ratio", "ratio"}, ratio_in)) {
    framing.ratio = ratio_in(*ratio);
    framing.ratio_field = ratio->name;
  }
  if (const auto edge = fields.take_first({"target.short_edge", "short_edge", "resolution"}, short_edge_in)) {
    framing.short_edge = short_edge_in(*edge);
    framing.edge_field = edge->name;
  }
  if (!stated) return framing;

  const Size size = checked(*stated);
  const std::string& param = stated->width.name;
  const bool other_ratio = !framing.ratio || !has_ratio(size, *framing.ratio);
  const bool other_edge = framing.short_edge && !has_short_edge(size, *framing.short_edge);
  if ((other_ratio && is_target(framing.ratio_field)) || (other_edge && is_target(framing.edge_field))) {
    fields.warn_overridden(param, "target");
    if (!framing.ratio_field.empty()) return framing;
    framing.ratio = ratio_of(size);
    framing.ratio_field = framing.edge_field;
    return framing;
  }
  if (other_ratio && framing.ratio) fields.warn_overridden(framing.ratio_field, param);
  if (other_edge) fields.warn_overridden(framing.edge_field, param);
  return {.size = within_area(size, param, fields), .size_field = param};
}

}  // namespace backlot::request
