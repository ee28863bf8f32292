#include "scheduler/models/ltx2.hpp"

#include "scheduler/base/json.hpp"
#include "scheduler/job/job.hpp"
#include "tests/support/catch.hpp"

namespace backlot::test {
namespace {

const ClipSpec segment{
    .size = {1920, 1088}, .frames = 121, .steps = 5, .format = ltx2::media_format, .canvas_multiple = 64};

TEST_CASE("a refining run of LTX-2 counts for about six of the first stage") {
  const Work work = ltx2::family().work(segment);
  CHECK(work.rows == 32640 + 126);
  CHECK(work.steps == 7);
  CHECK(work.runs_after(5) == 2);
  CHECK(1 / work.weight_of(4) == Approx(1715.0 / 275).epsilon(0.1));  // The two runs' TFLOP.
  CHECK(percent_done(work, {.step = 5}, {.step = 1}) == 27);
  CHECK(Json(work).get<Work>().weights == work.weights);
}

TEST_CASE("each kind of guidance adds a run to LTX-2's steps") {
  ClipSpec spec = segment;
  spec.parameters = {{{"refine_steps", std::int64_t{0}}}};
  CHECK(!Json(ltx2::family().work(spec)).contains("weights"));
  spec.parameters.set("audio_stg_scale", 1.0);
  CHECK(ltx2::family().work(spec).runs_after(0) == 10);
  spec.parameters = ltx2::defaults_of({.distilled = false}).parameters;
  CHECK(ltx2::family().work(spec).runs_after(0) == 20);
}

TEST_CASE("LTX-2's check refuses what its engine cannot run") {
  const auto refused = [](bool distilled, const auto& change) {
    ClipSpec spec = segment;
    change(spec);
    return error_of([&] { ltx2::family().check(spec, distilled); }).param;
  };
  CHECK_NOTHROW(ltx2::family().check(segment, true));
  CHECK(refused(true, [](ClipSpec& spec) { spec.steps = 9; }) == "num_inference_steps");
  CHECK(refused(false, [](ClipSpec& spec) { spec.steps = 1; }) == "num_inference_steps");
  CHECK(refused(false, [](ClipSpec&) {}) == "refine_steps");
  CHECK(refused(true, [](ClipSpec& spec) { spec.parameters.set("audio_modality_scale", 3.0); }) ==
        "audio_modality_scale");
  CHECK(refused(true, [](ClipSpec& spec) { spec.parameters.set("guidance_scale", 0.0); }) == "guidance_scale");
  CHECK(refused(true, [](ClipSpec& spec) { spec.frames = 120; }) == "num_frames");
  CHECK(refused(true, [](ClipSpec& spec) { spec = {.size = {96, 64}, .frames = 9, .steps = 1}; }) == "size");
}

TEST_CASE("the names of one version of LTX-2 follow the checkpoint") {
  ModelProfile profile = choose_profiles({"ltx-2"}).front();
  CHECK((profile.answers_to("fast-ltx23") && !profile.answers_to("fast-ltx2")));

  const Capabilities loaded =
      Json(Capabilities{.few_step_weights = true, .defaults = ltx2::defaults_of({.is_2_0 = true})});
  profile = profile.refined_by(loaded);
  CHECK((profile.answers_to("fast-ltx2") && !profile.answers_to("fast-ltx23")));
  CHECK((profile.answers_to("ltx-2") && profile.answers_to("LTX-2")));

  profile.prefer(ltx2::defaults_of({.distilled = false}));
  CHECK((profile.answers_to("LTX-2.3") && !profile.answers_to("fast-ltx23")));
}

TEST_CASE("a profile's parameters win over its checkpoint's, and those over the usual ones") {
  Capabilities model{.defaults = ltx2::defaults_of({.distilled = false})};
  ltx2::family().account_for({{{"guidance_scale", 4.0}}}, model);
  CHECK(model.parameters.number("guidance_scale") == 4);
  CHECK(model.parameters.number("audio_guidance_scale") == 7);
  CHECK(model.parameters.number("guidance_rescale") == 0.7);
}

TEST_CASE("a segment's record keeps its tail, and only a group that takes tails suits it") {
  JobRequest request{.family = "ltx-2", .spec = segment, .delivery = {121, true, "s"}};
  request.spec.add_tail(ltx2::repeated_frames, {"jobs/s/tail.rgb", 56'428'032, "sum"});
  CHECK(Json(request).get<JobRequest>() == request);
  CHECK(request.skipped_frames() == 9);
  CHECK(ltx2::family().work(request.spec).rows == 32640 + 168);
  CHECK(std::ranges::includes(ltx2::family().features(), needs_of(request)));
  CHECK(!family_named("h3").takes(request.spec.inputs));
}

}  // namespace
}  // namespace backlot::test
