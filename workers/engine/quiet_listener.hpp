#pragma once

#include "workers/contract/backend.hpp"

namespace backlot::tensor {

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

class QuietWatcher final : public QuietListener {
  bool wants_preview() override { return true; }
};

class StopAfterAStep final : public QuietListener {
  bool should_stop() override { return stepped_; }
  void step_finished(int /*step*/) override { stepped_ = true; }

  bool stepped_ = false;
};

}  // namespace backlot::tensor
