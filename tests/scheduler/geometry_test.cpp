#include "scheduler/base/json.hpp"
#include "scheduler/models/h3.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

namespace backlot {
namespace {

std::vector<Json> geometry_rows(std::string_view kind) {
  auto rows = test::read_json_lines(test::source_path("tests/fixtures/h3/golden/geometry.jsonl"));
  std::erase_if(rows, [&](const Json& row) { return row["kind"] != kind; });
  REQUIRE(!rows.empty());
  return rows;
}

TEST_CASE("a ratio gives the reference's canvas") {
  for (const Json& row : geometry_rows("canvas")) {
    INFO(row.dump());
    const CanvasRule& canvas = h3::family().canvas;
    const double width = row["aspect_width"];
    const double height = row["aspect_height"];
    REQUIRE(canvas.allows_ratio(width, height) == row.contains("expect"));
    if (!row.contains("expect")) continue;
    CHECK(canvas.for_ratio(width / height, row["short_edge"]) == Size{row["expect"]["width"], row["expect"]["height"]});
  }
}

TEST_CASE("a length gives the reference's latent sizes") {
  for (const Json& row : geometry_rows(GENERATE("frames", "duration"))) {
    INFO(row.dump());
    const Size size{row["width"], row["height"]};
    const std::int64_t asked =
        row.contains("num_frames") ? row["num_frames"].get<int>() : h3::media_format.frames_in(row["duration_seconds"]);
    const auto frames = h3::family().frames.playable(asked);
    if (row.contains("refused")) {
      // We also serve the hosted API's 4 and 15 seconds, and crop a size that is not a canvas.
      const bool only_we_accept = frames == 107 || frames == 362 || ClipSpec{.size = size}.canvas() != size;
      CHECK((!frames || only_we_accept));
      continue;
    }
    REQUIRE(frames);
    const auto shape = h3::LatentShape::of(size, *frames);
    CHECK(row["expect"] == Json{{"num_frames", *frames},
                                {"num_latent_frames", shape.frames},
                                {"latent_height", shape.height},
                                {"latent_width", shape.width},
                                {"num_audio_latents", shape.audio},
                                {"video_rows", shape.video_rows()},
                                {"audio_samples", shape.audio_samples()}});
  }
}

TEST_CASE("lengths run from 96 to 362 frames") {
  CHECK(!h3::family().frames.playable(95));
  CHECK(h3::family().frames.playable(96) == 107);
  CHECK(h3::family().frames.playable(362) == 362);
  CHECK(!h3::family().frames.playable(363));
}

}  // namespace
}  // namespace backlot
