#include <fmt/core.h>

#include "api/ingest/keyframes.hpp"
#include "scheduler/base/json.hpp"
#include "tests/api/request/requests.hpp"
#include "tests/support/mock_server.hpp"

namespace backlot {
namespace {

using test::example_image;
using test::Post;

const std::string as_file = "; filename=a";

/// A JSON request with these members too, in which A and B stand for two images.
Post with_images(std::string members) {
  for (std::size_t at = 0; (at = members.find_first_of("AB")) != std::string::npos;) {
    members.replace(at, 1, members[at] == 'A' ? R"("data:,a")" : R"("data:,b")");
  }
  return test::json_post(R"({"prompt": "p", )" + members + "}");
}

Post with_image(const std::string& source) { return test::json_post(Json{{"prompt", "p"}, {"image", source}}.dump()); }

std::string placed(const Post& post) {
  std::string text;
  for (const ImageInput& image : post.decode().images)
    text += fmt::format("{}@{} ", image.file.read(), frame_index_of(image.role));
  return text;
}

std::string replaced(std::string text, char from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) text.replace(at, 1, to);
  return text;
}

TEST_CASE("every dialect places its images on the same frames") {
  for (const char* members : {
           R"("input_references": [A, B])",
           R"("input_references": [{"type": "image_url", "image_url": A}, {"image_url": B}], "task": "fl2va")",
           R"("frame_images": [{"type": "image_url", "image_url": {"url": B}, "frame_type": "last_frame"},
                               {"type": "image_url", "image_url": {"url": A}, "frame_type": "first_frame"}])",
           R"("first_frame": A, "last_frame": {"url": B})",
           R"("last_frame": B, "input_reference": {"image_url": {"url": A}})",
           R"("first_frame": A, "image": B, "task": "fl2va")",
           R"("image_reference": [{"image_url": B}, null, {"image_url": A}], "frame_indices": "[-1, 0]")",
           R"("conditions": [{"uri": B, "frame_index": "-1"}, {"type": "image", "role": "keyframe", "uri": A}])",
           R"("content": [{"type": "image_url", "image_url": {"url": B}, "role": "last_frame"}, {"image_url": A}])",
           R"("first_frame_image": A, "last_frame_image": B)",
           R"("end_image_url": B, "image_url": A, "task_type": "i2v")",
           R"("last_image": B, "start_image": A, "frame_indices": [-1, 0])",
           R"("input_image": A, "lastFrame": {"uri": B})",
           R"("image": [{"url": B, "position": "last"}, {"url": A, "type": "first_frame"}])",
           R"("content": [{"text": "p", "image_url": A}, {"image_url": {"url": B, "role": "last_frame"}}])",
       }) {
    CAPTURE(members);
    CHECK(placed(with_images(members)) == "a@0 b@-1 ");
  }
  CHECK(placed(with_images(R"("image_url": A)")) == "a@0 ");
  for (const std::string index :
       {R"("frame_indices": -1)", R"("frame_index": -1)", R"("target": {"frame_index": "-1"})",
        R"("extra_params": {"target": {"frame_indices": [-1]}})"}) {
    CHECK(placed(with_images(R"("image": A, )" + index)) == "a@-1 ");
  }
  CHECK(placed(test::form_post("prompt=p&conditions[][uri]=data:,a&conditions[][frame_index]=-1")) == "a@-1 ");
  CHECK(placed(test::multipart_post({{"prompt", "p"},
                                     {"image_reference", R"({"image_url": "data:,a"})"},
                                     {"image_reference", R"({"image_url": "data:,b"})"},
                                     {"frame_indices[]", "0"},
                                     {"frame_indices[]", "-1"}})) == "a@0 b@-1 ");
}

