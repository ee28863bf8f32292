#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "scheduler/base/content.hpp"
#include "scheduler/job/deliverable.hpp"
#include "scheduler/job/request.hpp"
#include "workers/media/video/mp4_encoder.hpp"

/// Makes a film's files from its pieces and its soundtrack, on the CPU, in memory that does not grow with its length.
namespace backlot {

inline constexpr std::size_t max_sound_layers = 32;

struct AssemblyPiece {
  /// A master, or one of our own MP4s. It is called once, in order, when the piece before has been let go.
  std::function<Content()> open;
  int frames = 0;  ///< It has exactly so many; otherwise the request's "unreadable_clip".
};

struct SoundLayer {
  std::function<Content()> open;  ///< A client's sound or video. Only backlot-media decodes it.
  double at_seconds = 0;          ///< Where it begins in the film.
  double from_seconds = 0;        ///< Where it begins in its file.
  std::optional<double> seconds;  ///< How long it plays. Nothing: to its end, or the film's.
  double gain = 1;                ///< Linear.
  double fade_in_seconds = 0;
  double fade_out_seconds = 0;
  bool replaces = false;  ///< The pieces' own sound is silent while this layer plays.
};

struct AssemblyOutput {
  Deliverable deliverable;
  std::filesystem::path path;
};

struct Assembly {
  Size size;
  MediaFormat format;
  std::vector<AssemblyPiece> pieces;  ///< All of that size and format, though their sound may have any rate.
  double own_gain = 1;                ///< Of the pieces' sound.
  std::vector<SoundLayer> layers;
  std::vector<AssemblyOutput> outputs;
  EncoderSettings h264;
  Tags tags;
};

/// Decodes each piece once, and writes all the outputs. In each, picture and sound last exactly as long as the pieces'
/// frames. Returns what the client should know, such as that the mix was limited.
///
/// `on_progress` is called about every second or more often, and may throw to abandon the work. After any exception no
/// output is left. A layer that cannot be used is the request's "invalid_media"; other errors are as for Mp4Encoder.
std::vector<Warning> assemble(const Assembly& assembly, const std::function<void(int frames_done)>& on_progress);

/// Throws the request's "unsupported_parameter" for "formats" if this FFmpeg lacks an encoder, or the size does not
/// suit. It encodes nothing.
void check_deliverable(const Deliverable& deliverable);

/// Writes the sound of one of our MP4s as a WAV deliverable, exactly as long as the picture, which it does not decode.
void extract_sound(const std::filesystem::path& mp4, const std::filesystem::path& wav);

}  // namespace backlot
