// The example requests of tests/fixtures/requests, in the dialects of OpenAI, Dynamo, vLLM-Omni and SGLang.

#include <set>

#include <fmt/core.h>

#include "api/ingest/keyframes.hpp"
#include "scheduler/base/json.hpp"
#include "tests/api/request/requests.hpp"
#include "tests/support/mock_server.hpp"

namespace backlot {
namespace {

/// Replaces {data:NAME}, {path:NAME}, {repeat:N:TEXT} and {mock}.
std::string expand(std::string text, const test::MockServer& mock) {
  const auto replace = [&](const std::string& opening, const auto& expansion) {
    for (std::size_t at = 0; (at = text.find(opening)) != std::string::npos;) {
      const std::size_t length = text.find('}', at) - at;
      text.replace(at, length + 1, expansion(text.substr(at, length).substr(opening.size())));
    }
  };
  replace("{data:",
          [](const std::string& name) { return "data:image/*;base64," + test::base64(test::example_image(name)); });
  replace("{path:",
          [](const std::string& name) { return test::source_path("tests/fixtures/requests/images/" + name); });
  replace("{mock", [&](const std::string&) { return mock.url(); });
  replace("{repeat:",
          [](const std::string& rule) { return test::repeated(rule.substr(rule.find(':') + 1), std::stoul(rule)); });
  return text;
}

test::Post form_of(const Json& request) {
  std::vector<test::Part> parts;
  std::string pairs;
  for (const Json& field : request.at("form")) {
    const std::string name = field[0];
    if (field[1].is_string()) {
      parts.push_back({name, field[1]});
      pairs += name + "=" + parts.back().content + "&";
    } else {
      const std::string type = field[1].at("content_type");
      parts.push_back({name, test::example_image(field[1].at("fixture")),
                       "; filename=" + field[1].at("filename").dump() + "\r\nContent-Type: " + type});
    }
  }
  return request.value("encoding", "") == "urlencoded" ? test::form_post(pairs) : test::multipart_post(parts);
}

test::Post post_of(const Json& request) {
  const Json headers = request.value("headers", Json::object());
  test::Post post{headers.value("Content-Type", ""), request.value("raw", "")};
  if (request.contains("json")) post = test::json_post(request.at("json").dump());
  if (request.contains("form")) post = form_of(request);
  post.prefer = headers.value("Prefer", "");
  post.sync_route = request.at("path") == "/v1/videos/sync";
  return post;
}

void check_accepted(const Submission& submission, const Json& expected) {
  const ClipSpec& spec = submission.request.spec;
  CHECK(submission.reply ==
        value_named<ReplyForm>(expected.at("reply"), {"job", "blocking_url", "blocking_b64", "sse", "mp4"}, {}));
  CHECK(spec.size == Size{expected.at("width"), expected.at("height")});
  CHECK(fmt::format("{}x{}", spec.canvas().width, spec.canvas().height) == expected.at("canvas").get<std::string>());
  CHECK(spec.frames == expected.at("frames").get<int>());
  CHECK(spec.steps == expected.at("steps").get<int>());
  CHECK((submission.seed_given ? std::to_string(spec.seed) : "\"chosen\"") == expected.at("seed").dump());
  for (const auto& [name, shift, usual] : {std::tuple{"flow_shift", spec.parameters.number("flow_shift"), 12.0},
                                           {"audio_flow_shift", spec.parameters.number("audio_flow_shift"), 3.0}}) {
    CHECK((expected.at(name) == "profile" ? !shift : expected.at(name) == shift.value_or(usual)));
  }
  std::vector<int> frames(submission.images.size());
  std::ranges::transform(submission.images, frames.begin(),
                         [](const ImageInput& image) { return frame_index_of(image.role); });
  CHECK(frames == expected.at("keyframes").get<std::vector<int>>());
  if (expected.contains("prompt")) CHECK(spec.prompt == expected.at("prompt").get<std::string>());
  if (expected.contains("prompt_chars")) CHECK(spec.prompt.size() == expected.at("prompt_chars").get<std::size_t>());

  std::set<std::string> codes;
  for (const Warning& warning : submission.request.warnings) codes.insert(warning.code);
  CHECK(codes == expected.at("warnings").get<std::set<std::string>>());
}

/// Shown upright, every example image is red, green, blue and yellow by quarters, or has a clear quarter for the red.
void check_quarters(const Image& image, bool has_clear_quarter) {
  std::string seen;
  for (const int y : {image.size.height / 4, image.size.height * 3 / 4}) {
    for (const int x : {image.size.width / 4, image.size.width * 3 / 4}) {
      for (int channel = 0; channel < 3; ++channel)
        seen += image.rgb[3 * (y * image.size.width + x) + channel] > 128 ? '1' : '0';
      seen += ' ';
    }
  }
  CHECK(seen == (has_clear_quarter ? "111 010 001 110 " : "100 010 001 110 "));
}

TEST_CASE("each example request gives the job or the refusal that it expects") {
  const auto [file, count] = GENERATE(table<std::string, std::size_t>(
      {{"openai", 7}, {"dynamo", 7}, {"vllm-omni", 6}, {"sglang", 5}, {"awkward", 44}}));
  const test::MockServer mock{[](auto&, const test::MockPeer& peer) { peer.reply(403); }};
  const Json examples =
      Json::parse(expand(test::read_file(test::source_path("tests/fixtures/requests/" + file + ".json")), mock));
  REQUIRE(examples.size() == count);

  for (const Json& example : examples) {
    const std::string id = example.at("id");
    if (id == "reused-key") continue;  // It needs a store of earlier requests, so it is among the end-to-end tests.
    CAPTURE(id);
    const std::string given = example.value("given", "");
    const UrlPolicy policy{.allow_private = given.starts_with("Fetching")};
    test::Post post = post_of(example.at("request"));
    post.distilled = given.find("distilled") != std::string::npos;

    Submission submission;
    std::vector<Image> keyframes;
    const auto submit = [&] {
      submission = post.decode();
      check_webhook_url(submission.request, policy);
      keyframes = fit_keyframes(submission, {policy});
    };
    const Json& expected = example.at("expect");
    if (expected.value("task", "") == "ref2va") {
      CHECK(test::error_of(submit).code.name() == "unsupported_task");
      post.with_references = true;
      submit();
      CHECK(submission.request.profile == "h3-ref");
      CHECK(submission.references.size() == 1);
      CHECK(submission.request.spec.size == Size{expected.at("width"), expected.at("height")});
      CHECK(submission.request.spec.frames == expected.at("frames"));
    } else if (expected.at("status") == 200) {
      submit();
      check_accepted(submission, expected);
      for (const Image& keyframe : keyframes) {
        CHECK(keyframe.size == submission.request.spec.canvas());
        check_quarters(keyframe, id == "transparent-logo");
      }
    } else {
      const int connections = mock.connections();
      const Error error = test::error_of(submit);
      CHECK(error.blame == Blame::request);
      CHECK(error.param == expected.at("param").get<std::string>());
      CHECK(error.code.name() == expected.at("code").get<std::string>());
      CHECK(mock.connections() - connections == (id == "expired-link" ? 1 : 0));
    }
  }
}

}  // namespace
}  // namespace backlot
