#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "scheduler/base/json_fwd.hpp"
#include "scheduler/job/format.hpp"

namespace backlot {

enum class FileFormat { mp4, prores, h265, webm, wav };

/// One file that is made of a video.
struct Deliverable {
  FileFormat format = FileFormat::mp4;
  Size size;  ///< Empty for the video's own.

  /// "prores", or "prores-1920x1080".
  std::string name() const;
  /// Without its dot.
  std::string extension() const;
  std::string media_type() const;

  bool operator==(const Deliverable&) const = default;
};

/// Knows the enum's names, and what people write for them, such as "mov", "hevc" and "vp9".
std::optional<FileFormat> format_named(std::string_view lower_case_word);

/// The sample rate that editors expect. Every deliverable but the plain MP4 has it.
inline constexpr int editing_sample_rate = 48000;

/// Of the plain MP4 of an assembly. A soundtrack is not brought down to the model's rate.
int assembled_sample_rate(MediaFormat format, bool has_layers);

BACKLOT_DECLARE_JSON(FileFormat);
BACKLOT_DECLARE_JSON(Deliverable);

}  // namespace backlot
