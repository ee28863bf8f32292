#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "scheduler/base/content.hpp"
#include "scheduler/job/clip.hpp"

/// Videos and sounds as clients send them. Each call runs backlot-media, so that a crash, a hang or a greed for memory
/// costs one request and not the server.
///
/// A file that cannot be used is the request's "invalid_media". A decoder that cannot start is the group's
/// "decoder_missing".
namespace backlot {

inline constexpr std::int64_t max_recording_bytes = 200 << 20;
inline constexpr int max_recording_pixels = 8192 * 4352;  ///< Of a frame.
inline constexpr std::chrono::seconds max_recording_time{120};
inline constexpr std::size_t max_recording_memory = std::size_t{4} << 30;

/// The part of a file that a clip uses, and the rates that it is brought to.
struct Excerpt {
  MediaFormat format;
  int frames = 0;  ///< It lasts no longer than these.
  double start_seconds = 0;
  bool sound_only = false;  ///< A video then counts as a sound.

  static Excerpt of(const Input& input, const ClipSpec& spec) {
    return {spec.format, spec.frames, input.start_seconds, input.kind == MediaKind::audio};
  }
};

struct Recording {
  MediaKind kind = MediaKind::video;
  MediaShape shape;      ///< Of the excerpt, at the size at which a player shows it.
  double seconds = 0;    ///< Of the whole file, as far as it says.
  bool goes_on = false;  ///< After the excerpt.
};

void check_recording_bytes(std::int64_t count);

/// Decodes the excerpt, so that damage shows now, and keeps nothing of it. Only four threads do at once.
Recording measure_recording(const Content& file, const Excerpt& excerpt);

/// Adds the excerpt to `out`, as MediaShape::bytes describes. `shape` has what was measured, at any size. Frames are
/// upright and in the colours of ordinary video. Mono is on every channel, and surround sound is mixed down.
void decode_recording(const Content& file, const Excerpt& excerpt, const MediaShape& shape, const Descriptor& out);

/// How long a file's sound lasts. Decodes all of it, so that damage shows now. A file without sound is refused.
double sound_seconds(const Content& file);

/// A stretch of a file's sound, of any length.
struct Passage {
  int sample_rate = 0;
  int channels = 0;
  double start_seconds = 0;
  std::int64_t samples = 0;  ///< Of a channel, at most.
};

/// Adds the passage to the file `out` as interleaved floats, which may pass full scale, and returns whether the sound
/// goes on after it. Meanwhile it calls `on_wait` a few times a second, which may throw. A full disk is "disk_full".
bool decode_passage(const Content& file, const Passage& passage, const Descriptor& out,
                    const std::function<void()>& on_wait);

}  // namespace backlot
