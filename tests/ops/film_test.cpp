#include "ops/backlot/film/film_file.hpp"
#include "scheduler/base/crypto.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

namespace backlot::client {
namespace {

Film film_of(const test::TempDir& folder, std::string_view text) {
  test::write_file(folder / "film.toml", text);
  return read_film(folder / "film.toml");
}

TEST_CASE("a film becomes a sequence, with its local files as assets") {
  const test::TempDir folder;
  test::write_file(folder / "hero.png", "hero");
  test::write_file(folder / "music.wav", "music");
  const Film film = film_of(folder,
                            "\uFEFF"
                            R"(title = "Spring"
steps = 8
references = ["hero.png"]
formats = "prores, wav"
model-gain = 0.5

[[shots]]
prompt = "a"
Seconds = 2.0
[[shots]]
prompt = "b"
join = "continue"
seed = "18446744073709551615"
references = []
[[shots]]
video = "video_01"

[[soundtrack]]
file = "music.wav"
fade_out = 1.5
[[soundtrack]]
asset = "jingle"
mode = "replace"
)");
  Json expected = Json::parse(R"({
    "num_inference_steps": 8, "formats": ["prores", "wav"], "model_gain": 0.5,
    "shots": [{"prompt": "a", "seconds": 2},
              {"prompt": "b", "join": "continue", "seed": 18446744073709551615, "references": []},
              {"video": "video_01"}],
    "soundtrack": [{"fade_out": 1.5}, {"asset": "jingle", "mode": "replace"}]})");
  expected["references"] = {"asset://sha256-" + sha256_hex("hero")};
  expected["soundtrack"][0]["asset"] = "sha256-" + sha256_hex("music");
  CHECK(to_text(film.request) == to_text(expected));

  CHECK_THAT(film.place_of("shots[0].seconds"), ContainsSubstring("film.toml, line 9, shot 1, key 'Seconds'"));
  CHECK_THAT(film.place_of("shots[1].num_inference_steps"), ContainsSubstring("line 2, key 'steps', for shot 2"));
  CHECK_THAT(film.place_of("shots[2].size"), ContainsSubstring("line 15, shot 3"));
  CHECK_THAT(film.place_of("soundtrack[0].asset"), ContainsSubstring("line 19, sound 1, key 'file'"));
}

TEST_CASE("a mistake in a film is named with its line and key") {
  const auto [text, place, cause] = GENERATE(table<std::string, std::string, std::string>({
      {"[[shots]]\nprompt = a ball", "line 2", "Write TOML"},
      {"[[shots]]\r\n[[shots]]\r\nsecnods = 2", "line 3, shot 2, key 'secnods'", "no such field"},
      {"[[shots]]\nseconds = nan", "line 2, shot 1, key 'seconds'", "a number"},
      {"[[shots]]\nfirst_frame = 'gone.png'", "line 2, shot 1, key 'first_frame'", "gone.png"},
      {"[[shots]]\nvideo = 'video_1.mp4'", "line 2, shot 1, key 'video'", "cannot be a file"},
      {"[[shots]]\nformats = ['wav']", "line 2, shot 1, key 'formats'", "whole film"},
      {"[[shots]]\n[[soundtrack]]\nvolume = 2", "line 3, sound 1, key 'volume'", "gain"},
      {"[shots]\nprompt = 'a'", "line 1", "[[shots]]"},
      {"prompt = 'a'", "film.toml", "no shots"},
      {"# caf\xE9", "film.toml", "UTF-8"},
  }));
  const test::TempDir folder;
  CHECK_THAT(test::error_of([&] { film_of(folder, text); }).message,
             ContainsSubstring(place) && ContainsSubstring(cause));
}

}  // namespace
}  // namespace backlot::client
