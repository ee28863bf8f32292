#include "actors/worker/progress_tracker.hpp"

#include "tests/support/catch.hpp"

namespace backlot::test {
namespace {

TEST_CASE("light steps foretell the time of heavy ones") {
  using namespace std::chrono_literals;
  const Work work{.steps = 5, .frames = 9, .weights = {0.25, 0.25, 0.25, 1, 1}};
  ProgressTracker tracker{work, {}};
  ProgressTracker::Time now;
  tracker.started(0, now);
  tracker.step_finished(1, now += 9s);  // With the text encoder.
  tracker.step_finished(2, now += 1s);
  CHECK(seconds_left(work, tracker.progress(), {}) == Approx(1 + 4 + 4));
  tracker.step_finished(3, now += 1s);
  tracker.step_finished(4, now += 7s);
  CHECK(tracker.progress().measured.step == Approx((1 + 1 + 7) / 1.5));
}

}  // namespace
}  // namespace backlot::test
