#include <cstdlib>
#include <functional>
#include <random>
#include <sstream>

#include <fmt/format.h>

#include "ops/backlot/client/qualify.hpp"
#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/workers/clips.hpp"

namespace backlot::client {
namespace {

constexpr int clip_frames = 48;

/// Random values on a grid of `side` pixels, with a deviation of 1.
class RandomField {
public:
  RandomField(int side, unsigned seed) : side_{static_cast<double>(side)}, values_(span * span) {
    std::mt19937 random{seed};
    std::normal_distribution<double> normal;
    for (double& value : values_) value = normal(random);
  }

  double hard(double x, double y) const { return at(x / side_, y / side_); }
  double soft(double x, double y) const {
    const double column = x / side_, row = y / side_;
    const auto along = [&](double line) { return std::lerp(at(column, line), at(column + 1, line), fraction(column)); };
    return std::lerp(along(row), along(row + 1), fraction(row));
  }

private:
  static constexpr std::size_t span = 257;

  static double fraction(double value) { return value - std::floor(value); }
  double at(double column, double row) const {
    return values_[static_cast<std::size_t>(row) % span * span + static_cast<std::size_t>(column) % span];
  }

  double side_;
  std::vector<double> values_;
};

/// A clip's luma, less 128, by place and frame.
using Painter = std::function<double(int x, int y, int frame)>;

/// What a decoder makes of random latents: cells of `side` pixels that last so many frames.
Painter mosaic(int side, int frames, bool soft) {
  std::vector<RandomField> latents;
  for (int index = 0; index <= clip_frames / frames + 1; ++index) latents.emplace_back(side, 100 + index);
  return [=](int x, int y, int frame) {
    const int latent = frame / frames;
    const auto of = [&](int index) { return 35 * (soft ? latents[index].soft(x, y) : latents[index].hard(x, y)); };
    return soft ? std::lerp(of(latent), of(latent + 1), frame % frames / static_cast<double>(frames)) : of(latent);
  };
}

/// Leaves of one size from edge to edge, which are as disorderly as noise is.
Painter foliage(double pan) {
  return [=, field = RandomField{11, 2}](int x, int y, int frame) {
    return 40 * field.soft(x + 3 + pan * frame + 3 * std::sin(y / 25.0 + frame / 2.5), y + pan * frame / 3);
  };
}

struct Studio {
  test::TempDir folder;
  Size size{448, 256};

  /// Through the service's own encoder.
  std::filesystem::path film(const Painter& paint) const {
    test::RawClip clip{size, std::vector<std::uint8_t>(clip_frames * frame_bytes(size), 128),
                       test::RawClip::moving({2, 2}, clip_frames).sound};
    for (int frame = 0; frame < clip_frames; ++frame) {
      std::uint8_t* luma = &clip.pixels[frame * frame_bytes(size)];
      for (int y = 0; y < size.height; ++y) {
        for (int x = 0; x < size.width; ++x)
          *luma++ = static_cast<std::uint8_t>(std::clamp(128 + paint(x, y, frame), 16.0, 235.0));
      }
    }
    clip.save(folder / "clip.mp4");
    return folder / "clip.mp4";
  }

  std::filesystem::path remade(const std::filesystem::path& source, std::string_view options) const {
    const std::filesystem::path path = folder / "remade.mp4";
    const std::string command =
        fmt::format("ffmpeg -nostdin -v error -y -i '{}' {} '{}'", source.string(), options, path.string());
    REQUIRE(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor)
    return path;
  }

