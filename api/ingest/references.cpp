#include "api/ingest/references.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/ingest/keyframes.hpp"
#include "workers/media/image/resize.hpp"
#include "workers/media/recording/recording.hpp"

namespace backlot {
namespace {

struct Opened {
  const ReferenceInput* given;
  Content content;
  Input input;
};

[[noreturn]] void refuse_media(const std::string& message) {
  throw Failure{Blame::request, errc::invalid_media, message};
}

void require_ratio(Size size, const CanvasRule& canvas, ErrorCode code) {
  if (canvas.allows_ratio(size.width, size.height)) return;
  throw Failure{Blame::request, code,
                fmt::format("it is {0}x{1}, which is outside 1:{2} to {2}:1; crop it", size.width, size.height,
                            canvas.max_ratio)};
}

class Preparation {
public:
  explicit Preparation(Submission& submission)
      : submission_{submission}, spec_{submission.request.spec}, family_{submission.profile.family()} {}

  /// As SGLang does. A video without sound leaves the length as it is.
  void follow_sound(const Opened& opened) {
    const Recording found = measure_recording(opened.content, excerpt_of(*opened.given, family_.frames.most));
    if (found.shape.samples == 0) return;
    const double seconds = static_cast<double>(found.shape.samples) / spec_.format.sample_rate;
    const std::optional<int> frames = family_.frames_for(seconds);
    if (!frames || found.goes_on) {
      refuse_media(
          fmt::format("a clip with no duration lasts as long as this sound, which must then be {} to {} s; give "
                      "target.duration_seconds",
                      family_.frames.least / spec_.format.fps, family_.frames.most / spec_.format.fps));
    }
    spec_.frames = *frames;
  }

  void take_image(Opened& opened) const {
    const ReferenceInput& given = *opened.given;
    if (given.sound_only || given.needs_sound || given.start_seconds > 0)
      refuse_media("it is an image, which has no sound and no time");
    with_image(opened.content, [&](const Image& image, std::string_view /*file*/) {
      require_ratio(image.size, family_.canvas, errc::invalid_image);
      opened.input = input_of(MediaKind::image, {image.size}, given);
      opened.input.shape = given.prepared.value_or(opened.input.shape);
      Spool pixels;
      const Image sized = stretch(image, opened.input.shape.size);
      for (std::size_t at = 0; at < sized.rgb.size(); at += Spool::block_bytes)
        pixels.add(bytes_of(sized).substr(at, Spool::block_bytes));
      opened.content = std::move(pixels).finish();
    });
  }

  void take_recording(Opened& opened) {
    const ReferenceInput& given = *opened.given;
    const auto [kind, shape, seconds, goes_on] = measure_recording(opened.content, excerpt_of(given, spec_.frames));
    const int least = family_.references.least_frames;
    const std::string from = given.start_seconds > 0 ? fmt::format(" from {} s on", given.start_seconds) : "";
    if (kind == MediaKind::video && shape.frames < least) {
      refuse_media(
          fmt::format("the video lasts {:.2f} s{}, and must last at least {:.2f} s; send a longer one, or a frame of "
                      "it as an image",
                      spec_.format.seconds_of(shape.frames), from, spec_.format.seconds_of(least)));
    }
    if (shape.samples == 0 && (kind == MediaKind::audio || given.needs_sound))
      refuse_media(fmt::format("it has no sound{}", from));
    if (kind == MediaKind::video) require_ratio(shape.size, family_.canvas, errc::invalid_media);
    opened.input = input_of(kind, shape, given);
    if (!goes_on) return;
    submission_.request.warnings.push_back({"reference_cut",
                                            fmt::format("{} is longer than the clip, so only its first {:.1f} s{} are "
                                                        "used; start_time_seconds chooses another part",
                                                        given.param, spec_.format.seconds_of(spec_.frames), from),
                                            given.param});
  }

private:
  Excerpt excerpt_of(const ReferenceInput& given, int frames) const {
    return {spec_.format, frames, given.start_seconds, given.sound_only};
  }

  Input input_of(MediaKind kind, const MediaShape& source, const ReferenceInput& given) const {
    return {InputRole::reference,
            kind,
            {},
            family_.references.shape(kind, source, spec_, submission_.profile.input_sizes),
            given.start_seconds};
  }

  Submission& submission_;
  ClipSpec& spec_;
  const ModelFamily& family_;
};

void require_counts(const ReferenceRule& rule, const std::vector<MediaKind>& kinds) {
  if (const std::string fault = rule.fault_in(kinds); !fault.empty())
    throw Failure{Blame::request, errc::invalid_value, fault, "references"};
}

/// Gets the files, and checks all that can be known without decoding any.
std::vector<Opened> open_all(const Submission& submission, const Fetcher& fetch) {
  std::vector<Opened> all;
  std::vector<MediaKind> images;
  for (const ReferenceInput& given : submission.references) {
    for_field(given.param, [&] {
      const Content file = fetch(given, InputRole::reference);
      is_image(file) ? check_image_bytes(file.size()) : check_recording_bytes(file.size());
      if (is_image(file)) images.push_back(MediaKind::image);
      all.push_back({&given, file});
    });
  }
  if (!images.empty()) require_counts(submission.profile.family().references, images);
  return all;
}

}  // namespace

std::vector<Content> prepare_references(Submission& submission, const Fetcher& fetch) {
  if (submission.references.empty()) return {};
  std::vector<Opened> all = open_all(submission, fetch);
  Preparation preparation{submission};
  for (Opened& opened : all) {
    for_field(opened.given->param, [&] {
      if (is_image(opened.content)) return preparation.take_image(opened);
      if (submission.length_follows_sound) preparation.follow_sound(opened);
      preparation.take_recording(opened);
    });
  }
  std::ranges::stable_sort(
      all, {}, [](const Opened& each) { return each.given->grouped ? std::optional{each.input.kind} : std::nullopt; });

  JobRequest& job = submission.request;
  std::vector<Content> contents;
  std::vector<MediaKind> kinds;
  for (auto& [given, content, input] : all) {
    input.object = {.bytes = content.size(), .sha256 = content.sha256()};
    job.spec.inputs.push_back(input);
    contents.push_back(content);
    kinds.push_back(input.kind);
  }
  const ReferenceRule& rule = submission.profile.family().references;
  require_counts(rule, kinds);
  std::ranges::move(rule.warnings(job.spec), std::back_inserter(job.warnings));
  return contents;
}

}  // namespace backlot
