#include <random>

#include "tests/support/catch.hpp"
#include "tests/workers/films.hpp"
#include "workers/media/recording/recording.hpp"

namespace backlot {
namespace {

using test::Film;
using test::sharpest_bend;
using test::steady;
using test::tone;

constexpr MediaFormat pal_format{.fps = 25, .sample_rate = 48000, .channels = 2};

float level_at(const std::vector<float>& sound, double seconds) { return sound.at(std::lround(seconds * 48000)); }

TEST_CASE("each piece's sound begins with its picture, however many went before", "[assembly]") {
  const MediaFormat format = GENERATE(values<MediaFormat>({test::clip_format, pal_format, {24, 44100, 2}}));
  const int extra = GENERATE(-200, 0, 300);
  Film film{format};
  film.add(
      5, [](double time) { return 0.5 * std::exp(-std::pow((time - 0.1) / 0.0005, 2)); }, extra);
  film.assembly.pieces.resize(31, film.assembly.pieces.front());
  const std::vector<float> sound = film.sound();
  REQUIRE(std::ssize(sound) == 155 * 48000 / format.fps);
  const std::int64_t last_start = 150 * 48000 / format.fps;
  CHECK(std::max_element(sound.begin() + last_start, sound.end()) - sound.begin() ==
        Approx(last_start + 4800).margin(1).epsilon(0));
}

TEST_CASE("a join has no click, whether the sounds are short, exact or long", "[assembly]") {
  const int extra = GENERATE(-4000, -267, 0, 100, 800);
  const auto [before, after] =
      GENERATE(table<test::Signal, test::Signal>({{steady(0.5), steady(-0.5)},
                                                  {tone(200, 0.5), tone(200, 0.5, std::numbers::pi)},
                                                  {tone(200, 0.5, 1.57), tone(200, 0.5, -1.57)}}));
  CAPTURE(extra);
  Film film;
  film.add(6, before, extra);
  film.add(6, after);
  const std::vector<float> sound = film.sound();
  // The tone's own is 0.0003. Turning it round at a zero would give 0.026, and a jump 1.
  CHECK(sharpest_bend(std::span{sound}.subspan(1000, 22000)) < 0.001);
}

TEST_CASE("a join leaves no hole, even after an MP4 whose sound ended early", "[assembly]") {
  std::minstd_rand random{7};
  const test::Signal noise = [&](double) { return static_cast<double>(random() % 1000) / 2000 - 0.25; };
  Film film;
  SECTION("a master") { film.add(6, noise, -267); }
  SECTION("an MP4") {
    film.plain_clip(6, noise, -267).save(film.folder / "video");
    film.add_file(film.folder / "video", 6);
  }
  film.add(6, noise);
  const std::vector<float> sound = film.sound();
  const auto power = [&](std::size_t first, std::size_t count) {
    double sum = 0;
    for (const float sample : std::span{sound}.subspan(first, count)) sum += sample * sample;
    return sum / static_cast<double>(count);
  };
  for (std::size_t first = 10000; first < 14000; first += 120) CHECK(power(first, 240) > power(2000, 4000) / 4);
}

TEST_CASE("a layer plays at its time and gain, from its place in its file, without a click", "[assembly]") {
  Film film;
  film.add(24, steady(0.2));
  film.assembly.own_gain = 0.5;
  SoundLayer& layer = film.add_layer([](double time) { return time / 2; }, 2);
  layer.at_seconds = 0.25;
  layer.from_seconds = 1;
  layer.seconds = 0.5;
  layer.gain = 0.5;
  layer.replaces = GENERATE(false, true);
  const auto mp4 = film.want({});
  const std::vector<float> sound = film.sound();
  CHECK(film.warnings.empty());
  CHECK(level_at(sound, 0.249) == Approx(0.1).margin(1e-4));
  CHECK(level_at(sound, 0.5) == Approx(0.3125 + (layer.replaces ? 0 : 0.1)).margin(1e-4));
  CHECK(level_at(sound, 0.751) == Approx(0.1).margin(1e-4));
  CHECK(sharpest_bend(sound) < 0.001);
  CHECK(test::DecodedClip{mp4}.contents.audio.value().sample_rate == 48000);
}

TEST_CASE("the film's own sound does not show between layers that replace it", "[assembly]") {
  Film film;
  film.add(24, steady(0.5));
  for (const double at : {0.5, 0.0}) {
    SoundLayer& layer = film.add_layer(steady(0), 0.5);
    layer.at_seconds = at;
    layer.replaces = true;
  }
  CHECK(std::ranges::max(film.sound()) == 0);
}

TEST_CASE("a layer fades out where the film cuts it, and what was not played is reported", "[assembly]") {
  Film film;
  film.add(24, steady(0));
  SoundLayer& music = film.add_layer(steady(0.8), 3);
  music.fade_in_seconds = 0.2;
  music.fade_out_seconds = 0.4;
  film.add_layer(steady(0.1), 1).at_seconds = 1;
  film.add_layer(steady(0.1), 1).from_seconds = 5;
  const std::vector<float> sound = film.sound();
  CHECK(sound.size() == 48000);
  for (const auto& [time, level] : {std::pair{0.1, 0.4}, {0.5, 0.8}, {0.8, 0.4}, {0.9999, 0.0}}) {
    CHECK(level_at(sound, time) == Approx(level).margin(1e-3));
  }
  REQUIRE(film.warning_codes() == "sound_cut sound_unused sound_unused");
  CHECK(film.warnings[2].param == "soundtrack[2]");
}

TEST_CASE("a mix that passes full scale is turned down there, and not clipped", "[assembly]") {
  Film film{pal_format};
  film.add(50, tone(100, 0.7));
  SoundLayer& layer = film.add_layer(tone(100, 0.9), 0.3);
  layer.at_seconds = 0.2;
  layer.gain = 2;
  const std::vector<float> sound = film.sound();
  CHECK(film.warning_codes() == "sound_limited");
  CHECK(std::ranges::max(sound) == Approx(0.95).margin(0.045));
  CHECK(sharpest_bend(sound) < 0.003);  // Clipping would give 0.03.
  for (const double crest : {0.1025, 1.9025}) CHECK(level_at(sound, crest) == Approx(0.7).margin(1e-4));
}

TEST_CASE("a sound is measured to its end, and a file without one is refused", "[assembly]") {
  Film film;
  CHECK(sound_seconds(film.add_layer(tone(440, 0.5), 1.25, 8000).open()) == Approx(1.25));
  film.plain_clip(12, tone(440, 0.5)).save(film.folder / "video");
  const Content video = Content::of_file(film.folder / "video");
  CHECK(sound_seconds(video) == Approx(0.5));

  film.add(6, steady(0));
  film.assembly.layers.push_back({.open = [] { return Content{"a letter"}; }});
  const Error error = test::error_of([&] { film.sound(); });
  CHECK((error.code == errc::invalid_media && error.param == "soundtrack[1]"));

  const Content late_nan = film.add_layer([](double time) { return time < 0.9 ? 0 : NAN; }, 1).open();
  for (const Content& bad : {Content{""}, video.part(0, 600), late_nan}) {
    CHECK(test::error_of([&] { sound_seconds(bad); }).code == errc::invalid_media);
  }
}

}  // namespace
}  // namespace backlot
