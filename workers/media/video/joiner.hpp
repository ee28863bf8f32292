#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "workers/media/video/mp4_encoder.hpp"

namespace backlot {

/// Makes one ordinary MP4 of pieces that have one size and format. It copies their packets, so it loses nothing and
/// decodes nothing. A piece is a FragmentEncoder's segment; the first may also be any finished video of ours.
///
/// The result has the last piece's tags, and its sound ends with its picture. A piece that cannot be read is the
/// request's "unreadable_clip", and other errors are as for Mp4Encoder. After any error it must not be used.
class Joiner {
public:
  Joiner(std::unique_ptr<MediaOutput> output, MediaFormat format);
  ~Joiner();

  /// Begins with a video and the segment that was encoded with settings_to_follow() it.
  void add(const std::filesystem::path& video, std::string_view segment);
  /// Adds a segment whose settings are those of an earlier piece, if there is one.
  void add(std::string_view segment);

  int frames() const;

  /// Writes nothing if nothing was added.
  void finish();

private:
  class Tracks;

  std::unique_ptr<MediaOutput> output_;  ///< Until the first piece.
  MediaFormat format_;
  std::unique_ptr<Tracks> tracks_;
};

/// The settings for a segment that is to be joined to `video`: the `usual` ones, or those of a live session, if the
/// video was made with them, since players are surest of a track with one set. Otherwise the usual ones under a new id.
EncoderSettings settings_to_follow(const std::filesystem::path& video, Size size, MediaFormat format,
                                   const EncoderSettings& usual);

}  // namespace backlot
