#include "ops/backlot/client/checks.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "scheduler/models/family.hpp"
#include "workers/media/video/loudness.hpp"

namespace backlot::client {
namespace {

/// The format of the first family that has both of the clip's rates, or else the default's.
MediaFormat likeliest_format(const ClipContents& clip) {
  for (const ModelFamily* family : model_families()) {
    if (!clip.video || !clip.audio || clip.audio->sample_rate != family->format.sample_rate) continue;
    if (const int fps = static_cast<int>(std::lround(clip.video->rate)); family->has_rate(fps))
      return family->format_at(fps);
  }
  return family_named({}).format;
}

Check exactly(std::string name, const std::string& expected, const std::string& found) {
  return {std::move(name), expected == found, expected, found};
}

std::string size_text(Size size) { return fmt::format("{}x{}", size.width, size.height); }

Check within_a_frame(std::string name, std::string_view reference, double expected, double found, int fps) {
  return {std::move(name), std::abs(found - expected) <= 1.0 / fps + 1e-6,
          fmt::format("within a frame of {}{:.3f} s", reference, expected), fmt::format("{:.3f} s", found)};
}

/// A clip may fade to black or hold a shot, but not for most of its length.
Check at_most_half(std::string name, std::string_view what, int count, int frames) {
  return {std::move(name), frames > 0 && 2 * count <= frames, fmt::format("at most half the frames {}", what),
          fmt::format("{} of {}", count, frames)};
}

Check frame_rate(const VideoTrack& video, int fps) {
  const bool steady = video.longest_frame * video.rate < 1.5;
  return {"frame_rate", steady && std::abs(video.rate - fps) < 0.005, fmt::format("{} fps, steady", fps),
          fmt::format("{:.5g} fps, {}", video.rate, steady ? "steady" : "uneven")};
}

}  // namespace

std::vector<Check> check_clip(const ClipMeasures& clip, const std::optional<Expectation>& expected) {
  const auto& [container, comment, duration, video, audio, damage] = clip.contents;
  const MediaFormat format = expected ? expected->format : likeliest_format(clip.contents);
  std::vector<Check> checks{exactly("container", "mp4", container),
                            {"decodes", damage.empty(), "no errors", damage.empty() ? "no errors" : damage}};

  checks.push_back(exactly("video_codec", "h264", video ? video->codec : "no video"));
  if (video) {
    checks.push_back(exactly("pixel_format", "yuv420p", video->pixel_format));
    checks.push_back(frame_rate(*video, format.fps));
    if (expected) {
      checks.push_back(exactly("size", size_text(expected->size), size_text(video->size)));
      checks.push_back(exactly("frames", std::to_string(expected->frames), std::to_string(video->frames)));
    }
    checks.push_back(at_most_half("not_black", "black", clip.black_frames, video->frames));
    checks.push_back(at_most_half("not_frozen", "in one still", clip.longest_still, video->frames));
  }

  checks.push_back(exactly("audio_codec", "aac", audio ? audio->codec : "no audio"));
  if (audio) {
    checks.push_back(
        exactly("sample_rate", fmt::format("{} Hz", format.sample_rate), fmt::format("{} Hz", audio->sample_rate)));
    checks.push_back(exactly("channels", std::to_string(format.channels), std::to_string(audio->channels)));
    checks.push_back({"not_silent", clip.loudness > quietest_sound, fmt::format("above {} dB", quietest_sound),
                      clip.loudness ? fmt::format("{:.1f} dB", *clip.loudness) : "silence"});
  }

  if (video && audio) {
    checks.push_back(within_a_frame("start_sync", "the picture's ", video->start, audio->start, format.fps));
    checks.push_back(within_a_frame("end_sync", "the picture's ", video->end, audio->end, format.fps));
    const double decoded = std::max(video->end, audio->end) - std::min(video->start, audio->start);
    checks.push_back(
        within_a_frame("duration", "", expected ? format.seconds_of(expected->frames) : decoded, duration, format.fps));
  }
  return checks;
}

std::vector<Check> check_picture(const ClipMeasures& clip) {
  const int frames = clip.contents.video.value().frames;
  // Each rank denoises a stretch of the clip, so one faulty rank may spoil as little as an eighth.
  return {at_most_half("not_blank", "of one colour", clip.blank_frames, frames),
          {"not_noise", 10 * clip.noise_frames <= frames, "at most a tenth of the frames noise",
           fmt::format("{} of {}", clip.noise_frames, frames)}};
}

}  // namespace backlot::client
