// The size of a video, and how a picture is brought to it.

#include <fmt/core.h>

#include "api/ingest/fitting.hpp"
#include "api/ingest/keyframes.hpp"
#include "tests/api/request/requests.hpp"
#include "workers/media/image/resize.hpp"

namespace backlot {
namespace {

using test::with;

/// The size, and the warnings' codes and fields.
std::string outcome_of(const std::string& members) {
  Submission submission = with(members).decode();
  fit_keyframes(submission, {});
  const Size size = submission.request.spec.size;
  std::string text = fmt::format("{}x{}", size.width, size.height);
  for (const Warning& warning : submission.request.warnings) text += " " + warning.code + ":" + warning.param;
  return text;
}

std::string image_member(const std::string& name) {
  return R"(, "image": ")" + test::base64(test::example_image(name)) + '"';
}

Image part_of(const Image& image, int left, int top, Size size) {
  Image part{size};
  for (int y = top; y < top + size.height; ++y) {
    const auto row = image.rgb.begin() + 3L * (y * image.size.width + left);
    part.rgb.insert(part.rgb.end(), row, row + 3L * size.width);
  }
  return part;
}

Image noise(Size size) {
  Image image{size, std::vector<std::uint8_t>(3L * size.width * size.height)};
  std::ranges::generate(image.rgb, [state = 1U]() mutable { return (state = state * 1664525 + 1013904223) >> 24; });
  return image;
}

TEST_CASE("any short edge or named resolution within the model's area gives a size") {
  CHECK(outcome_of(R"("target": {"short_edge": 416, "aspect_ratio": "16:9"})") == "736x416");
  CHECK(outcome_of(R"("resolution": "720p")") == "1280x720");
  CHECK(outcome_of(R"("resolution": "720P", "ratio": "1:1")") == "720x720");
  CHECK(outcome_of(R"("resolution": 480, "aspect_ratio": "9:16")") == "480x864");
  CHECK(outcome_of(R"("resolution": "768P", "ratio": "21:9")") == "1536x672");
  CHECK(outcome_of(R"("resolution": "720p", "ratio": "21:9")") == "1536x672 size_reduced:resolution");
  CHECK(outcome_of(R"("resolution": "640x360")") == "640x360");
  CHECK(outcome_of(R"("short_edge": 960, "aspect_ratio": "1:1")") == "960x960");
  CHECK(outcome_of(R"("short_edge": 960)" + image_member("square.webp")) == "960x960");
  CHECK(outcome_of(R"("resolution": "360p")" + image_member("tall-palette.png")) == "360x480");
  CHECK(outcome_of(R"("resolution": "720p", "size": "1280x720")") == "1280x720");
  CHECK(outcome_of(R"("resolution": "480p", "size": "1280x720")") == "1280x720 field_overridden:resolution");
}

TEST_CASE("a short edge beyond the model's area is refused with one that fits") {
  for (const char* members :
       {R"("resolution": "1080p")", R"("resolution": "4k")", R"("resolution": "900p")", R"("short_edge": 800)"}) {
    CHECK_THAT(with(members).refusal().message, ContainsSubstring("768"));
  }
}

TEST_CASE("target wins over a size, unless they agree, and over a picture's shape") {
  const auto beside = [](const char* size, const char* target, const std::string& more = "") {
    return outcome_of(fmt::format(R"("size": "{}", "target": {{{}}}{})", size, target, more));
  };
  CHECK(beside("720x1280", R"("short_edge": 768, "aspect_ratio": "16:9")") == "1344x768 field_overridden:size");
  CHECK(beside("720x1280", R"("short_edge": 768, "aspect_ratio": "9:16")") == "768x1344 field_overridden:size");
  CHECK(beside("720x1280", R"("short_edge": 720, "aspect_ratio": "auto")") == "1280x720 field_overridden:size");
  CHECK(beside("720x1280", R"("short_edge": 64, "aspect_ratio": "auto")", image_member("square.webp")) ==
        "64x64 field_overridden:size");
  CHECK(beside("720x1280", R"("short_edge": 360)") == "360x640 field_overridden:size");
  CHECK(beside("720x1280", R"("duration_seconds": 5)") == "720x1280");
  CHECK(beside("832x480", R"("short_edge": 480, "aspect_ratio": "16:9")") == "832x480");
  CHECK(outcome_of(R"("target": {"short_edge": 96, "aspect_ratio": "2:1"})" + image_member("square.webp")) ==
        "192x96 keyframe_cropped:image");
}

TEST_CASE("a size that displaces a ratio outside target says so") {
  CHECK(outcome_of(R"("size": "720x1280", "aspect_ratio": "16:9")") == "720x1280 field_overridden:aspect_ratio");
  CHECK(outcome_of(R"("width": 832, "height": 480, "ratio": "1:1")") == "832x480 field_overridden:ratio");
  CHECK(outcome_of(R"("width": 832, "height": 480, "ratio": "16:9")") == "832x480");
  CHECK(outcome_of(R"("size": "720x1280", "aspect_ratio": "auto")") == "720x1280");
}

TEST_CASE("a ratio stands against a picture's shape if the request says how to fit it") {
  const std::string members = R"("short_edge": 96, "aspect_ratio": "2:1")" + image_member("square.webp");
  CHECK(outcome_of(members) == "96x96 field_overridden:aspect_ratio");
  CHECK(outcome_of(members + R"(, "fit": "Contain")") == "192x96");
}

TEST_CASE("a picture of the asked size is unchanged in the delivered area, and its edges fill the canvas") {
  const Image image = noise({90, 50});
  for (const Fit fit : {Fit::cover, Fit::contain, Fit::stretch}) {
    const Image canvas = fit_to_canvas(image, {.size = image.size}, fit);
    REQUIRE(canvas.size == Size{96, 64});
    CHECK((part_of(canvas, 3, 7, image.size) == image));
    CHECK((part_of(canvas, 3, 0, {90, 1}) == part_of(image, 0, 0, {90, 1})));
    CHECK((part_of(canvas, 95, 7, {1, 50}) == part_of(image, 89, 0, {1, 50})));
  }
}

TEST_CASE("a picture of another shape is cropped, put between bars or stretched") {
  const Image image = noise({128, 64});
  CHECK((fit_to_canvas(image, {.size = {64, 64}}, Fit::cover) == part_of(image, 32, 0, {64, 64})));
  CHECK((fit_to_canvas(image, {.size = {64, 64}}, Fit::stretch) == stretch(image, {64, 64})));
  const Image contained = fit_to_canvas(image, {.size = {128, 96}}, Fit::contain);
  CHECK((part_of(contained, 0, 16, image.size) == image));
  for (const int top : {0, 80}) CHECK(std::ranges::max(part_of(contained, 0, top, {128, 16}).rgb) == 0);
  CHECK(fit_to_canvas(noise({1000, 1}), {.size = {32, 32}}, Fit::contain).size == Size{32, 32});
}

TEST_CASE("both keyframes are cropped unless the request says otherwise") {
  const std::string strip = test::example_image("strip.png");
  const Image image = decode_image(strip);
  for (const auto& [fit, expected] : {std::pair{"", cover(image, {90, 64})}, {"stretch", stretch(image, {90, 64})}}) {
    const test::Part upload{"image", strip, "; filename=a"};
    Submission submission =
        test::multipart_post({{"prompt", "p"}, {"size", "90x64"}, {"fit", fit}, upload, upload}).decode();
    const std::vector<Image> keyframes = fit_keyframes(submission, {});
    REQUIRE(keyframes.size() == 2);
    for (const Image& keyframe : keyframes) CHECK((part_of(keyframe, 3, 0, {90, 64}) == expected));
  }
}

}  // namespace
}  // namespace backlot
