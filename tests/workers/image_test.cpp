#include "workers/media/image/image.hpp"

#include <cstring>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/workers/clips.hpp"
#include "workers/media/image/image_process.hpp"
#include "workers/media/image/raster.hpp"
#include "workers/media/image/resize.hpp"
#include "workers/media/video/poster.hpp"
#include "workers/media/video/previews.hpp"

namespace backlot {
namespace {

using namespace std::string_literals;
using test::read_file;
using test::source_path;

std::string fixture(const std::string& name) { return read_file(source_path("tests/fixtures/" + name)); }

std::string refusal_of(std::string_view bytes) {
  const Error error = test::error_of([&] { decode_image(bytes); });
  CHECK(error.code.name() == "invalid_image");
  return error.message;
}

std::string as_ppm(const Image& image) {
  return fmt::format("P6\n{} {}\n255\n", image.size.width, image.size.height) +
         std::string{image.rgb.begin(), image.rgb.end()};
}

TEST_CASE("every kind of image decodes to the bytes that Pillow gives, and is refused if it is cut short") {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator{source_path("tests/fixtures/images")}) {
    if (entry.path().extension() != ".ppm") continue;
    ++count;
    CAPTURE(entry.path().stem());
    const std::string file = read_file(entry.path().parent_path() / entry.path().stem());
    CHECK((as_ppm(decode_image(file)) == read_file(entry.path())));
    for (const std::size_t length : {std::size_t{14}, file.size() / 2, file.size() - 20}) {
      CHECK_THAT(refusal_of(file.substr(0, length)), ContainsSubstring("cut short"));
    }
  }
  CHECK(count == 30);
}

TEST_CASE("a file that cannot be read has its format named") {
  const auto [bytes, name] = GENERATE(table<std::string, std::string>({
      {"\0\0\0\030ftypheic\0\0\0\0mif1heic"s, "the HEIC image is damaged"},
      {"\0\0\0\034ftypavif\0\0\0\0avifmif1"s, "the AVIF image is damaged"},
      {"\0\0\0\040ftypisom"s, "a video"},
      {"GIF89a", "the GIF image is damaged"},
      {"II*\0\x08"s, "the TIFF image is damaged"},
      {"%PDF-1.7", "PDF"},
      {"<?xml version='1.0'?>\n<svg>", "SVG"},
      {"<!DOCTYPE html><svg>", "web page"},
      {"", "empty"},
      {"BMW, 1998, red, one owner", "no image format"},
      {"RIFF", "no image format"},
  }));
  CHECK_THAT(refusal_of(bytes), ContainsSubstring(name));
}

TEST_CASE("an image that is too large is refused from its header") {
  CHECK_THAT(refusal_of(fixture("requests/images/too-many-pixels.png").substr(0, 200)), ContainsSubstring("9000x9000"));

  // Each has its width and height so many bytes after a mark.
  const auto [name, mark, distance, sides] = GENERATE(table<std::string, std::string, int, std::string>({
      {"images/grey.jpg", "\xFF\xC0", 5, "\x20\x00\x20\x01"s},
      {"images/palette.gif", "GIF", 6, "\x01\x20\x00\x20"s},
      {"images/plain.bmp", "BM", 18, "\x01\x20\0\0\x00\xE0\xFF\xFF"s},
      {"images/alpha.tif", "\x00\x01\x04\x00"s, 8, "\x01\x20\0\0\x01\x01\x04\0\x01\0\0\0\x00\x20"s},
      {"photos/p3.heic", "ispe", 8, "\0\0\x20\x01\0\0\x20\x00"s},
      {"photos/p3.avif", "ispe", 8, "\0\0\x20\x01\0\0\x20\x00"s},
  }));
  std::string file = fixture(name);
  file.replace(file.find(mark) + distance, sides.size(), sides);
  CHECK_THAT(refusal_of(file), ContainsSubstring("8193x8192; shrink it to at most 67 megapixels"));

  const Image strip{{32769, 1}, std::vector<std::uint8_t>(3 * 32769)};
  CHECK_THAT(refusal_of(encode_png(strip)), ContainsSubstring("32769x1"));
  CHECK(decode_image(encode_png(stretch(strip, {32768, 1}))).size.width == 32768);

  CHECK_THAT(refusal_of(fixture("images/alpha.png") + std::string(max_image_bytes, ' ')), ContainsSubstring("30 MiB"));
}

TEST_CASE("a PNG gives back every pixel") {
  const Image noise = decode_image(fixture("images/alpha.png"));
  CHECK(encode_png(noise).starts_with("\x89PNG"));
  CHECK((decode_image(encode_png(noise)) == noise));
}

TEST_CASE("however a photo stores its colours and its orientation, it comes out upright and in sRGB") {
  constexpr std::array<std::array<int, 3>, 4> card{{{230, 30, 30}, {30, 200, 60}, {250, 160, 20}, {90, 90, 90}}};
  constexpr std::array greys{20, 90, 160, 230};
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator{source_path("tests/fixtures/photos")}) {
    const std::string name = entry.path().filename();
    if (name == "make.py" || entry.is_directory()) continue;
    ++count;
    CAPTURE(name);
    const std::string file = read_file(entry.path());
    const Image image = decode_image(file);
    REQUIRE(image.size == Size{192, 128});
    for (int patch = 0; patch < 4; ++patch) {
      const int centre = (32 + patch / 2 * 64) * 192 + 48 + patch % 2 * 96;
      for (int channel = 0; channel < 3; ++channel) {
        const int expected = name.starts_with("grey") ? greys[patch] : card[patch][channel];
        CHECK(std::abs(image.rgb[3 * centre + channel] - expected) <= 4);
      }
    }
    CHECK_THAT(refusal_of(file.substr(0, file.size() / 3)), ContainsSubstring("damaged"));
  }
  CHECK(count == 40);
}

