#pragma once

#include <memory>

#include "scheduler/base/error.hpp"
#include "workers/media/ffmpeg.hpp"

namespace backlot {

/// Runs one call of an encoder. An error ends its `pipeline`, which removes the file, and becomes the `refusal` that
/// every later call throws.
template <class Pipeline, class Action>
void guarded(std::unique_ptr<Pipeline>& pipeline, Error& refusal, Action action) {
  if (!pipeline) throw Failure{refusal};
  ffmpeg::capture_log();
  try {
    action();
  } catch (...) {
    refusal = current_error();
    pipeline.reset();
    throw Failure{refusal};
  }
}

}  // namespace backlot
