#pragma once

#include <optional>
#include <vector>

#include "scheduler/job/format.hpp"
#include "workers/media/rate_converter.hpp"
#include "workers/media/video/assembly/track_decoder.hpp"

namespace backlot {

/// Makes one sound of the pieces' sounds. Each gives exactly the samples that are asked of it: it is cut, or continued
/// if it is short. A piece fades in over 10 ms while the one before goes on and fades out, so a join moves nothing.
class Splicer {
public:
  explicit Splicer(MediaFormat format) : format_{format}, past_(format.channels) {}

  /// `length` samples of a channel will be taken from it.
  void begin_piece(const Content& file, std::int64_t length, bool is_last);
  /// The piece's next samples, interleaved.
  std::vector<float> take(std::int64_t count);
  /// Lets go of its file.
  void end_piece();

private:
  using Channels = std::vector<std::vector<float>>;

  std::vector<float> interleaved(const AVFrame& frame) const;
  void decode(std::int64_t count);
  Channels continuations() const;

  MediaFormat format_;
  std::optional<TrackDecoder> track_;  ///< Until the piece's sound has run out.
  int rate_ = 0;                       ///< The piece's own.
  std::optional<RateConverter> converter_;
  std::int64_t usable_ = 0;     ///< How many more samples may be decoded.
  std::vector<float> waiting_;  ///< Interleaved.
  std::int64_t taken_ = 0;      ///< Of this piece.
  Channels past_;               ///< The last that was decoded.
  Channels overhang_;           ///< How the piece before would have gone on.
};

}  // namespace backlot
