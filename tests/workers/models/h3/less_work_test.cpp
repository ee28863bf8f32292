#include <cstring>

#include <ATen/ops/empty.h>

#include "tests/support/catch.hpp"
#include "tests/support/ranks/distance.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/support/ranks/recorder.hpp"
#include "tests/workers/models/h3/adapters.hpp"
#include "tests/workers/models/h3/golden.hpp"
#include "workers/models/h3/clip.hpp"
#include "workers/models/h3/h3.hpp"

namespace backlot::test {
namespace {

/// The requests of tests/fixtures/h3/make_less_work.py.
ClipSpec with_less_work(const std::string& way) {
  ClipSpec spec = clip();
  spec.steps = way == "step_skipping" ? 50 : 8;
  spec.parameters = way == "step_skipping" ? Parameters{{{way, true}}} : Parameters{{{"sampler", way}}};
  return spec;
}

/// Rank 0's.
Recorder recorded(const ClipSpec& spec, int ranks, const Recorder& listener = {},
                  std::span<const std::byte> resume = {}) {
  std::vector recorders(ranks, listener);
  on_ranks(ranks, [&](const Placement& placement) {
    h3::load(on_cpu(), placement)->render(spec, {}, resume, recorders[placement.rank]);
  });
  return recorders.front();
}

/// The first values of the last resume point.
Tensor saved_latents(const Recorder& recorder, std::int64_t count) {
  constexpr std::size_t header_bytes = 76;
  Tensor latents = at::empty({count});
  std::memcpy(latents.data_ptr(), recorder.resume_points.rbegin()->second.data() + header_bytes, latents.nbytes());
  return latents;
}

}  // namespace

TEST_CASE("step skipping and res_multistep give what they give around diffusers, on one rank or two") {
  const std::string way = GENERATE("step_skipping", "res_multistep");
  const Tensor wanted = TensorFile::read(golden_path("less_work.safetensors")).tensors.at(way);
  ClipSpec spec = with_less_work(way);
  const double limit = tolerance("float32", "video_latents");

  for (const int ranks : {1, 2}) CHECK(distance(saved_latents(recorded(spec, ranks), wanted.numel()), wanted) < limit);

  spec.parameters = {};
  CHECK(distance(saved_latents(recorded(spec, 1), wanted.numel()), wanted) > 20 * limit);
}

TEST_CASE("a render with less work goes on exactly from where it was stopped") {
  const auto [way, stop_after, stops_at] = GENERATE(table<std::string, std::string, int>(
      {{"step_skipping", "step15", 16}, {"step_skipping", "step26", 32}, {"res_multistep", "step3", 3}}));
  const ClipSpec spec = with_less_work(way);
  Recorder stopping;
  stopping.stop_after = stop_after;

  const Recorder stopped = recorded(spec, 1, stopping);

  REQUIRE(stopped.step == stops_at);
  const Recorder resumed = recorded(spec, 1, {}, stopped.resume_points.at(stops_at));
  const Recorder whole = recorded(spec, 1);
  CHECK(std::ranges::equal(resumed.resume_points.at(spec.steps), whole.resume_points.at(spec.steps)));
  CHECK(std::ranges::equal(resumed.pixels, whole.pixels));
}

TEST_CASE("a pause among skipped steps waits for the next whole run, and changes nothing") {
  const ClipSpec spec = with_less_work("step_skipping");
  Recorder pausing;
  pausing.pause_after = 26;
  pausing.watches = true;

  const Recorder paused = recorded(spec, 1, pausing);

  REQUIRE(paused.story.ends_with("step31 preview31 step32 preview32 save32"));
  CHECK(std::ranges::equal(recorded(spec, 1, {}, paused.resume_points.at(32)).pixels, recorded(spec, 1).pixels));
}

TEST_CASE("with step skipping, resume points lie only before whole runs") {
  Recorder eager;
  eager.resume_point_every = 1;
  std::vector<int> late;
  for (const auto& entry : recorded(with_less_work("step_skipping"), 1, eager).resume_points) {
    if (entry.first >= 14) late.push_back(entry.first);
  }
  CHECK(late == std::vector{14, 16, 18, 20, 22, 24, 32, 40, 48, 49, 50});
}

TEST_CASE("the usual sampler and no skipping leave a render's identity as it was") {
  ClipSpec spec = clip();
  const auto plain = h3::render_identity("model", spec);
  spec.parameters = {{{"sampler", "euler"}, {"step_skipping", false}}};
  CHECK(h3::render_identity("model", spec) == plain);
  spec.parameters.set("sampler", "res_multistep");
  CHECK(h3::render_identity("model", spec) != plain);
}

TEST_CASE("res_multistep stays finite where a shift repeats noise levels") {
  ClipSpec spec = with_less_work("res_multistep");
  spec.parameters.set("flow_shift", 1e9);
  CHECK(recorded(spec, 1).step == 8);
}

TEST_CASE("the engine refuses less work that its model's own settings rule out") {
  const auto refusal = [](const Recipe& recipe, const ClipSpec& spec) {
    Recorder recorder;
    return error_of([&] { h3::load(with(recipe), {})->render(spec, {}, {}, recorder); });
  };
  CHECK(refusal({.flow_shift = 10}, with_less_work("step_skipping")).param == "step_skipping");
  CHECK(refusal({.fast = true}, with_less_work("res_multistep")).param == "sampler");
}

}  // namespace backlot::test