TEST_CASE("a photo whose colours cannot be known is refused with the reason") {
  const auto [name, reason] = GENERATE(table<std::string, std::string>({
      {"hlg.heic", "high dynamic range (HLG)"},
      {"pq.png", "high dynamic range (PQ)"},
      {"pq.jpg", "high dynamic range (PQ)"},
      {"short-profile.jpg", "profile is damaged"},
      {"empty-profile.webp", "profile is damaged"},
      {"unpackable-profile.png", "profile cannot be unpacked"},
      {"raw.dng", "raw image"},
      {"float.tif", "this kind of TIFF"},
  }));
  CAPTURE(name);
  CHECK_THAT(refusal_of(fixture("photos/refused/" + name)), ContainsSubstring(reason));
}

TEST_CASE("a JPEG's profile may come in parts, in any order, after stray bytes") {
  const std::string whole = fixture("photos/p3.jpg");
  const std::size_t start = whole.find("ICC_PROFILE") - 4;
  const std::size_t end = whole.find("\xFF\xDB", start + codecs::big_endian(whole, start + 2, 2));
  const std::string profile = whole.substr(start + 18, end - start - 18);
  const auto part = [](char number, const std::string& content) {
    const std::size_t length = 16 + content.size();
    return "\xFF\xE2"s + static_cast<char>(length >> 8) + static_cast<char>(length) + "ICC_PROFILE\0"s + number + '\2' +
           content;
  };
  const auto with = [&](const std::string& parts) { return whole.substr(0, start) + parts + whole.substr(end); };
  const std::string first = part(1, profile.substr(0, 300));
  CHECK((decode_image(with("\0\0"s + part(2, profile.substr(300)) + first)) == decode_image(whole)));
  CHECK_THAT(refusal_of(with(first)), ContainsSubstring("profile is damaged"));
}

TEST_CASE("a decoder that dies, hangs or is missing costs only its request") {
  const auto [command, code, reason] = GENERATE(table<std::vector<std::string>, std::string, std::string>({
      {{"sh", "-c", "kill -KILL $$"}, "invalid_image", "killed by signal 9"},
      {{"sh", "-c", R"(cat <&3 >/dev/null; printf '\1\0\0\0\1\0\0\0R' >&3)"}, "invalid_image", "exited with status 0"},
      {{"sleep", "600"}, "invalid_image", "took over 1 s"},
      {{"sh", "-c", "exit 127"}, "decoder_missing", "beside backlot"},
      {{"/nowhere/backlot-image"}, "decoder_missing", "beside backlot"},
  }));
  // One fits in the socket's buffer, and one does not.
  const std::string file(GENERATE(10, 4 << 20), 'x');
  const Error error =
      test::error_of([&] { codecs::decode_in_process(command, "HEIC", file, std::chrono::seconds{1}); });
  CHECK(error.code.name() == code);
  CHECK_THAT(error.message, ContainsSubstring(reason) && !ContainsSubstring("/nowhere"));
}

TEST_CASE("an EXIF block that points outside itself means upright") {
  std::string jpeg = fixture("images/orientation-6.jpg");
  jpeg.replace(jpeg.find("Exif") + 10, 4, "\xFF\xFF\xFF\xFF");
  CHECK(decode_image(jpeg).size == Size{19, 11});
}

