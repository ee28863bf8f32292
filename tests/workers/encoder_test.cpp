#include <limits>

#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/workers/clips.hpp"

namespace backlot {
namespace {

using test::DecodedClip;
using test::RawClip;

std::uint32_t big_endian(std::string_view bytes, std::size_t at) {
  std::uint32_t value = 0;
  for (const char byte : bytes.substr(at, 4)) value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

/// Where each run of a track's packets starts, from the first table of chunk offsets at or after `from`.
std::vector<std::uint32_t> chunk_offsets(std::string_view file, std::size_t from) {
  const std::size_t table = file.find("stco", from);
  std::vector<std::uint32_t> offsets(big_endian(file, table + 8));
  for (std::size_t i = 0; i < offsets.size(); ++i) offsets[i] = big_endian(file, table + 12 + 4 * i);
  return offsets;
}

TEST_CASE("a clip comes back as it went in, to the frame and the sample") {
  // These lengths have sound that ends before, with and after the picture. The sizes do not fill macroblocks.
  const auto [size, frames] = GENERATE(table<Size, int>({{{64, 48}, 107}, {{34, 90}, 192}, {{66, 32}, 124}}));
  const test::TempDir folder;
  RawClip original = RawClip::moving(size, frames);
  original.save(folder / "a: b.mp4");
  // Silence makes up what is missing, at the end of each channel.
  const std::ptrdiff_t given = std::ssize(original.sound) / 2;
  const std::ptrdiff_t missing = std::max<std::ptrdiff_t>((frames * 4000 + 2) / 3 - given, 0);
  for (const std::ptrdiff_t end : {2 * given, given}) original.sound.insert(original.sound.begin() + end, missing, 0);

  const DecodedClip decoded{folder / "a: b.mp4"};
  CHECK(decoded.contents.damage.empty());
  CHECK(decoded.contents.container == "mp4");
  const VideoTrack& video = decoded.contents.video.value();
  CHECK(video.codec == "h264");
  CHECK(video.pixel_format == "yuv420p");
  CHECK(video.bt709);
  CHECK(video.size == size);
  CHECK(video.rate == Approx(24));
  CHECK(video.start == 0);
  REQUIRE(video.frames == frames);
  CHECK(test::psnr(original.pixels, decoded.pixels, 255) > 35);

  const AudioTrack& audio = decoded.contents.audio.value();
  CHECK(audio.codec == "aac");
  CHECK(audio.sample_rate == 32000);
  CHECK(audio.channels == 2);
  CHECK(audio.start == 0);
  CHECK(audio.end >= frames / 24.0);
  REQUIRE(decoded.sound.size() == original.sound.size());
  // One sample early or late would give less than 20 dB.
  CHECK(test::psnr(original.sound, decoded.sound, 1) > 35);
  CHECK(decoded.contents.duration == Approx(std::max(frames / 24.0, audio.end)).margin(1e-5));
}

TEST_CASE("the longest clip plays while it downloads: the index comes first, and the tracks alternate") {
  const test::TempDir folder;
  RawClip::moving({32, 32}, 362).save(folder / "clip.mp4");
  const std::string file = test::read_file(folder / "clip.mp4");
  CHECK(file.find("moov") < file.find("mdat"));
  CHECK(chunk_offsets(file, file.find("vide")).size() > 350);
  CHECK(chunk_offsets(file, file.find("soun")).size() > 350);
}

TEST_CASE("a comment goes into the file") {
  const test::TempDir folder;
  const RawClip clip = RawClip::moving({32, 32}, 5);
  const std::string comment = GENERATE("", "synthetic weights \u2013 no picture");
  Mp4Encoder encoder{folder / "clip.mp4", clip.size, test::clip_format, {}, {.comment = comment}};
  clip.feed(encoder);
  encoder.finish();
  CHECK(DecodedClip{folder / "clip.mp4"}.contents.comment == comment);
}

TEST_CASE("sound beyond full scale is clipped") {
  const test::TempDir folder;
  RawClip clip = RawClip::moving({32, 32}, 6);
  clip.sound[1000] = std::numeric_limits<float>::max();
  clip.save(folder / "clip.mp4");
  clip.sound[1000] = 1;
  CHECK(test::psnr(clip.sound, DecodedClip{folder / "clip.mp4"}.sound, 1) > 30);
}

TEST_CASE("the default settings keep 44 dB on real pictures", "[release]") {
  const auto sample = test::release_path("samples/t2va.mp4");
  if (!sample) return;
  DecodedClip original{*sample};
  original.pixels.resize(48 * frame_bytes(original.size));
  const test::TempDir folder;
  original.save(folder / "clip.mp4");
  const DecodedClip decoded{folder / "clip.mp4"};
  REQUIRE(decoded.pixels.size() == original.pixels.size());
  CHECK(test::psnr(original.pixels, decoded.pixels, 255) >= 44);
}

}  // namespace
}  // namespace backlot
