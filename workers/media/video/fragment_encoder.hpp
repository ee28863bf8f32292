#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "scheduler/job/request.hpp"
#include "workers/media/video/mp4_encoder.hpp"

namespace backlot {

/// What a browser needs to be told of a segment.
inline constexpr const char* segment_mime = R"(video/mp4; codecs="avc1.42E01E,mp4a.40.2")";

struct SegmentShape {
  Size size;
  MediaFormat format;
  int frames = 0;                ///< Of the clip.
  int skipped = 0;               ///< The clip's first frames, which are left out with their sound.
  std::int64_t first_frame = 0;  ///< Its place in the whole video.

  static SegmentShape of(const JobRequest& request) {
    const ClipSpec& spec = request.spec;
    return {spec.size, spec.format, spec.frames, request.skipped_frames(), request.delivery.first_frame};
  }
};

/// Where the sound of a segment that begins at this frame begins, in samples: the nearest start of an AAC packet.
std::int64_t first_sample(std::int64_t frame, MediaFormat format);

/// With these a segment's header depends on its size and rate alone, and no frame is held back.
EncoderSettings live_settings(int crf);

/// The pieces in which a FragmentEncoder's file came.
std::vector<std::string_view> pieces_of(std::string_view segment);

/// Encodes one segment of a longer video as a fragmented MP4 whose time starts at zero. Use it from one thread.
///
/// The file comes in pieces: its header, and then fragments. With live_settings() each begins with a key frame. They
/// are cut at the same frames whoever encodes the segment, so one attempt's pieces can follow another's. The sound is
/// cut on the packet grid of the whole video, so segments join without padding or drift, and the codec's own window
/// fades one into the next. The sound lasts at least as long as the picture, so its last packet may be one that the
/// next segment's first replaces. Input and errors are as for Mp4Encoder. After an error it must not be used.
class FragmentEncoder {
public:
  using Listener = std::function<void(std::string_view piece)>;

  FragmentEncoder(SegmentShape shape, const EncoderSettings& settings, const Tags& tags, Listener listener);
  ~FragmentEncoder();

  void add_audio(std::span<const float> samples);
  void add_frames(std::span<const std::uint8_t> pixels);

  bool complete() const;
  /// The pieces so far, end to end.
  std::string_view file() const;

private:
  class Pipeline;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace backlot
