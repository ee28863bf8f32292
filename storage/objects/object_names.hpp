#pragma once

#include <optional>
#include <string>

namespace backlot {

enum class ObjectKind {
  video,      ///< In any format.
  input,      ///< Or what was extracted from its video.
  temporary,  ///< A resume point, a preview, or an upload that never finished.
};

/// An object of a job or a live session.
struct OwnObject {
  std::string job;
  ObjectKind kind;
};

/// Nothing unless backlot would write this very key. People keep their own files in the same store, and even in a
/// job's folder, so nothing else is ever removed.
std::optional<OwnObject> recognise(const std::string& key);

/// Whether that is the name of an asset's file, a LoRA's or a shared input, or of an unfinished upload of one.
bool is_kept_object(const std::string& key);

}  // namespace backlot
