#include <limits>

#include "tests/api/request/requests.hpp"

namespace backlot {
namespace {

using test::repeated;
using test::with;

ClipSpec spec_with(const std::string& members) { return with(members).decode().request.spec; }

std::string warnings_with(const std::string& members) {
  std::string list;
  for (const Warning& warning : with(members).decode().request.warnings)
    list += warning.code + " " + warning.param + ";";
  return list;
}

TEST_CASE("a request follows the rules of its own model's family") {
  const ClipSpec spec =
      spec_with(R"("model": "testcard", "seconds": 2, "fps": 25, "size": "50x34", "tint": "90", "banded": true)");
  CHECK(spec.frames == 57);
  CHECK(spec.format == MediaFormat{25, 48000, 2});
  CHECK(spec.canvas() == Size{64, 48});
  CHECK(spec.parameters == Parameters{{{"tint", std::int64_t{90}}, {"banded", true}}});
  CHECK(spec.speedups == std::vector<std::string>{"banded"});
  CHECK(spec_with(R"("model": "testcard", "banded": false, "frame_rate": 25)").speedups.empty());

  for (const auto& [members, param] : {std::pair{R"("model": "testcard", "tint": 241)", "tint"},
                                       {R"("model": "testcard", "tint": 20.5)", "tint"},
                                       {R"("model": "testcard", "banded": "a little")", "banded"},
                                       {R"("model": "testcard", "fps": 24)", "fps"},
                                       {R"("model": "testcard", "frame_rate": 24)", "frame_rate"},
                                       {R"("model": "testcard", "seconds": 11)", "seconds"},
                                       {R"("model": "testcard", "flow_shift": 3)", "flow_shift"},
                                       {R"("model": "testcard", "last_frame": "data:,a")", "last_frame"},
                                       {R"("model": "testcard", "options": {"tint": 90})", "options"},
                                       {R"("tint": 90)", "tint"}}) {
    CAPTURE(members);
    CHECK(with(members).refusal().param == param);
  }
}

TEST_CASE("only Dynamo's fields, a Prefer header or the sync route make a request wait") {
  const auto reply = [](test::Post post, const std::string& prefer = "") {
    post.prefer = prefer;
    return post.decode().reply;
  };
  CHECK(reply(with(R"("nvext": {})")) == ReplyForm::blocking_url);
  CHECK(reply(with(R"("stream": false)")) == ReplyForm::blocking_url);
  CHECK(reply(with(R"("stream": null, "output_format": "")")) == ReplyForm::job);
  CHECK(reply(with(R"("stream": true)"), "wait=10, Respond-Async") == ReplyForm::job);
  CHECK(reply(with(R"("seed": 1)"), "handling=lenient, wait=600") == ReplyForm::blocking_url);
  CHECK(reply(with(R"("seed": 1)"), "waiting") == ReplyForm::job);

  test::Post form = test::form_post("prompt=a&response_format=B64_JSON&stream=False");
  CHECK(reply(form) == ReplyForm::job);
  CHECK(reply(form, "wait") == ReplyForm::blocking_b64);
  form.sync_route = true;
  CHECK(reply(form, "respond-async") == ReplyForm::mp4);
}

TEST_CASE("the model's name picks the profile, which supplies the defaults") {
  const JobRequest unnamed = with(R"("model": null)").decode().request;
  CHECK(unnamed.profile == "h3");
  CHECK(unnamed.model == "MiniMaxAI/MiniMax-H3");
  CHECK(with(R"("model": "sora-2")").decode().request.model == "sora-2");
  CHECK(with(R"("model": "small")").decode().request.profile == "small");
  CHECK(spec_with(R"("model": "small")") == ClipSpec{"a", {64, 32}, 107, 3});
  CHECK_THAT(with(R"("model": "wan")").refusal().message, ContainsSubstring("sora-2-pro, default, small"));
}

TEST_CASE("a nested value wins, and is reported only if it differs") {
  CHECK(spec_with(R"("seed": 1, "nvext": {"seed": 2})").seed == 2);
  CHECK(warnings_with(R"("seed": 1, "nvext": {"seed": 2})") == "field_overridden seed;");
  CHECK(warnings_with(R"("seed": 9007199254740993, "nvext": {"seed": 9007199254740992})") == "field_overridden seed;");
  CHECK(!warnings_with(R"("seed": 18446744073709551615, "nvext": {"seed": 18446744073709551614})").empty());
  CHECK(warnings_with(R"("seed": "2", "flow_shift": "2.50", "nvext": {"seed": 2.0, "flow_shift": 2.5})").empty());
  CHECK(spec_with(R"("seed": 1, "nvext": {"seed": null}, "extra_params": {"seed": ""})").seed == 1);
  CHECK(spec_with(R"("target": {"aspect_ratio": "1:1"}, "extra_params": {"target": {"duration_seconds": 8}})") ==
        ClipSpec{"a", {768, 768}, 192, 50});
}

TEST_CASE("the names for length have an order") {
  std::string members = R"("seconds": 20)";
  const std::vector<std::pair<std::string, int>> stronger{{R"("num_frames": 125)", 141},
                                                          {R"("duration": 6)", 158},
                                                          {R"("duration_seconds": 7)", 175},
                                                          {R"("target": {"duration_seconds": 8})", 192}};
  for (const auto& [member, frames] : stronger) {
    members += ", " + member;
    CHECK(spec_with(members).frames == frames);
    CHECK_THAT(warnings_with(members), ContainsSubstring("field_overridden seconds;"));
  }
}

TEST_CASE("any length that a reply reports can be sent back") {
  for (int frames = 107; frames <= 362; frames += 17) {
    CHECK(spec_with(R"("seconds": ")" + std::to_string(frames / 24.0) + '"').frames == frames);
  }
}

TEST_CASE("under Sora's names, the length is the whole number of seconds that was asked for") {
  const auto whole = [](const std::string& members) { return with(members).decode().request.whole_seconds; };
  for (int seconds = 4; seconds <= 15; ++seconds) {
    CHECK(whole(R"("model": "sora-2", "seconds": )" + std::to_string(seconds)) == seconds);
  }
  CHECK(whole(R"("model": "sora-2-pro-2025-10-06")") == 5);
  CHECK(whole(R"("model": "sora-2-2025-12-08", "seconds": "6.583333")") == 6);
  CHECK(whole(R"("model": "h3", "seconds": 4)") == 0);
}

TEST_CASE("an extension inherits what it does not give, and steps and shifts only on the same model") {
  JobRequest parent = with(R"("model": "sora-2-pro", "size": "1280x720", "seconds": 4, "num_inference_steps": 9,
      "flow_shift": 6, "audio_flow_shift": 2, "seed": 3, "priority": "low", "metadata": {"a": "b"},
      "webhook_url": "https://hook.invalid")")
                          .decode()
                          .request;
  const SourceVideo source{"video_1", std::move(parent)};
  const auto extension = [&](const std::string& members) {
    return test::submission_of({"application/json", Content{with(members).body}}, choose_profiles({"h3", "fast-h3"}),
                               &source)
        .request;
  };
  const JobRequest heir = extension(R"("seconds": 8, "aspect_ratio": "16:9")");
  CHECK(heir.spec == ClipSpec{"a", {1280, 720}, 192, 9, 0, {{{"flow_shift", 6.0}, {"audio_flow_shift", 2.0}}}});
  CHECK((heir.model == "sora-2-pro" && heir.priority == Priority::low && heir.webhook_url.empty()));
  CHECK(heir.metadata == source.request.metadata);
  CHECK(heir.whole_seconds == 4 + 8);

  const JobRequest own = extension(R"("model": "fast-h3", "priority": "normal", "metadata": {"c": "d"})");
  CHECK(own.spec == ClipSpec{"a", {1280, 720}, 124, 4});
  CHECK((own.priority == Priority::normal && !own.metadata.contains("a") && own.whole_seconds == 0));
  CHECK(test::error_of([&] { extension(R"("resolution": "480p")"); }).param == "resolution");
}

TEST_CASE("sizes and ratios are read as people write them") {
  for (const std::string size : {"640X360", " 640 x 360 ", "640*360", "640×360"}) {
    CHECK(spec_with(R"("size": ")" + size + '"').size == Size{640, 360});
  }
  CHECK(spec_with(R"("size": "32x128")").size == Size{32, 128});
  CHECK(spec_with(R"("aspect_ratio": "9/16")").size == Size{768, 1344});
  CHECK(spec_with(R"("aspect_ratio": "Adaptive")").size == Size{1344, 768});
  CHECK(spec_with(R"("width": 2160, "height": "3840")").size == Size{768, 1344});
  CHECK(warnings_with(R"("size": "640x360", "width": 640, "height": 480)") == "field_overridden height;");
}

TEST_CASE("the limits themselves are accepted") {
  CHECK(spec_with(R"("seed": "18446744073709551615")").seed == std::numeric_limits<std::uint64_t>::max());
  CHECK(spec_with(R"("seed": 18446744073709551615)").seed == std::numeric_limits<std::uint64_t>::max());
  CHECK(spec_with(R"("num_inference_steps": 200)").steps == 200);
  CHECK(test::form_post("prompt=" + repeated("a", 65536)).decode().request.spec.prompt.size() == 65536);
  CHECK(test::form_post("prompt=" + repeated("é", 32769)).refusal().code.name() == "prompt_too_long");
}

TEST_CASE("a wrong value is refused under its own name") {
  const std::vector<std::pair<std::string, std::vector<std::string>>> wrong{
      {"prompt", {"7", "\"\"", R"(["a", "b"])"}},
      {"seconds", {"3.9", "15.2", "-5", "1e300", "true", "\"5,5\"", "\"inf\"", "\"0x8\""}},
      {"num_frames", {"95", "363", "124.5"}},
      {"size", {"720", "\"30x64\"", "\"64x258\"", "\"640x\"", "\"-64x-64\"", "\"64.5x64\"", "\"1e200x1e200\""}},
      {"aspect_ratio", {"\"5:1\"", "\"0:0\"", "\"wide\"", "1.78"}},
      {"short_edge", {"16", "1080", "\"wide\""}},
      {"fit", {"\"fill\""}},
      {"num_inference_steps", {"201", "-1", "4.5", "4294967297"}},
      {"seed", {"-2", "18446744073709551616", "1.5", "9007199254740993.0", "\"random\"", "true"}},
      {"audio_flow_shift", {"0", "-3"}},
      {"task", {"\"t2v\"", "1"}},
      {"frame_indices", {"[0]"}},
      {"response_format", {"\"mp4\""}},
      {"stream", {"\"maybe\""}},
      {"priority", {"\"urgent\"", "1"}},
      {"nvext", {"7", "[1]"}},
      {"metadata", {"7", R"({"a": ")" + repeated("b", 513) + "\"}", "{\"" + repeated("a", 65) + "\": 1}"}},
  };
  for (const auto& [name, values] : wrong) {
    for (const std::string& value : values) {
      CAPTURE(name, value);
      const Error error = with(std::string{'"'}.append(name).append("\": ").append(value)).refusal();
      CHECK(error.code.name() == "invalid_value");
      CHECK(error.param == name);
    }
  }
  CHECK_THAT(with(R"("seconds": 20)").refusal().message, ContainsSubstring("from 4 to 15, not 20"));
  CHECK(with(R"("width": 640, "height": 361)").refusal().param == "height");
  CHECK(with(R"("target": {"short_edge": 1080})").refusal().param == "target.short_edge");
}

TEST_CASE("a feature that is missing is refused only when it is asked for") {
  for (const char* members :
       {R"("lora": {"path": "a"})", R"("enable_frame_interpolation": "true")", R"("options": {"n": 2})"}) {
    CHECK(with(members).refusal().code.name() == "unsupported_parameter");
  }
  CHECK(warnings_with(R"("lora": "{}", "enable_upscaling": "False", "num_outputs_per_prompt": 1, "user": "u",
                         "negative_prompt": " ", "quality": "lossless", "input_reference": {"image_url": null})")
            .empty());
  CHECK(warnings_with(R"("quality": "high", "nvext": {"boundary_ratio": 0.9})") ==
        "field_ignored boundary_ratio;field_ignored quality;");
}

TEST_CASE("SGLang's and vLLM-Omni's ways to trade quality for time are ignored, and said to be") {
  CHECK(warnings_with(R"("quality": "exact", "vae_decoder": "full", "output_quality": "default", "generate_sound": true,
                         "enable_cache_dit": false, "imgvid_cond_noise_aug_for_inference": 0.999)")
            .empty());
  CHECK(warnings_with(R"("cache_dit_params": {"max_warmup_steps": 4}, "generate_sound": false,
                         "output_compression": 50, "vae_decoder": "light")") ==
        "field_ignored cache_dit_params;field_ignored generate_sound;field_ignored output_compression;"
        "field_ignored vae_decoder;");
}

TEST_CASE("unknown fields are reported with a likely name, and in bounded number") {
  const auto message = [](const std::string& members) { return with(members).decode().request.warnings.at(0).message; };
  CHECK_THAT(message(R"("num_inference_step": 8)"), ContainsSubstring("did you mean num_inference_steps?"));
  CHECK_THAT(message(R"("after_step": 1)"), ContainsSubstring("did you mean pause_after_step?"));
  CHECK(with(R"("format": "prores")").refusal().param == "format");
  CHECK_THAT(message(R"("Priority": "low")"), ContainsSubstring("did you mean priority?"));
  CHECK(message(R"("colour": 1)") == "the unknown field 'colour' was ignored");
  CHECK(warnings_with(R"("target": {"fps": 24})") == "unknown_field target.fps;");

  std::string members = R"("seed": 1)";
  for (int i = 0; i < 100; ++i) members += ", \"" + repeated("é", 1000) + std::to_string(i) + "\": 1";
  CHECK(with(members).decode().request.warnings.size() == 16);
  CHECK(warnings_with(members).size() < 16 * 100);
}

TEST_CASE("priority and metadata are the same in JSON and in a form") {
  const JobRequest job =
      with(R"("priority": "high", "metadata": {"order": 7, "by": "é", "no": null})").decode().request;
  CHECK(job.priority == Priority::high);
  CHECK(job.metadata == std::map<std::string, std::string>{{"order", "7"}, {"by", "é"}});
  CHECK(test::form_post("prompt=a&priority=High&metadata[order]=7&metadata[by]=é").decode().request == job);
  CHECK(test::form_post(R"(prompt=a&priority=high&metadata={"order":"7","by":"é"})").decode().request == job);
  CHECK(with(R"("metadata": {"a": {"b": 1}})").refusal().param == "metadata.a");

  std::string pairs = "prompt=a";
  for (int i = 0; i < 16; ++i) pairs += "&metadata[k" + std::to_string(i) + "]=v";
  CHECK(test::form_post(pairs).decode().request.metadata.size() == 16);
  CHECK(test::form_post(pairs + "&metadata[more]=v").refusal().param == "metadata");
}

}  // namespace
}  // namespace backlot
