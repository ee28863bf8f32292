#include "workers/models/h3/layout.hpp"

#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/workers/models/h3/tiny.hpp"

namespace backlot::test {
namespace {

std::vector<Json> geometry_rows(const char* kind) {
  std::vector<Json> rows = read_json_lines(golden_path("geometry.jsonl"));
  std::erase_if(rows, [&](const Json& row) { return row.at("kind") != kind; });
  REQUIRE(rows.size() >= 7);
  return rows;
}

}  // namespace

TEST_CASE("tiles lie where the reference puts them") {
  for (const Json& row : geometry_rows("tiles")) {
    CAPTURE(to_text(row));
    const int length = row.at("length");
    const Json& expected = row.at("expect");
    CHECK(h3::tile_starts(length) == expected.at("starts").get<std::vector<int>>());
    CHECK(std::min(length, h3::tile_pixels) == expected.at("sizes").back().get<int>());
  }
}

TEST_CASE("a small keyframe is enlarged for the vision tower as in the reference") {
  for (const Json& row : geometry_rows("vision_size")) {
    CAPTURE(to_text(row));
    CHECK(h3::vision_size(row.get<Size>()) == row.at("expect").get<Size>());
  }
}

TEST_CASE("the rows that the API counts for keyframes are those of the sequence") {
  const auto tokenizer = Tokenizer::load(tiny_model() / "tokenizer");
  const ClipSpec spec = with_keyframes({.prompt = "a", .size = GENERATE(Size{90, 60}, Size{1344, 768}), .frames = 22});
  const auto text = 1 + std::ssize(tokenizer.encode("<Picture 1>: ")) + std::ssize(tokenizer.encode("<Picture 2>: "));
  CHECK(h3::PackedSequence::of(spec, h3::PromptTokens::of(spec, tokenizer)).rows() ==
        text + h3::family().work(spec).rows);
}

TEST_CASE("noise levels are the reference's") {
  for (const Json& row : geometry_rows("sigmas")) {
    CAPTURE(to_text(row));
    const auto schedule = [&] {
      return h3::Schedule::shifted(row.at("num_inference_steps").get<int>() - 1, row.at("shift"), row.at("shift"));
    };
    if (row.contains("refused")) {
      CHECK(error_of(schedule).blame == Blame::request);
      continue;
    }
    const auto want = row.at("expect").at("sigmas").get<std::vector<float>>();
    const h3::Schedule got = schedule();
    REQUIRE(got.video.size() == want.size());
    for (std::size_t i = 0; i < want.size(); ++i) CHECK(got.video[i] == Approx(want[i]).epsilon(1e-6));
    CHECK(got.audio == got.video);
  }
}

TEST_CASE("a shift that gives no schedule is the request's fault") {
  const double shift = GENERATE(0.0, -1.0, 1e-12, 1e300, double{NAN});
  CHECK(error_of([&] { h3::Schedule::shifted(4, shift, 3); }).param == "flow_shift");
  CHECK(error_of([&] { h3::Schedule::shifted(4, 12, shift); }).param == "audio_flow_shift");
}

TEST_CASE("an extreme shift keeps the number of steps") {
  const auto schedule = h3::Schedule::shifted(200, 1e9, 3);
  CHECK(schedule.video.size() == 201);
  CHECK(schedule.audio.size() == 201);
}

}  // namespace backlot::test
