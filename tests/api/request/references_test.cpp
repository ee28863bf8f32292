#include <random>

#include <fmt/core.h>

#include "api/request/limits.hpp"
#include "api/request/long_values.hpp"
#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"
#include "tests/api/request/requests.hpp"

namespace backlot {
namespace {

test::Post served_with_references(const std::string& members) {
  test::Post post = test::with(members);
  post.with_references = true;
  return post;
}

/// Each one's place, then its start if it has one, and "~" if its field keeps no order.
std::string references_in(const std::string& members) {
  std::string text;
  for (const ReferenceInput& each : served_with_references(members).decode().references) {
    text += each.file.read() + each.url + each.asset + each.video;
    text += (each.start_seconds > 0 ? fmt::format("@{}", each.start_seconds) : "") + (each.grouped ? "~ " : " ");
  }
  return text;
}

std::string loras_in(const std::string& members) {
  std::string text;
  for (const Lora& lora : test::with(members).decode().request.spec.loras)
    text += fmt::format("{}*{} ", lora.name, lora.scale);
  return text;
}

std::string respelled(std::string_view text, const std::map<char, std::string>& spellings,
                      std::string_view line_break = "") {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    result += spellings.contains(text[at]) ? spellings.at(text[at]) : std::string{text[at]};
    if (at % 76 == 75) result += line_break;
  }
  return result;
}

}  // namespace

TEST_CASE("every dialect's references are found") {
  const auto [members, wanted] = GENERATE(table<std::string, std::string>({
      {R"("references": ["data:,a", {"url": "http://h/b", "start_time_seconds": 2}, {"asset": "hero"}])",
       "a http://h/b@2 hero "},
      {R"("references": ["asset://my hero", "asset_1234567890123456", "mm_file://12", {"file_id": 7}])",
       "my hero asset_1234567890123456 asset_12 asset_7 "},
      {R"("references": [{"video_id": "v"}, {"id": "video_1"}, "video_0123456789abcdef"])",
       "v video_1 video_0123456789abcdef "},
      {R"("conditions": [{"type": "video", "role": "reference", "uri": "base64://YQ==", "start_time_seconds": 1.5},
                         {"type": "audio", "role": "reference", "uri": "data:,b"}], "task": "ref2va")",
       "a@1.5 b "},
      {R"("content": [{"type": "audio_url", "audio_url": {"url": "data:,a"}, "role": "reference_audio"},
                      {"type": "image_url", "image_url": {"url": "data:,b"}, "role": "reference_image"}])",
       "a b "},
      {R"("video_reference": "[{\"video_url\": \"data:,a\"}, {\"video_url\": \"data:,b\"}]", "image_reference": {"image_url": "data:,c"},
          "extra_params": {"start_time_seconds": [1, 2]})",
       "c~ a@1~ b@2~ "},
      {R"("reference_audio_urls": ["data:,c"], "reference_video_urls": ["data:,b"], "reference_image_urls": ["data:,a"])",
       "a~ b~ c~ "},
      {R"("image": ["data:,a", "data:,b", "data:,c"])", "a~ b~ c~ "},
      {R"("input_reference": "data:video/mp4,a")", "a~ "},
      {R"("input_reference": "data:,a", "task": "ref2va")", "a~ "},
      {R"("input_reference": "data:,a", "model": "h3-ref")", "a~ "},
      {R"("input_references": ["data:,a", "data:,b"])", ""},
      {R"("input_references": [{"type": "image_url", "image_url": {"url": "data:,a"}}])", "a~ "},
      {R"("reference_image_files": ["data:,a", "data:,b"])", "a~ b~ "},
  }));
  CAPTURE(members);
  CHECK(references_in(members) == wanted);
  CHECK(served_with_references(members).decode().request.profile == (wanted.empty() ? "h3" : "h3-ref"));
  if (wanted.empty() || members.find("h3-ref") != std::string::npos) return;
  const Error unserved = test::with(members).refusal();
  CHECK(unserved.code.name() == "unsupported_task");
  CHECK_THAT(unserved.message, ContainsSubstring("--profile h3-ref"));
}

TEST_CASE("SGLang's target of a LoRA must be the one transformer") {
  CHECK(loras_in(R"("lora": {"name": "a", "scale": 0.5, "target": "all"})") == "a*0.5 ");
  CHECK(test::with(R"("lora": {"name": "a", "target": "transformer_2"})").refusal().param == "lora.target");
}

TEST_CASE("references that cannot be followed are refused by name") {
  const auto [members, code, param] = GENERATE(table<std::string, std::string, std::string>({
      {R"("references": "data:,a", "first_frame": "data:,b")", "unsupported_task", "first_frame"},
      {R"("conditions": [{"role": "keyframe", "uri": "data:,a"}, {"role": "reference", "uri": "data:,b"}])",
       "unsupported_task", "conditions[0].uri"},
      {R"("references": "data:,a", "frame_indices": [0])", "unsupported_task", "frame_indices"},
      {R"("references": "data:,a", "task": "fl2va")", "invalid_value", "task"},
      {R"("task": "ref2va")", "invalid_value", "task"},
      {R"("model": "h3-ref")", "unsupported_task", "references"},
      {R"("model": "h3-ref", "first_frame": "data:,a")", "unsupported_task", "first_frame"},
      {R"("model": "testcard", "references": "data:,a")", "unsupported_task", "references"},
      {R"("references": "data:,a", "fit": "contain")", "unsupported_parameter", "fit"},
      {R"("references": "file:///etc/hosts")", "invalid_image", "references"},
      {R"("references": {"url": "data:,a", "start_time_seconds": -1})", "invalid_value",
       "references.start_time_seconds"},
      {R"("references": "data:,a", "start_time_seconds": 3)", "invalid_value", "start_time_seconds"},
      {R"("references": {"url": "data:,a", "strength": 0.5})", "unsupported_parameter", "references.strength"},
      {R"("references": [)" + test::repeated(R"("data:,a",)", 12) + R"("data:,a"])", "invalid_value", "references[12]"},
  }));
  CAPTURE(members);
  const Error error = served_with_references(members).refusal();
  CHECK(error.code.name() == code);
  CHECK(error.param == param);
}

TEST_CASE("a request with references that names another profile is told which runs it") {
  const auto profiles = choose_profiles({"h3-ref", "fast-h3"});
  const auto request_for = [&](const std::string& model) {
    return test::submission_of(
               {"application/json", Content{test::with(R"("references": "data:,a", "model": ")" + model + "\"").body}},
               profiles)
        .request;
  };
  CHECK(profiles.front().name == "fast-h3");
  for (const char* model : {"", "MiniMax-H3", "h3-ref"}) CHECK(request_for(model).warnings.empty());
  CHECK(request_for("fast-h3").warnings.at(0).code == "model_changed");
  CHECK(request_for("fast-h3").spec.steps == 50);
}

