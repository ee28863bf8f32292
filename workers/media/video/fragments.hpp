#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "workers/media/video/output.hpp"

/// What can be done with the files of a FragmentEncoder, without decoding them.
namespace backlot {

/// The pieces in which it came.
std::vector<std::string_view> pieces_of(std::string_view segment);

/// Makes one ordinary MP4 of the segments that `next` yields, which have one size, with the last one's tags.
/// Its sound ends with its picture. Returns its count of frames, and writes nothing if that is 0. Errors are as for
/// Mp4Encoder.
int join_segments(const std::function<std::optional<std::string>()>& next, std::unique_ptr<MediaOutput> output);

}  // namespace backlot
