#include <sstream>

#include "scheduler/base/json.hpp"
#include "scheduler/models/h3.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

namespace backlot::test {
namespace {

/// The reference pipeline's answers, at the release's sizes.
std::vector<Json> geometry_of(const char* kind) {
  std::vector<Json> rows;
  std::istringstream lines{read_file(source_path("tests/fixtures/h3/golden-ref/geometry.jsonl"))};
  for (std::string line; std::getline(lines, line);) {
    if (Json row = Json::parse(line); row["kind"] == kind) rows.push_back(std::move(row));
  }
  REQUIRE(rows.size() > 5);
  return rows;
}

Input reference_of(MediaKind kind, MediaShape source, const ClipSpec& spec = {}) {
  return {InputRole::reference, kind, {}, h3::family().references.shape(kind, source, spec, {})};
}

}  // namespace

TEST_CASE("reference images and videos get the reference pipeline's sizes") {
  for (const MediaKind kind : {MediaKind::image, MediaKind::video}) {
    for (const Json& row : geometry_of(kind == MediaKind::image ? "image_size" : "video_size")) {
      CAPTURE(row.dump());
      const MediaShape source{{row["width"], row["height"]}, row.value("frames_at_24", 1)};
      if (kind == MediaKind::video && source.frames < h3::family().references.least_frames) continue;
      REQUIRE(h3::family().canvas.allows_ratio(source.size.width, source.size.height) == row.contains("expect"));
      if (!row.contains("expect")) continue;

      const Json& wanted = row["expect"];
      const Input input = reference_of(kind, source);
      const std::vector<h3::Caption> captions = h3::captions_of({.inputs = {input}});
      CHECK(input.shape.size == Size{wanted["width"], wanted["height"]});
      CHECK(h3::LatentShape::of(input).video_rows() == wanted["rows"]);
      if (kind == MediaKind::image) {
        CHECK(captions.back().grid.width * captions.back().grid.height == wanted["vision_tokens"]);
        continue;
      }
      CHECK(input.shape.seen == Size{wanted["vision_width"], wanted["vision_height"]});
      CHECK(captions.size() - 1 == wanted["vision_blocks"]);
      CHECK(captions.back().text == wanted["last_timestamp"].get<std::string>());
    }
  }
}

TEST_CASE("the counts of references are limited as in the reference pipeline") {
  for (const Json& row : geometry_of("counts")) {
    std::vector<MediaKind> kinds;
    for (const char letter : row["references"].get<std::string>()) {
      kinds.push_back(letter == 'i' ? MediaKind::image : letter == 'a' ? MediaKind::audio : MediaKind::video);
    }
    CAPTURE(row.dump());
    CHECK(h3::family().references.fault_in(kinds).empty() == row.contains("expect"));
  }
}

TEST_CASE("reference_resize_mode only shrinks") {
  const auto sized = [](const char* mode, Size size) {
    return reference_of(MediaKind::image, {size},
                        {.size = {1344, 768}, .parameters = {{{"reference_resize_mode", mode}}}})
        .shape;
  };
  CHECK(sized("max", {1024, 1024}).size == Size{1024, 1024});
  CHECK(sized("max", {4032, 3024}).size == Size{2720, 2048});
  CHECK(sized("match", {4032, 3024}).size == Size{1184, 864});
  CHECK(sized("match", {100, 60}) == MediaShape{{96, 64}, 1, 0, {320, 224}});
}

TEST_CASE("three photos take the rows that the model's description says") {
  ClipSpec spec{.size = {1344, 768}, .frames = 124};
  spec.inputs.assign(3, reference_of(MediaKind::image, {{1920, 1080}}));
  CHECK(h3::family().work(spec).rows == 37'710 + 3 * (2 * 7296 + 2));
}

TEST_CASE("a record keeps references and LoRAs, and their identity leaves out where they are stored") {
  ClipSpec spec{
      .prompt = "a", .size = {64, 64}, .frames = 22, .loras = {{"ink", 0.5, "ink.safetensors", {"loras/1", 9, "c"}}}};
  spec.inputs = {reference_of(MediaKind::video, {{640, 360}, 30, 800}), reference_of(MediaKind::audio, {{}, 0, 1600})};
  spec.inputs[0].start_seconds = 1.5;
  CHECK(Json(spec).get<ClipSpec>() == spec);

  ClipSpec moved = spec;
  moved.inputs[0].object.key = moved.loras[0].weights.key = "elsewhere";
  CHECK(identity_of(moved) == identity_of(spec));
  moved.loras[0].scale = 1;
  CHECK(identity_of(moved) != identity_of(spec));
}

}  // namespace backlot::test
