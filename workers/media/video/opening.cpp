#include "workers/media/video/opening.hpp"

#include <fmt/core.h>

#include "workers/media/video/clip_reader.hpp"

namespace backlot {

Opening::Opening(const std::filesystem::path& video, int frames, Mp4Encoder& encoder) : frames_{frames} {
  // The reader would take the encoder's failure for damage. The encoder throws it again at its next call.
  const ClipContents contents = read_clip(
      video, {.frame = [&](Size, std::span<const std::uint8_t> pixels) { encoder.add_opening(pixels); },
              .samples = [this](auto more) { interleaved_.insert(interleaved_.end(), more.begin(), more.end()); }});
  encoder.add_opening({});
  if (const int found = contents.video ? contents.video->frames : 0; found != frames || !contents.damage.empty()) {
    throw Failure{
        Blame::request, "unreadable_clip",
        fmt::format("the video to extend is damaged, with {} of its {} frames. {}", found, frames, contents.damage)};
  }
}

std::vector<float> Opening::followed_by(std::span<const float> clip) const {
  const std::int64_t start = (frames_ - 1L) * audio_sample_rate / frames_per_second;
  const std::int64_t overlap = audio_sample_rate / frames_per_second;
  const std::int64_t clip_length = std::ssize(clip) / audio_channels;
  std::vector<float> joined;
  joined.reserve(audio_channels * (start + clip_length));
  for (int channel = 0; channel < audio_channels; ++channel) {
    // A model's sound may end a moment before its last frame does.
    const auto earlier = [&](std::int64_t at) {
      const std::size_t index = audio_channels * at + channel;
      return index < interleaved_.size() ? interleaved_[index] : 0;
    };
    for (std::int64_t at = 0; at < start; ++at) joined.push_back(earlier(at));
    for (std::int64_t at = 0; at < clip_length; ++at) {
      const float later = clip[channel * clip_length + at];
      const float share = static_cast<float>(at) / overlap;
      joined.push_back(at < overlap ? (1 - share) * earlier(start + at) + share * later : later);
    }
  }
  return joined;
}

}  // namespace backlot
