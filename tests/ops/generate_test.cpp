// What needs no server. The end-to-end tests cover the rest.

#include "ops/backlot/client/generate.hpp"

#include <sys/stat.h>

#include "ops/backlot/client/clip_file.hpp"
#include "ops/backlot/client/http.hpp"
#include "ops/backlot/client/progress.hpp"
#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

namespace backlot::client {
namespace {

namespace fs = std::filesystem;

TEST_CASE("an output that cannot be written is refused before anything is sent") {
  const test::TempDir folder;
  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  const auto [name, cause] = GENERATE(table<std::string, std::string>({{"missing/clip.mp4", "No such file"},
                                                                       {".", "not a folder"},
                                                                       {"new/", "not a folder"},
                                                                       {"pipe", "regular file"}}));
  const Error error = test::error_of([&] { generate({}, {.prompt = "a", .output = folder / name}); });
  CHECK(error.code.name() == "output_not_writable");
  CHECK_THAT(error.message, ContainsSubstring(name) && ContainsSubstring(cause));
}

TEST_CASE("a prompt that is not UTF-8 is refused, not mended") {
  const test::TempDir folder;
  CHECK(test::error_of([&] { generate({}, {.prompt = "caf\xE9", .output = folder / "a"}); }).code.name() ==
        "invalid_encoding");
  CHECK(fs::is_empty(folder.path()));
}

TEST_CASE("a clip replaces the old one only when it is saved, and through a link") {
  const test::TempDir folder;
  test::write_file(folder / "clip.mp4", "old");
  fs::create_symlink("clip.mp4", folder / "link.mp4");
  check_writable(folder / "link.mp4");
  CHECK(test::read_file(folder / "clip.mp4") == "old");
  save_clip(folder / "link.mp4", "new");
  CHECK(test::read_file(folder / "clip.mp4") == "new");
  CHECK(std::distance(fs::directory_iterator{folder.path()}, {}) == 2);
}

TEST_CASE("a server's URL is taken as people paste it") {
  for (const char* url : {"video.example:8000", "http://video.example:8000/", "HTTP://video.example:8000/v1/",
                          "http://video.example:8000/v1/videos"}) {
    CHECK(Http{{url}}.url() == "http://video.example:8000");
  }
  CHECK(Http{{"https://me:secret@video.example/under/v1"}}.url() == "https://me@video.example/under");
  for (const char* url : {"", "file:///clip.mp4", "http://", "http://video.example:port"}) {
    CHECK(test::error_of([&] { Http{{url}}; }).code.name() == "invalid_url");
  }
}

TEST_CASE("progress is described in a line that fits the terminal") {
  Json job = Json::parse(R"({"status": "queued", "stage": "queued", "progress": 0, "queue_position": 3, "step": 0,
                             "total_steps": 50, "attempts": 0, "eta_seconds": null})");
  CHECK(progress_line(job, 40) == "  0% queued, position 3");
  job.update(Json::parse(R"({"stage": "denoising", "progress": 50, "step": 26, "attempts": 2, "eta_seconds": 64.2})"));
  CHECK(progress_line(job, 75) == "[##########..........]  50% denoising, step 26 of 50 (attempt 2), 1:05 left");
  CHECK(progress_line(job, 14) == " 50% denoising");
  CHECK(describe_stage({{"status", "in_progress"}}) == "in_progress");
}

}  // namespace
}  // namespace backlot::client
