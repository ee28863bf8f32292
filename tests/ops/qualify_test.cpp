#include "ops/backlot/client/qualify.hpp"

#include <cstdlib>
#include <sstream>

#include <fmt/core.h>

#include "ops/backlot/client/checks.hpp"
#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/workers/clips.hpp"

namespace backlot::client {
namespace {

namespace fs = std::filesystem;
using test::RawClip;

constexpr MediaFormat format{.fps = 24, .sample_rate = 32000, .channels = 2};
constexpr Expectation asked{{64, 48}, 48, format};

/// The names of the checks that a file fails.
std::string failures(const fs::path& path, const std::optional<Expectation>& expected = asked) {
  std::string names;
  for (const Check& check : check_clip(measure_clip(path), expected)) {
    if (!check.passed) names += (names.empty() ? "" : " ") + check.name;
  }
  return names;
}

struct Workbench {
  test::TempDir folder;
  RawClip clip = RawClip::moving(asked.size, asked.frames);

  fs::path saved() const {
    clip.save(folder / "clip.mp4");
    return folder / "clip.mp4";
  }

  /// The clip after the ffmpeg command, which takes it as input 0 and copies whatever `options` do not encode.
  fs::path converted(std::string_view options) const {
    const std::string source = saved().string();
    const std::string command = fmt::format("ffmpeg -nostdin -v error -y -i '{0}' {1} '{0}.mp4'", source, options);
    REQUIRE(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor)
    return source + ".mp4";
  }

