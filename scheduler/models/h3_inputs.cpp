// What H3 makes of keyframes and references: their sizes, their latents and their labels.

#include <climits>
#include <cmath>
#include <ranges>
#include <regex>
#include <set>

#include <fmt/format.h>

#include "scheduler/models/h3.hpp"

namespace backlot::h3 {
namespace {

constexpr std::pair<const char*, int ReferenceSizes::*> size_fields[] = {
    {"image_short_edge", &ReferenceSizes::image_short_edge},
    {"video_short_edge", &ReferenceSizes::video_short_edge},
    {"video_pixels", &ReferenceSizes::video_pixels},
    {"seen_image_pixels", &ReferenceSizes::seen_image_pixels},
    {"seen_video_pixels", &ReferenceSizes::seen_video_pixels}};

constexpr int min_seen_video_pixels = 4096;

double area_of(Size size) { return static_cast<double>(size.width) * size.height; }

int seen_frames(int frames) { return (frames + frames_between_seen - 1) / frames_between_seen; }

/// Brings `count` pictures within the bounds on all their pixels.
Size within_budget(Size size, int count, int least, int most) {
  const double pixels = count * area_of(size);
  const auto side = [&](int length) {
    if (pixels < least) return static_cast<int>(std::ceil(length * std::sqrt(least / pixels) / canvas_multiple));
    return std::max(1, static_cast<int>(length / std::sqrt(pixels / most) / canvas_multiple));
  };
  if (pixels >= least && pixels <= most) return size;
  return {canvas_multiple * side(size.width), canvas_multiple * side(size.height)};
}

Size image_size(Size source, const ClipSpec& spec, int short_edge) {
  const std::string mode = spec.parameters.text("reference_resize_mode");
  double scale = static_cast<double>(short_edge) / std::min(source.width, source.height);
  if (mode == "match") scale = std::sqrt(area_of(spec.canvas()) / area_of(source));
  if (mode == "match" || mode == "max") scale = std::min(1.0, scale);
  const auto side = [&](int length) {
    return canvas_multiple * std::max(1, static_cast<int>(std::nearbyint(length * scale / canvas_multiple)));
  };
  return {side(source.width), side(source.height)};
}

MediaShape shape_for(MediaKind kind, MediaShape shape, const ClipSpec& spec, const Parameters& stated) {
  const ReferenceSizes sizes = ReferenceSizes::of(stated);
  if (kind == MediaKind::image) {
    shape.size = image_size(shape.size, spec, sizes.image_short_edge);
    shape.seen = within_budget(shape.size, 1, min_vision_pixels, sizes.seen_image_pixels);
  } else if (kind == MediaKind::video) {
    const CanvasRule canvas{.multiple = canvas_multiple, .largest = {sizes.video_pixels, 1}};
    shape.size = canvas.for_ratio(1.0 * shape.size.width / shape.size.height, sizes.video_short_edge);
    const int paired = (seen_frames(shape.frames) + 1) / 2 * 2;
    shape.seen = within_budget(shape.size, paired, min_seen_video_pixels, sizes.seen_video_pixels);
  }
  return shape;
}

/// A soundtrack takes its number from the same counter as a sound by itself.
std::vector<std::vector<std::string>> labels_of(const ClipSpec& spec) {
  std::map<std::string, int> counts;
  const auto next = [&](const char* word) { return fmt::format("<{} {}>", word, ++counts[word]); };
  std::vector<std::vector<std::string>> all;
  for (const Input& input : spec.inputs) {
    std::vector<std::string>& labels = all.emplace_back();
    if (input.kind != MediaKind::audio) labels.push_back(next(input.kind == MediaKind::video ? "Video" : "Picture"));
    if (input.shape.samples > 0) labels.push_back(next("Audio"));
  }
  return all;
}

void warn_of_missing_labels(const ClipSpec& spec, std::vector<Warning>& warnings) {
  constexpr std::size_t most_listed = 8;
  std::vector<std::string> given;
  for (const auto& labels : labels_of(spec)) given.insert(given.end(), labels.begin(), labels.end());
  static const std::regex label{"<(Picture|Image|Video|Audio) ?[0-9]{1,4}>", std::regex::icase};
  std::set<std::string> missing;
  for (std::sregex_iterator named{spec.prompt.begin(), spec.prompt.end(), label};
       named != std::sregex_iterator{} && missing.size() < most_listed; ++named) {
    if (std::ranges::count(given, named->str()) == 0) missing.insert(named->str());
  }
  if (missing.empty()) return;
  warnings.push_back(
      {"unknown_label",
       fmt::format("the prompt names {}, but the references are {}", fmt::join(missing, ", "), fmt::join(given, ", ")),
       "prompt"});
}

/// The model runs outside them, but was not made for that.
void warn_of_stated_limits(const ClipSpec& spec, std::vector<Warning>& warnings) {
  const auto warn = [&](const std::string& fact, const char* limit) {
    warnings.push_back({"reference_out_of_range",
                        fmt::format("{}, and MiniMax states {}; the result may be worse", fact, limit), "references"});
  };
  const auto labels = labels_of(spec);
  std::map<MediaKind, double> totals;
  for (std::size_t index = 0; index < labels.size(); ++index) {
    const MediaShape& shape = spec.inputs[index].shape;
    const Size size = shape.size;
    const MediaKind kind = spec.inputs[index].kind;
    const std::string& label = labels[index].front();
    if (2 * std::max(size.width, size.height) > 5 * std::min(size.width, size.height) + 2 * canvas_multiple) {
      warn(label + " is very narrow", "ratios from 2:5 to 5:2");
    }
    if (kind == MediaKind::image) continue;
    const double seconds = shape.seconds(media_format);
    if (seconds < 2) warn(fmt::format("{} lasts {:.1f} s", label, seconds), "at least 2 s");
    totals[kind] += seconds;
  }
  for (const auto& [kind, seconds] : totals) {
    if (seconds > 15.1)
      warn(fmt::format("the {} references last {:.1f} s in all", name_of(kind), seconds), "15 s at most");
  }
}

std::vector<Warning> warnings_for(const ClipSpec& spec) {
  std::vector<Warning> warnings;
  warn_of_missing_labels(spec, warnings);
  warn_of_stated_limits(spec, warnings);
  return warnings;
}

}  // namespace

ReferenceRule reference_rule() {
  return {.most = 12,
          .most_of = {{MediaKind::image, 9}, {MediaKind::video, 3}, {MediaKind::audio, 3}},
          .least_frames = 22,
          .shape = shape_for,
          .labels = labels_of,
          .warnings = warnings_for};
}

ReferenceSizes ReferenceSizes::of(const Parameters& sizes) {
  ReferenceSizes read;
  for (const auto& [name, field] : size_fields)
    read.*field = static_cast<int>(sizes.number(name).value_or(read.*field));
  return read;
}

Parameters ReferenceSizes::as_parameters() const {
  Parameters sizes;
  for (const auto& [name, field] : size_fields) sizes.set(name, std::int64_t{this->*field});
  return sizes;
}

// A video is cut down to 17n + 5 frames, and a sound is filled up to whole latents.
LatentShape LatentShape::of(const Input& input) {
  const MediaShape& shape = input.shape;
  LatentShape latents = of(shape.size, shape.frames);
  if (input.kind != MediaKind::video) latents.frames = shape.frames;
  const int each = LatentShape{.audio = 1}.audio_samples();
  latents.audio = (shape.samples + each - 1) / each;
  return latents;
}

Size vision_size(Size canvas) { return within_budget(canvas, 1, min_vision_pixels, INT_MAX); }

Size vision_size(const Input& input) { return input.is_reference() ? input.shape.seen : vision_size(input.shape.size); }

std::vector<Caption> captions_of(const ClipSpec& spec) {
  std::vector<Caption> captions;
  const auto labels = labels_of(spec);
  for (std::size_t index = 0; index < labels.size(); ++index) {
    const Input& input = spec.inputs[index];
    const Size grid{vision_size(input).width / canvas_multiple, vision_size(input).height / canvas_multiple};
    // A soundtrack's label comes before its video's.
    for (const std::string& label : std::views::reverse(labels[index])) captions.push_back({label + ": "});
    if (input.kind == MediaKind::image) captions.back().grid = grid;
    // A pair has the mean of its two times, and the last may be one frame twice.
    for (int first = 0, seen = seen_frames(input.shape.frames); input.kind == MediaKind::video && first < seen;
         first += 2) {
      captions.push_back({fmt::format("<{}.{} seconds>", first / 2, first + 1 < seen ? 2 : 0), grid, true});
    }
  }
  return captions;
}

}  // namespace backlot::h3
