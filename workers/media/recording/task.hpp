#pragma once

#include "workers/media/recording/recording.hpp"

/// What backlot-media is asked, as JSON in its one argument. It answers with a Recording, or with {"error": ...}.
namespace backlot::recording {

inline constexpr int answer_fd = 3;
inline constexpr int file_fd = 4;
inline constexpr int output_fd = 5;

struct Task {
  std::int64_t offset = 0;  ///< Of the recording, within the open file.
  std::int64_t bytes = 0;
  Excerpt excerpt;
  bool writes = false;
  Size size;                       ///< Of the frames that it writes.
  std::optional<Passage> passage;  ///< In place of the excerpt.
};

BACKLOT_DECLARE_JSON(Task);

[[noreturn]] void refuse(std::string message);

}  // namespace backlot::recording

namespace backlot {
BACKLOT_DECLARE_JSON(Recording);
}
