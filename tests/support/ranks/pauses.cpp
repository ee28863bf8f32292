#include "tests/support/ranks/pauses.hpp"

#include <fmt/core.h>

#include "tests/support/catch.hpp"
#include "workers/engine/mesh.hpp"

namespace backlot::test {

Pauses Pauses::run(GenerationBackend& backend, const Placement& placement, const ClipSpec& spec) {
  const tensor::Mesh mesh{placement.rank, placement.peers};
  Pauses seen;
  backend.render(spec, {}, {}, seen.whole);
  seen.watched.watches = placement.rank == 0;
  backend.render(spec, {}, {}, seen.watched);
  for (int step = 1; step <= 4; ++step) {
    Recorder& paused = seen.paused.emplace_back();
    paused.pause_after = step;
    if (step == 3 && placement.rank == placement.group_size() - 1) paused.stop_after = "step3";
    if (backend.render(spec, {}, {}, paused) == RenderOutcome::stopped) paused.note("stopped");

    std::vector<std::byte> point = paused.resume_points[step];
    point.resize(mesh.poll(std::ssize(point)).front());
    mesh.broadcast(point);
    backend.render(spec, {}, point, seen.continued.emplace_back());
  }
  return seen;
}

void Pauses::check(int rank, Size preview_size, int preview_frames) const {
  std::string steps;
  for (int step = 1; step <= 4; ++step) {
    CAPTURE(rank, step);
    const std::string number = std::to_string(step);
    steps += "step" + number + " ";
    if (rank > 0) {
      CHECK(paused[step - 1].story == steps + "stopped");
      continue;
    }
    REQUIRE(paused[step - 1].story == fmt::format("{0}preview{1} save{1} stopped", steps, step));
    CHECK(paused[step - 1].preview_size == preview_size);
    CHECK(watched.previews.at(step).size() == preview_frames * rgb_bytes(preview_size));
    CHECK((paused[step - 1].previews.at(step) == watched.previews.at(step)));
    CHECK(continued[step - 1].story.find("step" + number) == std::string::npos);
    CHECK((continued[step - 1].pixels == whole.pixels && continued[step - 1].sound == whole.sound));
  }
  CHECK(whole.previews.empty());
  CHECK((watched.pixels == whole.pixels && watched.sound == whole.sound));
  CHECK((watched.resume_points == whole.resume_points));
}

}  // namespace backlot::test