TEST_CASE("keyframes land on the canvas exactly as in the reference") {
  const std::string name = GENERATE("fl2va_first", "fl2va_last", "fl2va_first_last");
  const Json example = Json::parse(fixture("h3/golden/" + name + ".json"));
  const Size canvas{example["width"], example["height"]};
  const int step = example["tensors"]["keyframes"]["step"][2];

  std::string sampled;
  for (const char* end : {"first_frame", "last_frame"}) {
    if (!example.contains(end)) continue;
    const Image image = decode_image(fixture("h3/golden/" + example[end].get<std::string>()));
    const Image fitted = sampled.empty() ? stretch(image, canvas) : cover(image, canvas);
    REQUIRE(fitted.size == canvas);
    for (int y = 0; y < canvas.height; ++y) {
      for (int x = 0; x < canvas.width; x += step) {
        sampled.append(reinterpret_cast<const char*>(&fitted.rgb[3 * (y * canvas.width + x)]), 3);
      }
    }
  }

  const std::string tensors = fixture("h3/golden/" + name + ".safetensors");
  std::uint64_t header = 0;
  std::memcpy(&header, tensors.data(), sizeof header);
  const std::array<std::size_t, 2> range = Json::parse(tensors.substr(8, header))["keyframes"]["data_offsets"];
  CHECK((sampled == tensors.substr(8 + header + range[0], range[1] - range[0])));
}

TEST_CASE("an image of the right size is kept, and a sliver covers a canvas without growing whole") {
  const Image noise = decode_image(fixture("images/alpha.png"));
  CHECK((stretch(noise, noise.size) == noise));
  CHECK((cover(noise, noise.size) == noise));
  const Image sliver{{1, max_image_side}, std::vector<std::uint8_t>(3 * max_image_side, 77)};
  CHECK((cover(sliver, {2048, 512}).rgb == std::vector<std::uint8_t>(3 * 2048 * 512, 77)));
}

TEST_CASE("the thumbnail is the first frame, and the spritesheet runs from the first to the last") {
  // A red frame in BT.709, and then greys that brighten.
  constexpr Size size{640, 160};
  constexpr int frames = 31;
  test::RawClip clip{.size = size, .sound = std::vector<float>(2 * 41600)};
  for (int frame = 0; frame < frames; ++frame) {
    clip.pixels.insert(clip.pixels.end(), size.width * size.height, frame == 0 ? 63 : 16 + 7 * frame);
    for (const int red : {102, 240}) clip.pixels.insert(clip.pixels.end(), 320 * 80, frame == 0 ? red : 128);
  }
  const test::TempDir folder;
  clip.save(folder / "clip.mp4");

  const std::string webp = make_thumbnail(folder / "clip.mp4");
  CHECK(webp.substr(8, 4) == "WEBP");
  const Image thumbnail = decode_image(webp);
  CHECK(thumbnail.size == size);
  CHECK((thumbnail.rgb[0] > 250 && thumbnail.rgb[1] < 5 && thumbnail.rgb[2] < 5));

  const std::string jpeg = make_spritesheet(folder / "clip.mp4", frames);
  CHECK(jpeg.starts_with("\xFF\xD8"));
  const Image sheet = decode_image(jpeg);
  REQUIRE(sheet.size == Size{1280, 320});
  for (int tile = 0; tile < 16; ++tile) {
    const int green = sheet.rgb[3 * ((tile / 4 * 80 + 40) * 1280 + tile % 4 * 320 + 160) + 1];
    CHECK(green == Approx(14 * tile * 255.0 / 219).margin(3));
  }
  CHECK(test::error_of([&] { make_spritesheet(folder / "clip.mp4", frames + 1); }).code.name() == "unreadable_clip");
}

TEST_CASE("the poster is the middle frame, wherever the key frames are, and is shrunk but never enlarged") {
  for (const auto& [frames, size, shrunk] :
       {std::tuple{1, Size{64, 32}, Size{64, 32}}, std::tuple{31, Size{640, 32}, Size{480, 24}},
        std::tuple{48, Size{32, 960}, Size{16, 480}}, std::tuple{71, Size{64, 64}, Size{64, 64}}}) {
    test::RawClip clip{.size = size, .sound = test::RawClip::moving({16, 16}, frames).sound};
    const int pixels = size.width * size.height;
    for (int frame = 0; frame < frames; ++frame) {
      clip.pixels.insert(clip.pixels.end(), pixels, frame == frames / 2 ? 235 : 16);
      clip.pixels.insert(clip.pixels.end(), pixels / 2, 128);
    }
    const test::TempDir folder;
    clip.save(folder / "clip.mp4");

    const Image poster = decode_image(make_poster(folder / "clip.mp4", frames, test::clip_format));
    CHECK(poster.size == shrunk);
    CHECK(poster.rgb[0] > 240);
    CHECK(test::error_of([&] { make_poster(folder / "clip.mp4", 2 * frames, test::clip_format); }).code.name() ==
          "unreadable_clip");
  }
}

}  // namespace
}  // namespace backlot
