#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "scheduler/base/error.hpp"
#include "scheduler/job/format.hpp"
#include "workers/media/video/output.hpp"
#include "workers/media/video/tags.hpp"

namespace backlot {

struct EncoderSettings {
  std::string codec = "libx264";  ///< An FFmpeg encoder that takes `crf` and `preset`.
  int crf = 18;
  std::string preset = "superfast";            ///< Keeps every frame of MiniMax's sample clip above 44 dB.
  std::map<std::string, std::string> options;  ///< FFmpeg's, by name.
};

/// Encodes a moment of video and sound in memory, and throws what a job would fail with.
void check_encoder(const EncoderSettings& settings);

/// Encodes one clip into an MP4: H.264 tagged as BT.709, AAC, and the index at the front.
/// Use it from one thread at a time.
///
/// Errors blame the group: "disk_full", "non_finite_output" or "encoder_failed". An error ends the encoder and removes
/// the file at once, and every later call throws it again. So does destruction before finish(), without throwing.
class Mp4Encoder {
public:
  Mp4Encoder(std::filesystem::path path, Size size, MediaFormat format, const EncoderSettings& settings,
             const Tags& tags = {});
  Mp4Encoder(std::unique_ptr<MediaOutput> output, Size size, MediaFormat format, const EncoderSettings& settings,
             const Tags& tags = {});
  Mp4Encoder(Mp4Encoder&&) noexcept;
  Mp4Encoder& operator=(Mp4Encoder&&) noexcept;
  ~Mp4Encoder();

  /// The whole sound, once, before any frame: one channel after another, clipped to [-1, 1].
  /// If it ends before the picture, silence fills the rest: other tools would drop the frames that have no sound.
  void add_audio(std::span<const float> samples);

  /// The next whole frames: unpadded yuv420p, BT.709 in limited range, each chroma sample at the centre of its block.
  void add_frames(std::span<const std::uint8_t> pixels);

  /// Completes and closes the file, which now belongs to the caller. It is not synced to disk.
  void finish();

private:
  class Pipeline;

  std::unique_ptr<Pipeline> pipeline_;
  Error refusal_{Blame::group, errc::encoder_failed, "the MP4 is already finished"};  ///< Once there is no pipeline.
};

}  // namespace backlot