TEST_CASE("images that cannot be placed or read are refused by name") {
  const auto [members, code, param] = GENERATE(table<std::string, std::string, std::string>({
      {R"("image": [A, B, A])", "unsupported_task", "image[2]"},
      {R"("image": "data:video/mp4;base64,aaaa")", "unsupported_task", "image"},
      {R"("content": [{"image_url": A, "role": "reference_image"}])", "unsupported_task", "content[0].image_url"},
      {R"("content": [{"image_url": A, "role": "middle"}])", "invalid_value", "content[0].role"},
      {R"("content": [{"type": "text"}])", "invalid_value", "content[0]"},
      {R"("image": A, "task": "t2va")", "invalid_value", "task"},
      {R"("image": [A, B], "frame_indices": [0])", "invalid_value", "frame_indices"},
      {R"("image": [A, B], "frame_indices": [0, 0])", "invalid_value", "frame_indices"},
      {R"("image": A, "frame_indices": [7])", "invalid_value", "frame_indices"},
      {R"("image": A, "frame_indices": [0], "frame_index": -1)", "invalid_value", "frame_index"},
      {R"("first_frame": A, "frame_index": -1)", "invalid_value", "frame_index"},
      {R"("first_frame": {"url": A, "role": "last_frame"})", "invalid_value", "first_frame.role"},
      {R"("first_frame": A, "start_image": B)", "invalid_value", "start_image"},
      {R"("first_frame": [A, B])", "invalid_value", "first_frame[1]"},
      {R"("conditions": [{"url": A}])", "invalid_value", "conditions[0]"},
      {R"("conditions": [{"type": "image"}])", "missing_parameter", "conditions[0].uri"},
      {R"("image": 7)", "invalid_value", "image"},
      {R"("image": "C:\\photos\\cat.png")", "invalid_image", "image"},
      {R"("image": "file:///cat.png")", "invalid_image", "image"},
      {R"("image": "data:image/png;base64,b'aaaa'")", "invalid_image", "image"},
  }));
  CAPTURE(members);
  const Error error = with_images(members).refusal();
  CHECK(error.code.name() == code);
  CHECK(error.param == param);
}

TEST_CASE("base64 is read as tools really write it") {
  const std::string jpeg = example_image("exif-rotated.jpg");
  const std::string plain = test::base64(jpeg);
  REQUIRE(plain.find('+') != std::string::npos);
  const std::string head = "data:image/jpeg;base64,";
  for (const std::string& source :
       {plain, "DATA:;BASE64," + plain + "\n", head + replaced(plain, 'Q', "Q\r\n"), head + replaced(plain, 'Q', "Q "),
        head + replaced(replaced(replaced(plain, '+', "-"), '/', "_"), '=', ""), head + replaced(plain, '+', "%2B")}) {
    CHECK((with_image(source).decode().images.at(0).file.read() == jpeg));
  }
  CHECK((test::form_post("prompt=p&image=" + head + plain).decode().images.at(0).file.read() == jpeg));
}

TEST_CASE("bare base64 of any picture format goes to the decoder") {
  using namespace std::string_literals;
  for (const std::string& start :
       {"\0\0\0\30ftypheic"s, "\0\0\0\34ftypavif"s, "GIF89a"s, "II*\0"s, "BM12\1\1\0\0\0\0"s}) {
    CHECK((with_image(test::base64(start)).decode().images.at(0).file.read() == start));
  }
}

TEST_CASE("an uploaded file that is text is named too") {
  Submission submission = test::multipart_post({{"prompt", "p"}, {"image", "<svg></svg>", as_file}}).decode();
  CHECK_THAT(test::error_of([&] { fit_keyframes(submission, {}); }).message, ContainsSubstring("SVG"));
}

TEST_CASE("MiniMax's content holds the prompt") {
  const Submission submission = test::json_post(R"({"content": [{"type": "text", "text": "A fox."}], "duration": 8,
                                                    "resolution": "768P", "ratio": "9:16"})")
                                    .decode();
  CHECK(submission.request.spec == ClipSpec{.prompt = "A fox.", .size = {768, 1344}, .frames = 192, .steps = 50});
  CHECK(submission.request.warnings.empty());
  CHECK(with_images(R"("resolution": "2K")").refusal().param == "resolution");
}

TEST_CASE("a distilled model takes only its own count of steps, or one more") {
  for (const char* steps : {"3", "6", "50"}) {
    Post post = with_images(std::string{R"("num_inference_steps": )"} + steps);
    post.distilled = true;
    CHECK_THAT(post.refusal().message, ContainsSubstring("must be 4"));
  }
}

TEST_CASE("an image is downloaded through redirects, within the limit, and only from an allowed address") {
  const test::MockServer host{[](const test::MockRequest& request, const test::MockPeer& peer) {
    if (request.target == "/moved") return peer.reply(301, "", "Location: /image\r\n");
    if (request.target == "/reset") return peer.reset();
    peer.reply(200, request.target == "/image" ? example_image("square.webp") : std::string(max_image_bytes + 1, 'x'));
  }};
  const auto size_from = [&](const char* path, bool allow_private) {
    Submission submission = with_image(host.url(path)).decode();
    return fit_keyframes(submission, {{allow_private}}).at(0).size;
  };
  CHECK(test::error_of([&] { size_from("/image", false); }).code.name() == "url_not_allowed");
  CHECK(host.connections() == 0);
  CHECK(size_from("/moved", true) == Size{768, 768});
  CHECK(test::error_of([&] { size_from("/huge", true); }).code.name() == "invalid_image");
  const Error error = test::error_of([&] { size_from("/reset", true); });
  CHECK((error.blame == Blame::request && error.code.name() == "download_failed" && error.param == "image"));
}

}  // namespace
}  // namespace backlot