  /// The checks that fail, and in brackets those that were not applied.
  static std::string verdict(const std::filesystem::path& path) {
    std::ostringstream text;
    qualify({.file = path, .json = true}, text);
    const Json report = Json::parse(text.str());
    std::vector<std::string> names;
    for (const Json& check : report.at("checks")) {
      if (check.at("passed") == false) names.push_back(check.at("name"));
    }
    for (const Json& each : report.at("skipped")) names.push_back("(" + each.at("name").get<std::string>() + ")");
    return fmt::format("{}", fmt::join(names, " "));
  }
};

TEST_CASE_METHOD(Studio, "noise fails, however smooth it is from pixel to pixel and frame to frame") {
  const auto [side, frames, soft] =
      GENERATE(table<int, int, bool>({{1, 1, false}, {16, 4, false}, {16, 4, true}, {32, 8, false}, {32, 8, true}}));
  CAPTURE(side, frames, soft);
  CHECK(verdict(film(mosaic(side, frames, soft))) == "not_noise");
}

TEST_CASE_METHOD(Studio, "a mosaic that only flickers is noise") {
  const Painter still = mosaic(16, 100, false), flicker = mosaic(16, 4, false);
  CHECK(verdict(film([&](int x, int y, int frame) { return still(x, y, 0) + flicker(x, y, frame + 4) / 3; })) ==
        "not_noise");
}

TEST_CASE_METHOD(Studio, "noise in one rank's quarter of a clip fails") {
  const Painter noise = mosaic(16, 4, true), leaves = foliage(1);
  CHECK(verdict(film([&](int x, int y, int frame) { return (frame / 12 == 2 ? noise : leaves)(x, y, frame); })) ==
        "not_noise");
}

TEST_CASE_METHOD(Studio, "a busy clip is not noise") {
  const RandomField scene{120, 3}, drops{1, 4};
  Painter paint;
  SECTION("foliage, in wind and in a pan") { paint = foliage(GENERATE(0, 3, 10)); }
  SECTION("grass that sways by more than its own width") {
    paint = [grass = RandomField{6, 6}](int x, int y, int frame) {
      return 40 *
             grass.soft(x + 9 + 6 * std::sin(y / 25.0 + frame / 2.5), y + 9 + 4 * std::sin(x / 30.0 + frame / 3.0));
    };
  }
  SECTION("foliage, with a cut every two thirds of a second") {
    paint = [leaves = foliage(1)](int x, int y, int frame) { return leaves(x, y + frame / 16 * 400, frame); };
  }
  SECTION("heavy rain, new in every frame") {
    paint = [&](int x, int y, int frame) {
      const int streak = (y + 7 * x) / 30;
      return 30 * scene.soft(x, y) + (drops.hard(x + 5 * frame, streak + 19 * frame) > 0.5 ? 80 : 0);
    };
  }
  SECTION("a small, quick ball") {
    paint = [](int x, int y, int frame) {
      return std::hypot(x - frame * 41 % 448, y - frame * 29 % 256) < 10 ? 90 : -90;
    };
  }
  CHECK(verdict(film(paint)).empty());
}

TEST_CASE_METHOD(Studio, "one colour is blank, though it flickers or has grain") {
  const RandomField grain{1, 5};
  CHECK(verdict(film([&](int x, int y, int frame) { return frame % 2 * 40 + 4 * grain.hard(x, y + 31 * frame); })) ==
        "not_blank");
}

TEST_CASE_METHOD(Studio, "the report says where the picture was not judged") {
  SECTION("random weights") {
    const auto path = remade(film(mosaic(16, 4, false)), "-c copy -metadata comment=synthetic");
    CHECK(verdict(path) == "(not_blank) (not_noise)");
    std::ostringstream table;
    CHECK(qualify({.file = path}, table) == 0);
    CHECK_THAT(table.str(), ContainsSubstring("not_noise was not applied: it is for trained weights"));
  }
  SECTION("too few cells") {
    size = {128, 96};
    CHECK(verdict(film(mosaic(16, 4, false))) == "(not_noise)");
  }
}

TEST_CASE_METHOD(Studio, "MiniMax's own sample is not noise, at either size or with grain", "[release]") {
  const auto sample = test::release_path("samples/t2va.mp4");
  if (!sample) return;
  const std::string filter = GENERATE("null", "scale=448:256", "scale=448:256,noise=alls=60:allf=t");
  CHECK(verdict(remade(*sample, "-c:a copy -preset ultrafast -crf 18 -vf " + filter)).empty());
}

}  // namespace
}  // namespace backlot::client
