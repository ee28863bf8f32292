#pragma once

#include "workers/contract/backend.hpp"

namespace backlot::h3 {

/// For a render whose result nobody wants: a warm-up, or a benchmark.
class QuietListener : public RenderListener {
public:
  bool should_stop() override { return false; }
  void step_finished(int /*step*/) override {}
  bool wants_resume_point() override { return false; }
  void resume_point(int /*step*/, std::span<const std::byte> /*state*/) override {}
  void audio(std::span<const float> /*samples*/) override {}
  void frames(std::span<const std::uint8_t> /*pixels*/) override {}
};

}  // namespace backlot::h3