  std::span<std::uint8_t> frame(int index) {
    return std::span{clip.pixels}.subspan(index * frame_bytes(clip.size), frame_bytes(clip.size));
  }
};

TEST_CASE("a sound clip passes") { CHECK(failures(Workbench{}.saved()).empty()); }

TEST_CASE("MiniMax's own sample passes", "[release]") {
  if (const auto sample = test::release_path("samples/t2va.mp4"))
    CHECK(failures(*sample, {{{1344, 768}, 243, format}}).empty());
}

TEST_CASE("a clip in the wrong format fails just that check") {
  const auto [options, failed] = GENERATE(table<std::string, std::string>({
      {"-c copy", ""},
      {"-c copy -f mov", "container"},
      {"-c:a copy -c:v png", "video_codec pixel_format"},
      {"-c:a copy -c:v libx264 -pix_fmt yuv444p", "pixel_format"},
      {"-c:a copy -vn", "video_codec"},
      {"-c:v copy -an", "audio_codec"},
      {"-c:v copy -ar 48000", "sample_rate"},
      {"-c:v copy -ac 1", "channels"},
      {"-c:a copy -s 48x64", "size"},
  }));
  CAPTURE(options);
  CHECK(failures(Workbench{}.converted(options)) == failed);
}

TEST_CASE("a wrong codec fails though all else is right") {
  ClipMeasures clip = measure_clip(Workbench{}.saved());
  clip.contents.audio->codec = "mp3";
  const std::vector<Check> checks = check_clip(clip, asked);
  CHECK(std::ranges::count(checks, false, &Check::passed) == 1);
  CHECK(std::ranges::find(checks, false, &Check::passed)->name == "audio_codec");
}

TEST_CASE("a clip with the wrong timing fails just that check") {
  Workbench bench;
  SECTION("another rate") { CHECK(failures(bench.converted("-c:a copy -r 25"), std::nullopt) == "frame_rate"); }
  SECTION("a frame missing") {
    bench.clip.pixels.resize(bench.clip.pixels.size() - frame_bytes(asked.size));
    CHECK(failures(bench.saved()) == "frames");
  }
  SECTION("sound that ends early") { CHECK(failures(bench.converted("-c:v copy -af atrim=end=1.9")) == "end_sync"); }
  SECTION("sound that starts late") {
    CHECK(failures(bench.converted("-c:v copy -af atrim=start=0.25")) == "start_sync");
  }
  SECTION("a container that claims another length") {
    ClipMeasures clip = measure_clip(bench.saved());
    clip.contents.duration += 0.05;
    for (const auto& expected : {std::optional{asked}, std::optional<Expectation>{}}) {
      for (const Check& check : check_clip(clip, expected)) CHECK(check.passed == (check.name != "duration"));
    }
  }
}

TEST_CASE("silence, a whisper and a constant offset are not sound") {
  Workbench bench;
  const auto [gain, failed] =
      GENERATE(table<float, std::string>({{0, "not_silent"}, {0.002, "not_silent"}, {0.01, ""}}));
  const float offset = GENERATE(0.0F, 0.01F);
  for (float& sample : bench.clip.sound) sample = sample * gain + offset;
  CHECK(failures(bench.saved()) == failed);
}

TEST_CASE("a picture must be neither black nor frozen") {
  Workbench bench;
  SECTION("black, though it flickers") {
    for (int i = 0; i < asked.frames; ++i) std::ranges::fill(bench.frame(i), i % 2 == 0 ? 16 : 23);
    CHECK(failures(bench.saved()) == "not_black");
  }
  SECTION("frozen, from the start or from partway") {
    const int last_fresh = GENERATE(0, 17);
    for (int i = last_fresh + 1; i < asked.frames; ++i)
      std::ranges::copy(bench.frame(last_fresh), bench.frame(i).begin());
    CHECK(failures(bench.saved()) == "not_frozen");
    CHECK(failures(bench.converted("-c:a copy -crf 23 -g 12")) == "not_frozen");
  }
  SECTION("one small light that moves in the dark is enough") {
    for (int i = 0; i < asked.frames; ++i) {
      std::ranges::fill(bench.frame(i), 16);
      for (int y = 20; y < 24; ++y) std::ranges::fill(bench.frame(i).subspan(y * asked.size.width + i, 4), 200);
    }
    CHECK(failures(bench.saved()).empty());
  }
}

TEST_CASE("damage anywhere in the media is found") {
  const Workbench bench;
  std::string file = test::read_file(bench.saved());
  SECTION("overwritten") { file.replace(file.size() / 2, 2000, 2000, '\xFF'); }
  SECTION("cut short") { file.resize(file.size() - GENERATE(1, 100, 20'000)); }
  test::write_file(bench.folder / "damaged.mp4", file);
  CHECK_THAT(failures(bench.folder / "damaged.mp4"), ContainsSubstring("decodes"));
}

TEST_CASE("the report is a table or JSON, and the status tells the verdict") {
  const Workbench bench;
  std::ostringstream table;
  CHECK(qualify({.file = bench.saved()}, table) == 0);
  CHECK_THAT(table.str(), ContainsSubstring("\nchannels      ok      2  ") && !ContainsSubstring("synthetic"));

  std::ostringstream text;
  CHECK(qualify({.file = bench.converted("-c copy -an -metadata 'comment=synthetic weights'"), .json = true}, text) ==
        1);
  const Json report = Json::parse(text.str());
  CHECK(report.at("passed") == false);
  CHECK(report.at("synthetic") == true);
  CHECK(report.at("checks").back() ==
        Json{{"name", "audio_codec"}, {"passed", false}, {"expected", "aac"}, {"found", "no audio"}});
}

TEST_CASE("a file that is no clip at all is a failed check that says why") {
  const test::TempDir folder;
  test::write_file(folder / "empty.mp4", "");
  test::write_file(folder / "error.mp4", R"({"error": {"message": "not found"}})");
  for (const char* name : {"empty.mp4", "error.mp4", "missing.mp4", "."}) {
    std::ostringstream table;
    CHECK(qualify({.file = folder / name}, table) == 1);
    CHECK_THAT(table.str(), ContainsSubstring("container  FAILED") && ContainsSubstring((folder / name).string()));
  }
}

}  // namespace
}  // namespace backlot::client