TEST_CASE("LoRAs are chosen by name, and never by path") {
  CHECK(loras_in(R"("loras": [{"name": "ink", "scale": -0.5}, "oil.safetensors"])") == "ink*-0.5 oil*1 ");
  CHECK(loras_in(R"("lora": "{\"name\": \"ink\", \"path\": \"/models/ink.safetensors\", \"scale\": \"2\"}")") ==
        "ink*2 ");
  CHECK(loras_in(R"("lora": "none", "loras": [])").empty());
  for (const auto& [members, param] : std::vector<std::pair<std::string, std::string>>{
           {R"("loras": [{"name": "../ink"}])", "loras[0].name"},
           {R"("lora": {"path": "/models/ink.safetensors"})", "lora.path"},
           {R"("lora": {"name": "ink", "path": "/etc/hosts"})", "lora.path"},
           {R"("loras": [{"scale": 1}])", "loras[0].name"},
           {R"("loras": [{"name": "ink", "scale": "NaN"}])", "loras[0].scale"},
           {R"("loras": [{"name": "ink", "scale": 101}])", "loras[0].scale"},
           {R"("loras": [{"name": "ink", "alpha": 8}])", "loras[0]"},
           {R"("loras": ["ink", "ink"])", "loras[1]"},
           {R"("loras": ["a", "b", "c", "d", "e"])", "loras"},
           {R"("loras": ["ink"], "model": "testcard")", "loras"},
           {R"("options": {"loras": ["ink"]})", "options"},
       }) {
    CAPTURE(members);
    CHECK(test::with(members).refusal().param == param);
  }
}

TEST_CASE("long media comes whole through every encoding, however its base64 is escaped") {
  std::mt19937 random{1};
  std::string file = "\x1A\x45\xDF\xA3";
  file.resize(GENERATE(request::LongValues::kept_bytes * 3 / 4 - 1, request::LongValues::kept_bytes + 1, 1'000'003));
  std::generate(file.begin() + 4, file.end(), random);
  const std::string text = to_base64(file);
  const auto json = [](const std::string& base64) {
    return R"({"prompt": "a", "references": ["data:;base64,)" + base64 + R"(", "data:,z"]})";
  };
  const std::string nested = R"([{"url": "data:;base64,)" + respelled(text, {{'/', "\\/"}}) + R"("}, "data:,z"])";

  for (test::Post post : {
           test::json_post(json(text)),
           test::json_post(json(respelled(text, {{'/', "\\/"}, {'+', "\\u002B"}, {'=', "\\u003d"}}, "\\r\\n"))),
           test::json_post(Json{{"prompt", "a"}, {"references", nested}}.dump()),
           test::form_post("prompt=a&references=" + text + "&references=data:,z"),
           test::form_post("prompt=a&references=" + respelled(text, {{'/', "%2F"}, {'+', "%2b"}, {'=', "%3D"}}, "%0A") +
                           "&references=data:,z"),
           test::multipart_post({{"prompt", "a"}, {"references", nested}}),
           test::multipart_post(
               {{"prompt", "a"}, {"references", respelled(text, {}, "\r\n")}, {"references", "data:,z"}}),
           test::multipart_post(
               {{"prompt", "a"}, {"references", file, "; filename=a"}, {"references", "z", "; filename=z"}}),
           test::multipart_post({{"prompt", "a"},
                                 {"conditions", R"([{"type": "video", "uri": ")" + text + R"("}, {"uri": "data:,z"}])",
                                  "; filename=c.json"}}),
       }) {
    CAPTURE(file.size(), post.body.substr(0, 200));
    post.with_references = true;
    const std::vector<ReferenceInput> references = post.decode().references;
    REQUIRE(references.size() == 2);
    CHECK(references[0].file.sha256() == sha256_hex(file));
    CHECK(references[1].file.read() == "z");
  }
}

TEST_CASE("a long value that is not media is never taken for its start") {
  const std::string letters(3 * request::LongValues::kept_bytes, 'a');
  CHECK(test::json_post(R"({"prompt": ")" + letters + R"("})").refusal().code.name() == "prompt_too_long");
  CHECK(test::multipart_post({{"prompt", letters, "; filename=p.txt"}}).refusal().code.name() == "prompt_too_long");
  CHECK(test::with(R"("x": ")" + test::repeated("a b ", request_limits::text_bytes / 4) + "\"").refusal().code.name() ==
        "request_too_large");
}

}  // namespace backlot
