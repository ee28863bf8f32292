#include "scheduler/base/json.hpp"
#include "scheduler/job/group.hpp"
#include "scheduler/models/family.hpp"
#include "tests/support/catch.hpp"

namespace backlot::test {
namespace {

/// As 84991ea wrote it, and hashed it.
constexpr const char* first_release_spec =
    R"({"audio_flow_shift":null,"flow_shift":6.0,"frames":124,"keyframes":[{"frame_index":0,"sha256":"a"},)"
    R"({"frame_index":-1,"sha256":"b"}],"prompt":"p","seed":1,"size":{"height":40,"width":48},"steps":3})";

Job first_release_job(const Json& more) {
  Json request{{"profile", "h3"}, {"spec", Json::parse(first_release_spec)}};
  request.update(more);
  return Json{{"status", {{"id", "video_1"}}}, {"request", request}};
}

TEST_CASE("a first release's job gains its family, its format and the places of its inputs") {
  const JobRequest request = first_release_job({{"extends", {{"video", "video_0"}, {"frames", 107}}}}).request;
  CHECK(request.family == "h3");
  CHECK(request.spec.format == family_named("h3").format);
  CHECK(request.spec.inputs.at(1) == Input{InputRole::last_frame,
                                           MediaKind::image,
                                           {"jobs/video_1/keyframe-last.rgb", 64L * 64 * 3, "b"},
                                           {{64, 64}}});
  CHECK(request.delivery == Delivery{107, true, "", EarlierVideo{"video_0", {"jobs/video_1/source.mp4"}}});
  CHECK(request.frames() == 230);
  CHECK(Json(request).get<JobRequest>() == request);
  CHECK(to_text(identity_of(request.spec)) == first_release_spec);
  CHECK(std::ranges::includes(first_release_features(), needs_of(request)));
}

TEST_CASE("a first release's segment keeps its session's picture") {
  const Json segment{{"session", "s"}, {"first_frame", 124}, {"continued", true}, {"keyframe", "jobs/s/x.rgb"}};
  const JobRequest request = first_release_job({{"segment", segment}}).request;
  CHECK(request.spec.inputs.at(0).object.key == "jobs/s/x.rgb");
  CHECK(request.delivery == Delivery{124, true, "s"});
  CHECK(Json(request)["segment"] == segment);
}

TEST_CASE("what only a later release knows ends no process") {
  CHECK(Json::parse(R"({"stage": "dreaming"})").get<Progress>().stage == Stage::denoising);
  CHECK(!Group{.report = Json::parse(R"({"state": "dreaming"})"), .deadline = 1}.serving(0));
  CHECK(Json::parse(R"({"code": "dreamt"})").get<Error>().code.name() == "dreamt");
  CHECK(error_of([] { return Json::parse(R"({"state": "dreaming"})").get<JobStatus>(); }).code == errc::newer_record);
}

TEST_CASE("a parameter that a model is loaded with is in its fingerprint, and a lossy one among its speedups") {
  Capabilities model{.fingerprint = "f"};
  family_named("testcard").account_for({{{"tint", std::int64_t{128}}}}, model);
  CHECK(model.fingerprint == "f");

  model = {.fingerprint = "f"};
  family_named("testcard").account_for({{{"tint", std::int64_t{90}}, {"banded", true}}}, model);
  CHECK(model.fingerprint == "f+tint=90+banded=true");
  CHECK(model.speedups == std::vector<std::string>{"banded"});
  CHECK(Json(model).get<Capabilities>().parameters == Parameters{{{"tint", std::int64_t{90}}, {"banded", true}}});
}

}  // namespace
}  // namespace backlot::test
