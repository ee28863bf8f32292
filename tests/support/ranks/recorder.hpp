#pragma once

#include <map>
#include <string>
#include <vector>

#include "workers/contract/backend.hpp"

namespace backlot::test {

/// Keeps all that a render delivers, and the story of it: "step1 save1 audio frames".
struct Recorder final : RenderListener {
  std::string stop_after;  ///< Stops once the story holds this.
  int resume_point_every = 0;
  bool keeps_tail = false;
  bool watches = false;
  int pause_after = 0;

  std::string story;
  int step = 0;
  std::map<int, std::vector<std::byte>> resume_points;
  Size preview_size;
  std::map<int, std::vector<std::uint8_t>> previews;
  std::vector<float> sound;
  std::vector<std::uint8_t> pixels;
  std::vector<std::uint8_t> kept_tail;

  bool should_stop() override { return !stop_after.empty() && story.find(stop_after) != std::string::npos; }
  void step_finished(int finished) override { note("step" + std::to_string(step = finished)); }
  bool wants_resume_point() override { return resume_point_every > 0 && step % resume_point_every == 0; }
  int pause_after_step() override { return pause_after; }
  bool wants_preview() override { return watches; }

  void preview(int after, Size size, std::span<const std::uint8_t> rgb) override {
    note("preview" + std::to_string(after));
    preview_size = size;
    previews[after].assign(rgb.begin(), rgb.end());
  }
  void resume_point(int after, std::span<const std::byte> state) override {
    note("save" + std::to_string(after));
    resume_points[after].assign(state.begin(), state.end());
  }
  void audio(std::span<const float> samples) override {
    note("audio");
    sound.assign(samples.begin(), samples.end());
  }
  void frames(std::span<const std::uint8_t> more) override {
    note("frames");
    pixels.insert(pixels.end(), more.begin(), more.end());
  }
  bool wants_tail() override { return keeps_tail; }
  void tail(InputBytes bytes) override {
    note("tail");
    kept_tail.assign(bytes.begin(), bytes.end());
  }

  void note(const std::string& event) { story += (story.empty() ? "" : " ") + event; }
};

}  // namespace backlot::test
