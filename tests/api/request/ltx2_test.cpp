#include "scheduler/models/ltx2.hpp"

#include "tests/api/request/requests.hpp"

namespace backlot::test {
namespace {

struct ServingLtx2 {
  std::vector<ModelProfile> profiles = choose_profiles({"ltx-2", "h3"});

  JobRequest ask(const std::string& members) const {
    return submission_of({"application/json", Content{with(members).body}}, profiles).request;
  }

  Error refusal(const std::string& members) const {
    return error_of([&] { ask(members); });
  }

  std::string warned(const std::string& members) const {
    std::string params;
    for (const Warning& warning : ask(members).warnings) params += warning.code + " " + warning.param + ";";
    return params;
  }
};

TEST_CASE_METHOD(ServingLtx2, "a clip of LTX-2 is DreamVerse's, and holds its count of refining steps") {
  const ClipSpec spec = ask(R"("seed": 1)").spec;
  CHECK(spec == ClipSpec{.prompt = "a",
                         .size = {1920, 1088},
                         .frames = 121,
                         .steps = 5,
                         .seed = 1,
                         .parameters = {{{"refine_steps", std::int64_t{2}}}},
                         .format = {24, 48000, 2},
                         .canvas_multiple = 64});
  CHECK(ask(R"("resolution": "720p")").spec.canvas() == Size{1280, 768});
  CHECK(ask(R"("resolution": "720p", "refine_steps": 0)").spec.canvas() == Size{1280, 736});
  CHECK(ask(R"("resolution": "1080p")").spec.size == Size{1920, 1080});
}

TEST_CASE_METHOD(ServingLtx2, "seconds are counted at the rate that a request chooses") {
  const ClipSpec spec = ask(R"("frame_rate": 50.0, "seconds": 4)").spec;
  CHECK((spec.format.fps == 50 && spec.frames == 201));
  CHECK_THAT(refusal(R"("fps": 50, "seconds": 10)").message, ContainsSubstring("from 0.2 to 9.6"));
  CHECK_THAT(refusal(R"("fps": 29.97)").message, ContainsSubstring("one of 24, 25, 30, 48, 50"));
  CHECK(refusal(R"("options": {"frame_rate": 30})").param == "options");
  CHECK(refusal(R"("model": "h3", "fps": 30)").param == "fps");
}

TEST_CASE_METHOD(ServingLtx2, "a distilled LTX-2 ignores guidance, with a warning unless it asks for nothing") {
  CHECK(warned(R"("guidance_scale": 1, "audio_guidance_scale": 0, "stg_scale": 0, "negative_prompt": "")").empty());
  const std::string guided = R"("guidance_scale": 4, "negative_prompt": "blur")";
  CHECK(warned(guided) == "field_ignored guidance_scale;field_ignored negative_prompt;");
  CHECK(ask(guided).spec == ask(R"("n": 1)").spec);
  CHECK(refusal(R"("num_inference_steps": 30)").param == "num_inference_steps");
}

TEST_CASE_METHOD(ServingLtx2, "an undistilled LTX-2 follows guidance, in one stage") {
  profiles.front().prefer(ltx2::defaults_of({.distilled = false}));
  const JobRequest request = ask(R"("negative_prompt": "blur", "stg_scale": 2)");
  CHECK(request.warnings.empty());
  CHECK((request.spec.size == Size{768, 512} && request.spec.steps == 30 && request.spec.canvas_multiple == 32));
  const Parameters& settled = request.spec.parameters;
  CHECK((settled.text("negative_prompt") == "blur" && settled.number("stg_scale") == 2 &&
         settled.number("refine_steps") == 0));
  CHECK(ltx2::family().work(request.spec).runs_after(0) == 4 * 30);
  CHECK(refusal(R"("stg_block": 48)").param == "stg_block");
  CHECK(warned(R"("negative_prompt": "a", "guidance_scale": 1, "audio_guidance_scale": 1)") ==
        "field_ignored negative_prompt;");
  CHECK_THAT(ask(R"("cfg_scale": 4)").warnings.at(0).message, ContainsSubstring("reads guidance_scale instead"));
  CHECK(refusal(R"("refine_steps": 2)").param == "refine_steps");
  CHECK(refusal(R"("options": {"negative_prompt": "blur"})").param == "options");
  CHECK(refusal(R"("negative_prompt": ")" + repeated("x", max_prompt_bytes + 1) + "\"").code == errc::prompt_too_long);
}

TEST_CASE_METHOD(ServingLtx2, "what would not be followed is refused at once") {
  CHECK(refusal(R"("options": {"fps": 30})").param == "options");
  profiles.front().prefer(ltx2::defaults_of({.has_upsampler = false}));
  CHECK(refusal(R"("refine_steps": 2)").param == "refine_steps");
}

TEST_CASE_METHOD(ServingLtx2, "H3 only warns of the guidance that is a parameter of LTX-2") {
  CHECK(warned(R"("model": "h3", "guidance_scale": 4)") == "field_ignored guidance_scale;");
  CHECK(warned(R"("model": "h3", "options": {"negative_prompt": "blur"})") == "unknown_field options;");
  CHECK(warned(R"("model": "h3", "guidance_rescale": 0, "stg_scale": 0, "modality_scale": 1)").empty());
  CHECK(warned(R"("model": "h3", "stg_scale": 1)") == "field_ignored stg_scale;");
  CHECK(refusal(R"("model": "h3", "refine_steps": 2)").param == "refine_steps");
}

TEST_CASE_METHOD(ServingLtx2, "a model that is not served is named as such, whatever the default's rules") {
  profiles = choose_profiles({"h3"});
  CHECK(refusal(R"("model": "fast-ltx23", "seconds": 2, "fps": 30)").code == errc::model_not_found);
  CHECK_THAT(refusal(R"("model": "LTX-2")").message, ContainsSubstring("--profile ltx-2 "));
  profiles = choose_profiles({"ltx-2"});
  CHECK(refusal(R"("model": "MiniMax-H3")").code == errc::model_not_found);
}

}  // namespace
}  // namespace backlot::test
