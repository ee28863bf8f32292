#include <random>

#include "api/request/form.hpp"
#include "api/request/tree.hpp"
#include "tests/api/request/requests.hpp"

namespace backlot {
namespace {

using namespace std::string_literals;
using test::form_post;
using test::json_post;
using test::multipart_post;
using test::Post;
using test::repeated;

/// One request, as different clients send it.
std::vector<Post> spellings() {
  const std::string json = R"({"prompt": "café 100%", "seed": 7, "nvext": {"num_inference_steps": 9}})";
  const std::string file = "; filename=\"C:\\a;name=b.txt\"\r\nContent-Type: application/octet-stream";
  return {
      {"Application/JSON ; Charset=\"UTF-8\"", json},
      {"application/json", "\xEF\xBB\xBF" + json + "\r\n"},
      {"application/vnd.api+json", json},
      {"text/plain;charset=UTF-8", json},
      {"", " \n" + json},
      {"application/json; charset=ISO-8859-1", json},
      json_post(
          R"({"prompt": "caf\u00e9 100%", "seed": " 7 ", "extra_body": {"nvext": "{\"num_inference_steps\": 9.0}"}})"),
      form_post("prompt=caf%C3%a9+100%25&seed=7&nvext%5Bnum_inference_steps%5D=9"),
      form_post("prompt=café 100%&&seed=7&seed=7&size=&num_inference_steps=9\r\n"),
      multipart_post({{"prompt", "café 100%"}, {"seed", "7"}, {"extra_params", R"({"num_inference_steps": 9})"}}),
      multipart_post({{"prompt",
                       "\xEF\xBB\xBF"
                       "café 100%",
                       file},
                      {"extra_params", R"({"seed": 7, "num_inference_steps": 9})", file}}),
      multipart_post({{"prompt", "café 100%", "\r\nContent-Type: text/plain; charset=ISO-8859-1"},
                      {"seed", "7", "\r\nContent-Transfer-Encoding: 8bit"},
                      {"nvext[num_inference_steps]", "9"},
                      {"conditions", "[]"},
                      {"input_reference", "", "; filename=\"\"\r\nContent-Type: application/octet-stream"}}),
      {"Multipart/Form-Data; charset=utf-8; BOUNDARY=\"a=b; c\"",
       "preamble\r\n--a=b; c \r\nContent-Type: text/plain\r\ncontent-disposition: form-data; name=prompt\r\n\r\ncafé "
       "100%\r\n"
       "--a=b; c\r\nCONTENT-DISPOSITION:form-data;NAME=nvext\r\n\r\n{\"seed\":7,\"num_inference_steps\":9}\r\n--a=b; "
       "c--"},
      {"multipart/form-data;boundary=b",
       "--b\nContent-Disposition: form-data; name=\"prompt\"\n\ncafé 100%\n--b\nContent-Disposition: form-data; "
       "name=\"nvext\"\n\n{\"seed\":7,\"num_inference_steps\":9}\n--b--\nepilogue"},
  };
}

TEST_CASE("every ordinary encoding of a request gives the same job") {
  const JobRequest plain =
      json_post(R"({"prompt": "café 100%", "seed": 7, "num_inference_steps": 9})").decode().request;
  REQUIRE(plain.spec == ClipSpec{"café 100%", {1344, 768}, 124, 9, 7});
  for (const Post& post : spellings()) {
    CAPTURE(post.content_type, post.body);
    CHECK(post.decode().request == plain);
  }
}

TEST_CASE("a part keeps its line breaks, and lines that only resemble the boundary") {
  const std::string prompt = "\r\none --edge\r\n--edgeways\r\n--edge--x\n\r\n";
  CHECK(multipart_post({{"prompt", prompt}}).decode().request.spec.prompt == prompt);
}

TEST_CASE("brackets and repeated names build a tree") {
  const Post post =
      form_post("a[b][c]=1&l[]=1&l[]=2&r=1&r=2&r=3&o[][t]=1&o[][u]=2&o[][t]=3&n[0][t]=1&n[1]=2&n[0][u]=3&x[=1");
  CHECK(request::decode_tree(post.content_type, Content{post.body}).root.dump() ==
        R"({"a":{"b":{"c":"1"}},"l":["1","2"],"n":[{"t":"1","u":"3"},"2"],"o":[{"t":"1","u":"2"},{"t":"3"}],)"
        R"("r":["1","2","3"],"x[":"1"})");
}

TEST_CASE("an upload keeps its bytes and its declared kind") {
  const std::string bytes = "\x89PNG\r\n\0\xFF\r\n"s;
  const Post post =
      multipart_post({{"f", bytes, "; filename=a\r\nContent-Type: image/png"}, {"f", bytes, "; filename=b"}});
  const Json files = request::decode_tree(post.content_type, Content{post.body}).root.at("f");
  REQUIRE(files.size() == 2);
  for (const Json& file : files) CHECK(std::string(file.get_binary().begin(), file.get_binary().end()) == bytes);
  CHECK(static_cast<request::Upload>(files[0].get_binary().subtype()) == request::Upload::image);
  CHECK(static_cast<request::Upload>(files[1].get_binary().subtype()) == request::Upload::unknown);
}

TEST_CASE("the field decides whether a file is text or bytes") {
  const std::string text = "data:,not a picture";
  const Submission submission =
      multipart_post(
          {{"prompt", text, "; filename=a"}, {"image", text, "; filename=a"}, {"metadata[a]", text, "; filename=a"}})
          .decode();
  CHECK(submission.request.spec.prompt == text);
  CHECK(submission.request.metadata.at("a") == text);
  CHECK(submission.images.at(0).file.read() == text);
}

TEST_CASE("a file may hold a value that asks for nothing") {
  const auto with = [](const char* name, const char* value) {
    return multipart_post({{"prompt", "a"}, {name, value, "; filename=a"}});
  };
  for (const auto& [name, value] : {std::pair{"n", "1"}, {"generate_audio", "true"}, {"frame_rate", "24"}}) {
    CHECK(with(name, value).decode().request.warnings.empty());
    CHECK(with(name, "0").refusal().param == name);
  }
}

TEST_CASE("a query string gives its pairs in order") {
  CHECK(parse_query("").empty());
  CHECK(parse_query("b=1&a=x%3Dy=z+%2B&flag&&b=%zz%4") ==
        QueryPairs{{"b", "1"}, {"a", "x=y=z +"}, {"flag", ""}, {"b", "%zz%4"}});
  CHECK(test::error_of([] { parse_query("after=%FF"); }).param == "after");
}

TEST_CASE("a body that cannot be read is refused with the cause") {
  const Post whole = multipart_post({{"prompt", "a"}});
  const std::vector<std::tuple<Post, std::string, std::string>> cases{
      {json_post(""), "missing_parameter", "prompt"},
      {json_post(R"({"prompt": "a",})"), "invalid_json", "line 1, column 16"},
      {json_post("'{prompt:a}'"), "invalid_json", "shell"},
      {json_post(R"([{"prompt": "a"}])"), "invalid_json", "JSON object"},
      {json_post(R"({"prompt": "\ud83c"})"), "invalid_json", "surrogate"},
      {json_post(R"({"prompt": "a", "seconds": 1e999})"), "invalid_json", "overflow"},
      {json_post(repeated("[", 100'000)), "invalid_json", "16 deep"},
      {json_post("[" + repeated("{},", 5000) + "0]"), "invalid_json", "4096 values"},
      {json_post("{\"prompt\": \"caf\xE9\"}"), "invalid_encoding", "UTF-8"},
      {{"application/json; charset=ISO-8859-1", "{\"prompt\": \"caf\xE9\"}"}, "invalid_encoding", "UTF-8"},
      {json_post("\xFF\xFE{\0}\0"s), "invalid_encoding", "UTF-8"},
      {form_post(R"({"prompt": "a"})"), "missing_parameter", "Content-Type: application/json"},
      {form_post("prompt=caf%E9"), "invalid_encoding", "prompt"},
      {form_post(repeated("a=1&", 257)), "invalid_form", "256 fields"},
      {form_post("a" + repeated("[b]", 16) + "=1"), "invalid_form", "16 deep"},
      {form_post("nvext=1&nvext[seed]=2"), "invalid_form", "nvext[seed]"},
      {form_post("a[0]=1&a[999999999]=2"), "invalid_form", "a[999999999]"},
      {{"application/xml", "<prompt/>"}, "invalid_content_type", "application/xml"},
      {{"multipart/form-data", whole.body}, "invalid_form", "needs a boundary"},
      {{"multipart/form-data; boundary=other", whole.body}, "invalid_form", "'other'"},
      {{whole.content_type, whole.body.substr(0, whole.body.size() - 6)}, "invalid_form", "cut short"},
      {{whole.content_type, "--edge\r\n--edge--"}, "invalid_form", "Content-Disposition"},
      {multipart_post({{"prompt", "caf\xE9"}}), "invalid_encoding", "prompt"},
      {multipart_post({{"prompt", "caf\xE9", "; filename=a.txt"}}), "invalid_value", "not UTF-8"},
      {multipart_post({{"prompt", "h\0i\0"s, "; filename=utf-16.txt"}}), "invalid_value", "not UTF-8"},
      {multipart_post({{"prompt", "h\0i\0"s}}), "invalid_encoding", "prompt"},
      {multipart_post({{"prompt", "YQ==", "\r\nContent-Transfer-Encoding: base64"}}), "invalid_form", "base64"},
      {multipart_post({{"prompt", "a", repeated("\r\nX: y", 2000)}}), "invalid_form", "8192 bytes"},
      {multipart_post(std::vector<test::Part>(257, {"prompt", "a"})), "invalid_form", "256 fields"},
  };
  for (const auto& [post, code, cause] : cases) {
    CAPTURE(cause);
    CHECK(post.refusal().code.name() == code);
    CHECK_THAT(post.refusal().message, ContainsSubstring(cause));
  }
}

TEST_CASE("a damaged request gives a sound job or a short refusal, both in valid UTF-8") {
  const std::vector<Post> originals = spellings();
  const std::string alphabet = "[]{}\"\\=&%;:,-\r\n 09e\xC3\xFF\0"s;
  std::minstd_rand random{1};
  int accepted = 0;
  for (int round = 0; round < 20'000; ++round) {
    Post post = originals[random() % originals.size()];
    for (auto edits = 1 + random() % 3; edits > 0; --edits) {
      std::string& text = random() % 8 == 0 ? post.content_type : post.body;
      const std::size_t at = random() % (text.size() + 1);
      const std::size_t removed = random() % 4;
      text.replace(at, removed, alphabet.substr(random() % alphabet.size(), 1));
    }
    // dump() throws on anything but UTF-8.
    CAPTURE(round);
    try {
      const JobRequest job = post.decode().request;
      REQUIRE(Json::parse(Json(job).dump()).get<JobRequest>() == job);
      ++accepted;
    } catch (const Failure& failure) {
      REQUIRE(Json(failure.error()).dump().size() < 600);
    }
  }
  CHECK(accepted > 1000);
}

}  // namespace
}  // namespace backlot
