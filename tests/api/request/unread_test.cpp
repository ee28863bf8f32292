// Nothing that would change the video is dropped.

#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "tests/api/request/requests.hpp"

namespace backlot {
namespace {

using namespace std::string_literals;
using test::with;

TEST_CASE("media under a name that means nothing here is refused, however it is sent") {
  const std::string png = test::base64(test::example_image("wide.png"));
  for (const std::string& value : {
           R"("data:image/png;base64,aaaa")"s,
           R"("DATA:application/octet-stream;base64,aaaa")"s,
           '"' + png + '"',
           '"' + test::base64("RIFF\4\0\0\0WAVEfmt "s) + '"',
           '"' + test::base64("\0\0\0\x18"s + "ftypisom") + '"',
           '"' + test::base64(test::repeated("some other format", 100)) + '"',
           R"("https://cdn.invalid/a/cat.JPG?signature=1")"s,
           R"("s3://bucket/take.mov")"s,
           R"("C:\\sounds\\bell.wav")"s,
           R"([null, {"a": {"b": ["/data/cat.heic"]}}])"s,
           R"("[{\"video\": \"https://cdn.invalid/7\"}]")"s,
           R"("[{'url': 'data:image/png;base64,aaaa'}]")"s,
           R"({"imageUrl": "https://cdn.invalid/7"})"s,
           R"({"voice": "sample.mp3"})"s,
           R"({"file_id": 7})"s,
       }) {
    CAPTURE(value.substr(0, 60));
    for (const std::string& members : {R"("extra": )" + value, R"("nvext": {"extra": )" + value + "}"}) {
      const Error error = with(members).refusal();
      CHECK(error.code.name() == "unsupported_parameter");
      CHECK(error.param == "extra");
    }
  }
  const Error upload =
      test::multipart_post({{"prompt", "a"}, {"x[y]", test::example_image("wide.png"), "; filename=a"}}).refusal();
  CHECK_THAT(upload.message, ContainsSubstring("x.y holds a picture") && ContainsSubstring("first_frame"));
}

TEST_CASE("a link with no extension is refused under a name that speaks of an input") {
  for (const char* name : {"images", "image_urls", "file", "video_url", "audio_path", "source", "url", "styleRef"}) {
    CHECK(with(fmt::format(R"("{}": ["https://cdn.invalid/7"])", name)).refusal().param == name);
  }
}

TEST_CASE("media beside an image that is used, or beneath one that overrides it, is refused too") {
  for (const auto& [members, param] : std::vector<std::pair<std::string, std::string>>{
           {R"("image": {"url": "data:,a", "overlay": "data:,b"})", "image.overlay"},
           {R"("image": {"url": "data:,a", "strength": 0.5})", "image.strength"},
           {R"("content": [{"text": "a", "attachment": "data:,b"}])", "content[0].attachment"},
           {R"("image": "data:,a", "extra_body": {"image": "data:,b"})", "image"},
           {R"("image": "data:,a", "a": {"image": null}, "image": "data:,b")", "image"},
           {R"("target": {"first_frame": "data:,a"})", "target.first_frame"},
           {R"("annotations": ["data:,a"])", "annotations"},
       }) {
    CHECK(with(members).refusal().param == param);
  }
}

TEST_CASE("a field that would change the video is refused, at any depth") {
  for (const auto& [name, value] : std::vector<std::pair<std::string, std::string>>{
           {"aigc_watermark", "true"},
           {"audio_mode", R"("lock_source")"},
           {"source_audio", R"("a")"},
           {"generate_audio", "false"},
           {"enhancePrompt", R"("True")"},
           {"lora_scale", "0"},
           {"imgvid_cond_noise_aug_for_inference", "0.9"},
           {"audio_cond_noise_aug_for_inference", "0.9"},
           {"lora_name", R"("a")"},
           {"sampler", R"("unipc")"},
           {"subject_reference", R"(["a"])"},
       }) {
    const std::string member = fmt::format(R"("{}": {})", name, value);
    CHECK(with(member).refusal().param == name);
    CHECK_THAT(with(R"("a": [{)" + member + "}]").refusal().message, ContainsSubstring("without a." + name));
  }
  CHECK(with(R"("reference_url": "a")").refusal().code.name() == "unsupported_task");
  CHECK(with(R"("task_type": "V2V")").refusal().param == "task_type");
  CHECK(with(R"("task_type": "I2V")").refusal().param == "task_type");
  CHECK_THAT(with(R"("generation_mode": "ref2va")").refusal().message, ContainsSubstring("needs a reference"));
  CHECK_THAT(with(R"("video_params": {"num_frames": 200})").refusal().message, ContainsSubstring("top level"));
}

TEST_CASE("a setting under a name or in a place that is not read is refused, with the name to use") {
  for (const auto& [member, remedy] : std::vector<std::pair<std::string, std::string>>{
           {R"("aspectRatio": "9:16")", "as aspect_ratio"},
           {R"("Seed": 4)", "as seed"},
           {R"("target": {"width": 640})", "as width"},
           {R"("extra": {"seed": 4})", "top level"},
           {R"("model_id": "fast-h3")", "as model"},
           {R"("steps": 8)", "as num_inference_steps"},
           {R"("video_length": 200)", "as num_frames"},
       }) {
    CHECK_THAT(with(member).refusal().message, ContainsSubstring(remedy));
  }
  CHECK(with(R"("user": "https://example.invalid/avatar.png")").decode().request.warnings.empty());
}

TEST_CASE("neutral values, and what only describes the caller, are accepted") {
  CHECK(with(R"("aigc_watermark": false, "audio_mode": "native", "generate_audio": "true", "guidance_scale": "1.0",
                "reference_images": [], "images": "[]", "enhance_prompt": false, "generator_device": "cuda",
                "task_type": "T2V", "enable_teacache": false, "start_time_seconds": 0.0, "user": "a@b.mov")")
            .decode()
            .request.warnings.size() == 1);  // That images is an unknown name.
  for (const char* members : {
           R"("output_path": "/tmp/out.mp4")",
           R"("title": "[draft] holiday.mp4")",
           R"("homepage": "https://example.invalid/about")",
           R"("video_type": "video/mp4")",
           R"("client_reference_id": "order-7")",
           R"("client": {"size": "large"})",
           R"("return_last_frame": true)",
       }) {
    CAPTURE(members);
    CHECK(with(members).decode().request.warnings.at(0).code == "unknown_field");
  }
  const JobRequest job = test::json_post(R"({"prompt": "data:image/png, written on a wall",
      "metadata": {"image": "https://cdn.invalid/a.png"}, "webhook_url": "https://hook.invalid/a.mp4"})")
                             .decode()
                             .request;
  CHECK(job.warnings.empty());
}

}  // namespace
}  // namespace backlot
